"""Swarms and refiners that stay on a GPU. Only `plan` may be imported without torch."""
