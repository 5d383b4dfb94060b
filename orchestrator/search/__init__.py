"""What to try, in what order and for how long, and the loop that has it run."""
