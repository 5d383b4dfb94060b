"""Inputs that other inputs determine: a coded level, a ratio, or the properties of a solvent.

All arrays of settings are points x factors, and factors are given by their index.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array

_MAX_FACTORS, _MAX_PRODUCT_FACTORS = 60, 24
_MIN_REPEATS = 4  # rows that repeat a source's value and then repeat the target's too
_MIN_MONOTONE_VALUES = 10
_MAX_DESIGN_LEVELS, _CURVE_POINTS = 20, 129
_TOLERANCE = 0.01  # of the target's standard deviation: about what rounded cells leave
_PROBE_ROWS = 200


@dataclass(frozen=True)
class Lookup:
    """`target` is `values` at `source`'s `keys`. Unless `interpolates`, `source` must be a key."""

    target: int
    source: int
    keys: Array
    values: Array
    interpolates: bool

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)

    def apply(self, settings: Array) -> None:
        given = settings[:, self.source]
        if self.interpolates:
            settings[:, self.target] = np.interp(given, self.keys, self.values)
        else:
            nearest = np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, given)
            settings[:, self.source], settings[:, self.target] = (
                self.keys[nearest],
                self.values[nearest],
            )


@dataclass(frozen=True)
class Product:
    """`target` is `coefficient` times each of the `sources` to its power in `exponents`."""

    target: int
    sources: tuple[int, ...]
    exponents: Array
    coefficient: float

    def apply(self, settings: Array) -> None:
        with np.errstate(all="ignore"):
            values = self.coefficient * (settings[:, self.sources] ** self.exponents).prod(axis=1)
        settings[:, self.target] = np.nan_to_num(values, posinf=1e30, neginf=-1e30)


type Derivation = Lookup | Product


def find_derivations(
    rows: Array, order: Sequence[int], is_category: Array, lists_groups: bool
) -> list[Derivation]:
    """Return how factors follow from others in all `rows`. No source is derived itself.

    `order` lists the factors to consider. Of two that determine each other, the later is derived.
    Linear relations among numbers are left to `ties`. Only if `lists_groups` is a number kept to
    the values that it has in `rows`, as the property of an unnamed solvent must be.
    """
    rows = np.unique(rows, axis=0)
    order = [index for index in order if np.ptp(rows[:, index])][:_MAX_FACTORS]
    found = list[Derivation]()

    def is_free(index: int) -> bool:
        return all(index != each.target for each in found)

    def can_derive(index: int) -> bool:
        return is_free(index) and all(index not in each.sources for each in found)

    for source in order:
        if not is_free(source):
            continue
        _, first_rows, key_of_row = np.unique(
            rows[:, source], return_index=True, return_inverse=True
        )
        may_list = lists_groups or is_category[source]
        for target in order:
            if target != source and can_derive(target):
                lookups = _find_lookup(rows, source, target, is_category, first_rows, key_of_row)
                found += [lookup for lookup in lookups if may_list or lookup.interpolates]
    numbers = [index for index in order if not is_category[index] and is_free(index)]
    sample = rows[:: 1 + len(rows) // _PROBE_ROWS]
    for target in numbers[::-1] if len(numbers) <= _MAX_PRODUCT_FACTORS else ():
        others = [index for index in numbers if index != target and is_free(index)]
        if can_derive(target) and (product := _find_product(sample, target, others)):
            found.append(product)
    return found


def _find_lookup(
    rows: Array, source: int, target: int, is_category: Array, first_rows: Array, key_of_row: Array
) -> Iterator[Lookup]:
    """`first_rows` and `key_of_row` are what `numpy.unique` gives for the `source` column."""
    keys, values = rows[first_rows, source], rows[first_rows, target]
    is_function = np.array_equal(values[key_of_row], rows[:, target])
    has_repeats = len(rows) - len(keys) >= max(_MIN_REPEATS, len(keys) / 2)
    if is_category[source] or is_category[target]:
        if is_function and has_repeats and is_category[source]:
            yield Lookup(target, source, keys, values, False)
        return
    steps = np.sign(np.diff(values))
    if not (is_function and (has_repeats or len(keys) >= _MIN_MONOTONE_VALUES)):
        return
    if _is_linear(keys, values):
        return
    if abs(steps.sum()) == np.count_nonzero(steps) > 0.8 * len(steps):
        yield Lookup(target, source, *_build_curve(keys, values), True)
    elif has_repeats and len(np.unique(values)) == len(keys):
        yield Lookup(target, source, keys, values, False)


def _is_linear(x: Array, y: Array) -> bool:
    return bool(1 - np.corrcoef(x, y)[0, 1] ** 2 < _TOLERANCE**2 * 10)


def _build_curve(keys: Array, values: Array) -> tuple[Array, Array]:
    """Return points close enough for straight lines between them. A logarithm comes out exact."""
    from scipy.interpolate import PchipInterpolator

    def list_scales(column: Array) -> list[tuple[np.ufunc, np.ufunc]]:
        return [(np.positive, np.positive), *[(np.log, np.exp)] * bool(column.min() > 0)]

    scales = [(across, up) for across in list_scales(keys) for up in list_scales(values)]
    across, up = max(scales, key=lambda s: abs(np.corrcoef(s[0][0](keys), s[1][0](values))[0, 1]))
    first, last = across[0](keys[[0, -1]])
    grid = across[1](np.linspace(first, last, _CURVE_POINTS))[1:-1]
    # The report's profiler gets these points, so they include only a design's own levels.
    grid = np.union1d(grid, keys if len(keys) <= _MAX_DESIGN_LEVELS else keys[[0, -1]])
    return grid, up[1](PchipInterpolator(across[0](keys), up[0](values))(across[0](grid)))


def _find_product(rows: Array, target: int, others: list[int]) -> Product | None:
    """Return a product of whole or half powers of one to three `others` that gives `target`."""
    values = rows[:, target]
    usable = rows[(rows[:, [target, *others]] != 0).all(axis=1)]
    if len(usable) < len(others) + 1 + _MIN_REPEATS:
        return None
    logs = np.log(abs(usable[:, [target, *others]]))
    logs -= logs.mean(axis=0)
    exponents = np.rint(2 * np.linalg.lstsq(logs[:, 1:], logs[:, 0])[0]) / 2
    sources, exponents = (
        tuple(np.compress(exponents != 0, others).tolist()),
        exponents[exponents != 0],
    )
    if not 0 < len(sources) <= 3 or exponents.tolist() == [1]:
        return None
    unscaled = rows.copy()
    Product(target, sources, exponents, 1.0).apply(unscaled)
    terms = unscaled[:, target]
    coefficient = float(terms @ values / (terms @ terms + 1e-300))
    is_exact = (values - coefficient * terms).std() < _TOLERANCE * values.std()
    return Product(target, sources, exponents, float(f"{coefficient:.6g}")) if is_exact else None
