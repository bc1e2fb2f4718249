"""PD-NRG's commands."""
