"""A two-level design with center points shows that an output curves, but not along which factor."""

from dataclasses import dataclass

import numpy as np

from orchestrator.data.read.columns import listing
from orchestrator.decide.factors import Factors
from trainers.arrays import Array
from trainers.targets.base import Targets

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class AliasedCurvature:
    """The factors at `indices` are at their `center` all together or not at all.

    `outputs` are those whose center runs differ from the corners' mean by more than chance.
    """

    indices: list[int]
    center: Array
    half_ranges: Array
    outputs: list[str]

    def describe(self, factors: Factors, outputs: list[str]) -> str:
        names = listing(factors.names[index] for index in self.indices)
        return (
            f"The center runs show curvature in {listing(outputs)}, but the design cannot tell "
            f"which factor curves: {names}. Axial runs would, and suggest proposes them first."
        )

    def project(self, settings: Array) -> Array:
        """Return `settings` on the nearest diagonal, where it does not matter which one curves."""
        coded = (settings[:, self.indices] - self.center) / self.half_ranges
        coded = np.where(coded < 0, -1, 1) * abs(coded).mean(axis=1, keepdims=True)
        projected = settings.copy()
        projected[:, self.indices] = self.center + coded * self.half_ranges
        return projected

    def build_axial_runs(self, rows: Array) -> Array:
        """Return the face centers. The other factors are as in a center run among `rows`."""
        base = rows[abs(rows[:, self.indices] - self.center).sum(axis=1).argmin()]
        steps = np.diag(self.half_ranges)
        runs = np.tile(base, (2 * len(steps), 1))
        runs[:, self.indices] = self.center + np.vstack([steps, -steps])
        return runs


def find_aliased_curvature(
    factors: Factors, rows: Array, y: Array, targets: Targets
) -> AliasedCurvature | None:
    """Return None unless two or more factors have a middle level, and only in the same `rows`."""
    by_pattern: dict[bytes, list[int]] = {}
    for index in factors.free_numbers.tolist():
        if len(levels := np.unique(rows[:, index])) == 3:
            by_pattern.setdefault((rows[:, index] == levels[1]).tobytes(), []).append(index)
    pattern, indices = max(by_pattern.items(), key=lambda item: len(item[1]), default=(b"", []))
    if len(indices) < 2:
        return None
    is_center, own = np.frombuffer(pattern, bool), rows[:, indices]
    outputs = [
        target.name
        for target, values in targets.each(y)
        if values.shape[1] == 1 and _has_curvature(values[is_center, 0], values[~is_center, 0])
    ]
    return AliasedCurvature(indices, own[is_center][0], np.ptp(own, axis=0) / 2, outputs)


def _has_curvature(center: Array, corners: Array) -> bool:
    """A t-test against the pure error of the center runs. A single one is taken at its word."""
    from scipy.special import stdtrit

    center, corners = center[~np.isnan(center)], corners[~np.isnan(corners)]
    if not len(center) or not len(corners):
        return False
    threshold = 0.1 * corners.std()
    if len(center) > 1:
        error = center.std(ddof=1) * np.sqrt(1 / len(center) + 1 / len(corners))
        threshold = max(threshold, error * stdtrit(len(center) - 1, 1 - _SIGNIFICANCE / 2))
    return bool(abs(center.mean() - corners.mean()) > threshold)
