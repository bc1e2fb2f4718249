"""What the agents are measured against."""
