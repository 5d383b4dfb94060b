"""All that prediction needs. It loads nothing heavy."""
