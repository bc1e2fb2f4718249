"""MD3's commands."""
