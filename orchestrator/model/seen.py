"""Which rows a model trained on, kept as checksums in a file beside it.

They stay out of the model, which is handed on: with them anyone could test a guess at a row.
"""

from pathlib import Path

import numpy as np

from orchestrator.data.read.cells import Floats, Mask, Rows
from orchestrator.errors import InputError
from orchestrator.files.archive import Damaged, pack, unpack
from orchestrator.files.folder import replacing
from orchestrator.model.rowkeys import row_keys


def save_seen(path: Path, x: Floats, y: Floats, training: Rows) -> None:
    with replacing(path) as draft:
        draft.write_bytes(pack({"keys": np.sort(row_keys(x, y)[training])}))


def was_seen(path: Path | None, x: Floats, y: Floats) -> Mask | None:
    """For each row, whether it is in the record; None if there is no record."""
    if path is None or not path.is_file():
        return None
    try:
        keys = unpack(path.read_bytes())["keys"]
    except (Damaged, KeyError) as error:
        raise InputError(
            f"{path} is damaged. Run the sweep's command again, which rebuilds it."
        ) from error
    asked = row_keys(x, y)
    return np.asarray(keys[np.searchsorted(keys[:-1], asked)] == asked)
