"""Kriging: Gaussian processes with smooth kernels, weighed for each output by their evidence."""
