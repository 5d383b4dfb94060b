"""Weights for a blend. Arrays in, arrays out.

`errors` is always candidates x rows x outputs, on rows that the candidates did not train on.
It is NaN where a row lacks an output.
"""

import numpy as np

from trainers.arrays import Array, mean_of_known, root_mean_square

_STEPS = 32  # at least
_CAUTION = 30  # rows' worth of pull towards spreading the weight, which tells on small tables
_MERIT = 10  # over the root of the rows: the pull towards candidates that are good on their own
_HEAVY = 3.0  # times the typical error, which is the most that one row counts for
_CLEAR = (1.0, 3.0)  # leads, in standard errors, between which a blend takes over from evidence
_PARTS = 5
_LEARNING = 1.5  # the power of the rows by which the squared error of fitting falls


def blend_shares(errors: Array, most: int = 8, trusted: int | None = None) -> Array:
    """Candidates x outputs. Each output's shares add up to 1, and about `most` candidates have any.

    A few rows' errors are too noisy to overrule a `trusted` candidate, which has weighed its own
    models by their evidence. It keeps an output unless the others' blend is clearly better.
    """
    shares = _few(errors, most)
    if trusted is None:
        return shares
    shares *= np.interp(_lead(errors, most, trusted), _CLEAR, (0, 1))
    shares[trusted] += 1 - shares.sum(axis=0)
    return np.where(shares > 1e-9, shares, 0)


def _few(errors: Array, most: int) -> Array:
    if not errors.shape[1]:  # the only row is being held out
        return np.full((len(errors), errors.shape[2]), 1 / len(errors))
    steps, errors = max(_STEPS, 2 * most), _tamed(errors)
    kept = np.argsort(-_greedy(errors, steps).sum(axis=1), kind="stable")[:most]
    shares = np.zeros((len(errors), errors.shape[2]))
    shares[kept] = _greedy(errors[kept], steps)
    return shares


def _tamed(errors: Array) -> Array:
    """Else the few rows that every candidate misses by far would choose among them by luck."""
    usual = np.median(np.abs(errors), axis=0)
    limit = _HEAVY * root_mean_square(usual)
    return np.asarray(errors * np.where(usual > limit, limit / np.maximum(usual, 1e-300), 1))


def _lead(errors: Array, most: int, rival: int) -> Array:
    """Per output, the blend's lead in standard errors, on rows that did not choose its shares."""
    rows = np.arange(errors.shape[1])
    misses = [
        blended(errors[:, part], _few(np.delete(errors, part, axis=1), most))
        for part in np.array_split(rows, _PARTS)
    ]
    gains = errors[rival] ** 2 - np.concatenate(misses) ** 2
    mean, known = mean_of_known(gains), (~np.isnan(gains)).sum(axis=0)
    return np.asarray(mean * known**0.5 / (root_mean_square(gains - mean) + 1e-300))


def blended(errors: Array, shares: Array) -> Array:
    result: Array = np.einsum("cro,co->ro", errors, shares)
    return result


def refit_factors(errors: Array, shares: Array, new_rows: Array) -> Array:
    """What the blend's errors shrink to once it is trained with this share of new rows, per output.

    More rows shrink the part of the error that comes from fitting, and leave noise as it is. How
    far the members differ from each other is taken as the size of that part.
    """
    misses = blended(errors, shares)
    disagreement = mean_of_known(blended((errors - misses) ** 2, shares))
    from_fitting = np.minimum(1, disagreement / (mean_of_known(misses**2) + 1e-300))
    return np.asarray(np.sqrt(1 - (1 - (1 - new_rows) ** _LEARNING) * from_fitting))


def whole_design_factors(misses: Array, departure: Array) -> Array:
    """What is left of out-of-fold misses without what the folds owe to the runs that they lack.

    For a posterior mean, that is the mean squared `departure` of their answers from the whole's.
    It counts for at most half.
    """
    return np.asarray(np.sqrt(1 - np.minimum(departure / (mean_of_known(misses**2) + 1e-300), 0.5)))


def _greedy(errors: Array, steps: int) -> Array:
    """Per output, repeatedly add the candidate that lowers the mean's squared error most."""
    (candidates, _, outputs), known = (
        errors.shape,
        np.maximum((~np.isnan(errors[0])).sum(axis=0), 1),
    )
    errors = np.nan_to_num(errors)
    counts = np.zeros((candidates, outputs))
    for output, products in enumerate(np.einsum("aro,bro->oab", errors, errors)):
        own, rows = products.diagonal().copy(), known[output]
        products += np.eye(candidates) * own.min() * _CAUTION / rows
        products += (own[:, None] + own) / 2 * _MERIT / rows**0.5
        for _ in range(steps):
            counts[np.argmin(2 * products @ counts[:, output] + products.diagonal()), output] += 1
    return counts / steps
