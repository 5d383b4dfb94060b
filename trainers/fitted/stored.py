"""From stored arrays back to a predictor. No code is named or run."""

from collections.abc import Mapping
from typing import Any

from trainers.fitted.base import Fitted, by_number
from trainers.fitted.forest import Forest
from trainers.fitted.network import Network
from trainers.fitted.parts import Parts
from trainers.fitted.patches import Patches
from trainers.fitted.processes import Processes
from trainers.fitted.quadratic import Quadratic


def from_arrays(arrays: Mapping[str, Any]) -> Fitted:
    if "answers" in arrays:
        return Parts(tuple(map(from_arrays, by_number(arrays))), arrays["answers"])
    if "roots" in arrays:
        return Forest(**arrays)
    if "forms" in arrays:
        return Quadratic(**arrays)
    if "patches" in arrays:
        return Patches.from_arrays(arrays)
    return Processes(**arrays) if "kernel" in arrays else Network.from_arrays(arrays)
