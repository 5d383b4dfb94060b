"""How a dense job runs on a device. Only its settings and shape decide, so its bits are fixed."""

from trainers.arrays import Shape
from trainers.devices import runs_triton
from trainers.network.architecture import Architecture
from trainers.settings import Settings

_MOST_PARTICLES = 1024  # that one program moves
_GPU_REFINERS = ("gd", "adam")
_BATCH_CELLS = 2**27  # that all jobs of a batch hold

# Seconds, however little the work.
_SET_UP = 4e-3
_KERNEL_STEP, _MATRIX_STEP = 1.2e-5, 1e-4  # that stays on the device
_TRIP = 1.5e-4  # from Python to the device and back


def swarm_stays(settings: Settings, device: str) -> bool:
    """Whether the swarm moves on the device. The others are only scored there."""
    return _has_swarm_kernel(settings) and runs_triton(device)


def _has_swarm_kernel(settings: Settings) -> bool:
    return settings.swarm == "pso" and not settings.reset and settings.particles <= _MOST_PARTICLES


def refiner_stays(settings: Settings, device: str) -> bool:
    return settings.refiner in _GPU_REFINERS and runs_triton(device)


def gains_from_batching(settings: Settings, architecture: Architecture) -> bool:
    """Whether a GPU would move several such jobs in each step. Asking needs no GPU."""
    has_gpu_swarm = settings.swarm == "none" or _has_swarm_kernel(settings)
    return architecture.is_narrow and has_gpu_swarm and settings.refiner in (*_GPU_REFINERS, "none")


def gpu_waits(settings: Settings, architecture: Architecture, rows: int, device: str) -> float:
    fused, adam = architecture.route(device) == "narrow", settings.refiner == "adam"

    def step(stays: bool) -> float:
        return (_KERNEL_STEP if fused else _MATRIX_STEP) if stays else _TRIP * (1 if fused else 4)

    moves = 0 if settings.swarm == "none" else settings.iterations + 1
    steps = {"none": 0, "lm": 12, "adam": -(-rows // settings.batch)}.get(settings.refiner, 1)
    epoch = steps * step(refiner_stays(settings, device)) + 2 * _TRIP * adam
    swarm = moves * step(swarm_stays(settings, device))
    return _SET_UP + swarm + settings.epochs * epoch


def jobs_at_once(settings: Settings, architecture: Architecture, shape: Shape, device: str) -> int:
    if architecture.route(device) != "narrow":
        return 1
    table = 4 * (shape.rows + 256) * (max(shape.inputs, architecture.inputs) + shape.outputs + 1)
    vectors = 8 * settings.particles + settings.epochs + min(shape.rows // 32, 1024)
    cells = table + vectors * architecture.size + 16 * settings.iterations
    return max(1, min(_BATCH_CELLS // cells, 4096))
