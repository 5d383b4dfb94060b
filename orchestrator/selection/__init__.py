"""From finished jobs to a model and its summary. Nothing here runs a job."""
