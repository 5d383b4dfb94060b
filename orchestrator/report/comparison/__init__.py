"""A comparison's tables, figures and report."""
