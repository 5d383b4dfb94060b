"""What a dense network costs to train, which refiner suits its size, and what is too big."""

from trainers.families.base import CALL, MULTIPLY
from trainers.families.swarmed import check_weights
from trainers.network.architecture import Architecture
from trainers.ranges import Values
from trainers.settings import Settings

MAX_SWARM_CELLS = 50_000_000  # particles x weights; the swarm holds about 32 bytes for each
MAX_LM_WEIGHTS = 4_000  # its matrices then take about 0.6 GB

AUTO_LM_WEIGHTS = 800
AUTO_LM_SECONDS = 0.25  # per step
AUTO_LBFGS_STEPS = 5  # per epoch, since its steps are that much weaker and far cheaper

# Seconds, as in families/base.py.
_UNIT = 1.2e-10  # one activation
_MOVE = 8e-10  # one weight of one particle
_PRODUCT = 1.6e-11  # one entry of J'J on one row


def auto_refiner(settings: Settings, architecture: Architecture, rows: int) -> Values:
    """The settings that take the place of `refiner=auto` at this size."""
    if settings.refiner != "auto":
        return {}
    if (
        architecture.size <= AUTO_LM_WEIGHTS
        and _lm_step(settings, architecture, rows) <= AUTO_LM_SECONDS
    ):
        return {"refiner": "lm"}
    return {"refiner": "lbfgs", "epochs": AUTO_LBFGS_STEPS * settings.epochs}


def check_size(settings: Settings, architecture: Architecture) -> None:
    check_weights(architecture.size)
    size = f"This network has {architecture.size:,} weights"
    if settings.refiner == "lm" and architecture.size > MAX_LM_WEIGHTS:
        raise ValueError(
            f"{size}, but refiner=lm takes at most {MAX_LM_WEIGHTS:,}, since its memory grows "
            "with their square. Use refiner=auto or lbfgs, fewer hidden units, screen or pca."
        )
    if settings.swarm != "none" and settings.particles * architecture.size > MAX_SWARM_CELLS:
        raise ValueError(
            f"{size}, and particles x weights may not pass {MAX_SWARM_CELLS:,}. "
            "Use fewer particles or hidden units."
        )


def training_seconds(settings: Settings, architecture: Architecture, rows: int) -> float:
    seconds = 0.0
    if settings.swarm != "none":
        scored = min(rows, settings.fitness_rows or rows)
        particle = _forward(architecture, scored) + _MOVE * architecture.size
        seconds += (settings.iterations + 1) * (CALL + settings.particles * particle)
    return seconds + settings.epochs * _epoch(settings, architecture, rows)


def _forward(architecture: Architecture, rows: int) -> float:
    return (
        rows
        * (MULTIPLY * architecture.size + _UNIT * architecture.units)
        * (2 if architecture.large else 1)
    )


def _epoch(settings: Settings, architecture: Architecture, rows: int) -> float:
    gradient = 3.3 * _forward(architecture, rows)
    match settings.refiner:
        case "none":
            return 0.0
        case "lm":
            return _lm_step(settings, architecture, rows)
        case "adam":
            return 1.3 * gradient + -(-rows // settings.batch) * (
                6 * CALL + 1e-9 * architecture.size
            )
        case "lbfgs":
            return 1.1 * gradient + 3 * CALL + 5e-9 * architecture.size
    return gradient + 2e-9 * architecture.size


def _lm_step(settings: Settings, architecture: Architecture, rows: int) -> float:
    last = architecture.spans[-1]
    private = architecture.size - architecture.spans[-2 if last.groups > 1 else -1].start
    columns = architecture.size - private + private / architecture.outputs
    passes = architecture.outputs if len(architecture.spans) > 2 else 1
    products = passes * (rows * columns * (_PRODUCT * columns + 8e-10) + 4e-9 * columns**2)
    factorings = 4 if isinstance(settings.decay, str) else 2
    solves = factorings * (8e-12 * architecture.size**3 + 2e-9 * architecture.size**2)
    return (10 + 5 * passes) * CALL + products + solves + 6 * _forward(architecture, rows)
