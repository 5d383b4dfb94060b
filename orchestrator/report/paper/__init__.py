"""What a paper needs of a sweep: predictions row by row, metrics and methods."""
