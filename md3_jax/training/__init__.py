"""The agent's three trainable parts, in the order that they are trained."""
