"""Lowering a job's settings until its estimated cost is under a cap."""

from collections.abc import Container, Iterable

from trainers.arrays import Shape
from trainers.families.base import Family

_STEP = 0.85


def lowered(
    settings: Family,
    shape: Shape,
    cap: float,
    savings: Iterable[tuple[str, int]],
    fixed: Container[str] = (),
) -> Family:
    """`savings` are (setting, least value), in the order in which they are made."""
    unset = {"rows": shape.rows, "screen": shape.inputs}
    for name, least in savings:
        value = getattr(settings, name) or unset.get(name, 0)
        while name not in fixed and value > least and settings.seconds(shape) > cap:
            value = max(least, int(_STEP * value))
            settings = settings.model_copy(update={name: value})
    return settings


def hurried(settings: Family, shape: Shape, cap: float, fixed: Container[str] = ()) -> Family:
    """Further than a search would go by itself, for a job that must end in time."""
    fields = type(settings).model_fields
    epochs = settings.flat()["epochs"] if "epochs" in fields else 0
    savings = [("screen", 200), ("epochs", max(epochs // 4, 1)), ("trees", 30), ("rows", 1000)]
    savings += [("screen", 30), ("rows", 200), ("trees", 5), ("epochs", 1), ("rows", 30)]
    own = [saving for saving in savings if saving[0] in fields]
    return lowered(settings, shape, cap, own, fixed)
