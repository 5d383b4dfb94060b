"""One file per refiner, named as the `refiner` setting; files that start with _ are shared.

A refiner's file defines:

- `steps(problem, weights, settings, rng)`, a generator of `Step`s up to `settings.epochs`, which
  may overwrite `weights` and may return its own reason for stopping sooner;
- `CHECK_EVERY` (else 1) and `PATIENCE` (else 50), in epochs, for early stopping.
"""
