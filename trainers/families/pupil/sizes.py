"""The pupils to try for a table, smallest first, and how many made-up inputs they learn from."""

from dataclasses import replace

from trainers.arrays import Shape, by_size
from trainers.families.dense.cost import AUTO_LM_WEIGHTS
from trainers.families.pupil.family import Pupil

# Each is a list of (rows of the table, amount).
_POINTS = ((60, 4000), (120, 12_000), (1000, 30_000), (4000, 80_000), (30_000, 150_000))
_STEPS = ((120, 4000), (4000, 10_000), (30_000, 18_000))
_DECAY = ((120, 0.02), (1000, 0.05), (4000, 0.05), (8000, 0.003))
_SPARE = ((100, 1.0), (400, 6.0), (4000, 40.0))  # estimated seconds for further seeds
_SPARE_IF_FAITHFUL = 0.25  # when they can gain half a percent at most
_MOST_CELLS, _FEWEST_POINTS = 6_000_000, 2000  # every job is sent its lesson
_MOST_WORK, _FEWEST_ANSWERS = 300_000_000_000, 15_000  # for a slow teacher

_LONG = 2500  # rows
_NOISY = 0.3  # a teacher's error, in spreads, above which more smooth units are of no use
_EXACT = 0.015  # and below which they are trained for long
_MOST_SECONDS = 12.0  # estimated, for one smooth pupil
_MOST_FEATURES = 600  # inputs with their ramps


def lesson_size(shape: Shape, teacher_work: int = 1) -> int:
    """`teacher_work` is the multiplications that one answer takes."""
    answered = max(_FEWEST_ANSWERS, _MOST_WORK // teacher_work)
    affordable = max(_FEWEST_POINTS, _MOST_CELLS // (shape.inputs + shape.outputs))
    return min(affordable, answered, int(by_size(shape.all_rows, _POINTS)))


def pupils(shape: Shape, error: float) -> list[Pupil]:
    """`error` is the teacher's on its most exact output, in that output's spreads."""
    sizes = (4, 8, 14, 24, 40) if error < _NOISY else (4, 12)
    weights = shape.inputs + 1 + shape.outputs
    smooth = [_smooth(shape, n, error) for n in sizes if n * weights < AUTO_LM_WEIGHTS]
    smooth = [each for each in smooth if each.seconds(_lesson(shape)) < _MOST_SECONDS]
    if shape.all_rows >= _LONG:
        return [*smooth, _stepped(shape, 48, "relu", 4), _stepped(shape, 128, "relu", 4)]
    first = [_stepped(shape, 48, "tanh", 8)] if error < _NOISY else []
    return [*smooth, *first, _stepped(shape, 48, "relu", 12), _stepped(shape, 96, "relu", 8)]


def quick_pupils(shape: Shape) -> list[Pupil]:
    """One of each kind, for a job that must make its own copy of what it fitted."""
    smooth = _smooth(shape, 20, _NOISY).model_copy(update={"refiner": "auto", "epochs": 40})
    return [smooth, _stepped(shape, 48, "relu", 12)]


def paying_seeds(shape: Shape, seconds: float, faithful: bool) -> int:
    """How many seeds of a pupil that costs this much are worth their time."""
    spare = _SPARE_IF_FAITHFUL if faithful else by_size(shape.all_rows, _SPARE)
    return max(2, 1 + int(spare / seconds))


def teaching_seconds(shape: Shape, error: float, seeds: int | None) -> list[float]:
    """Of each job, if every size is tried and the last but one is kept."""
    each = [pupil.seconds(_lesson(shape)) for pupil in pupils(shape, error)]
    return each + [each[-2]] * ((seeds or min(4, paying_seeds(shape, each[-2], False))) - 1)


def _smooth(shape: Shape, hidden: int, error: float) -> Pupil:
    """One layer under Levenberg-Marquardt, which follows a smooth teacher very closely."""
    exact = error < _EXACT
    return Pupil(
        hidden=hidden,
        logs=True,
        rows=min(max(2500, shape.all_rows), 5000) if exact else 2500,
        particles=10,
        iterations=10,
        fitness_rows=256,
        refiner="lm",
        epochs=400 if exact else 80,
        decay=1e-7 if exact else 1e-4,
    )


def _stepped(shape: Shape, hidden: int, activation: str, bins: int) -> Pupil:
    """Two layers on ramps under Adam, which follow trees and radial networks."""
    batch = 128 if shape.all_rows < _LONG else 256
    bins = min(bins, _MOST_FEATURES // shape.inputs - 1)
    return Pupil.model_validate(
        {
            "hidden": hidden,
            "hidden2": hidden,
            "activation": activation,
            "ranks": 0.5,
            "bins": bins if bins > 1 else 0,
            "particles": 4,
            "iterations": 1,
            "fitness_rows": 256,
            "refiner": "adam",
            "batch": batch,
            "epochs": max(1, round(by_size(shape.all_rows, _STEPS) * batch / lesson_size(shape))),
            "decay": by_size(shape.all_rows, _DECAY) if bins > 1 else 0.1,
            "input_rate": 2.0 if bins > 1 else 10.0,
        }
    )


def _lesson(shape: Shape) -> Shape:
    return replace(shape, rows=lesson_size(shape))
