"""All that runs a job."""
