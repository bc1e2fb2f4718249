"""`djax export`."""
