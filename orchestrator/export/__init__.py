"""Write a model in a form that runs without swarmfit."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import InputError
from orchestrator.files.outputs import writing

if TYPE_CHECKING:
    from orchestrator.model.model import Model

__all__ = ["FORMATS", "export_model"]

_WRITERS = {
    "onnx": ("graph", "write_onnx"),
    "python": ("source", "write_python"),
    "javascript": ("source", "write_javascript"),
    "matlab": ("source", "write_matlab"),
    "c": ("source", "write_c"),
    "xlsx": ("workbook", "write_xlsx"),
}
FORMATS = tuple(_WRITERS)


def export_model(
    model: Model,
    format: str,
    path: str | PathLike[str],
    pick: str | None = None,
    interval: float | None = None,
) -> Path:
    """Write the picked predictor, or the one named, from raw inputs to raw outputs.

    The file also gives bounds that hold a share `interval` (default 0.9), and flags odd rows.

    >>> export_model(load_model("runs/first"), "c", "plant.h")
    """
    from orchestrator.export.blueprint import describe

    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}; choose from {', '.join(FORMATS)}.")
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    module, function = _WRITERS[format]
    write = getattr(import_module(f"{__name__}.{module}"), function)
    with writing(path) as draft:
        write(describe(model, pick, path.stem, interval), draft)
    return path
