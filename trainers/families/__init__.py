"""One file or folder per kind of model. `base` says what each owns, and `catalogue` lists them."""
