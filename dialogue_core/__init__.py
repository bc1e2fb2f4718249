"""What both models need."""
