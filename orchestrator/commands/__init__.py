"""sweep, fit and compare: each a short story over the layers below."""
