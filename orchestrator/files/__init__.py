"""Files that are never half written, overwritten or misread."""
