"""Text for a person."""
