"""Gaussian processes, which users ask for as `activation=radial`."""
