"""One training job: arrays in, network out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainers.estimator import SwarmClassifier, SwarmRegressor

__all__ = ["SwarmClassifier", "SwarmRegressor"]


def __getattr__(name: str) -> Any:
    """scikit-learn and numba load only for those who ask for an estimator."""
    if name in __all__:
        from trainers import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
