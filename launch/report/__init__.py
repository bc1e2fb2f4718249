"""`djax report`."""
