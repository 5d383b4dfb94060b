"""What training gives: predictors in plain NumPy, which are stored as arrays."""
