"""From a table to arrays: read, give columns their roles, split the rows, screen and encode."""
