"""Our side of each benchmark. A contestant warms up when made, and works when called."""
