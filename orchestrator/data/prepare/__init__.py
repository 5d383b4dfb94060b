"""From a table to roles, a split and arrays."""
