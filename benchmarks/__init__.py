"""Times our code beside its peer, in one run. Not installed."""
