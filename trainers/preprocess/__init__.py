"""What is done to a job's inputs and outputs before a network sees them."""
