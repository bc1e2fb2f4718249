"""`djax sweep`."""
