"""The columns that `suggest` adds to its sheet. Were they read as inputs, they would leak."""

from collections.abc import Iterable

import pandas as pd

NOTE = "swarmfit_note"
"""The sheet's last column, by which it is known."""


def helper_columns(target: str, answer: Iterable[str]) -> dict[str, str]:
    """The sheet's name for each column of a prediction that belongs to the target."""
    bounds = {name: name for name in answer if name in (f"{target}_low", f"{target}_high")}
    return {f"{target}_predicted": target} | bounds


def without_helpers(frame: pd.DataFrame) -> pd.DataFrame:
    if NOTE not in frame:
        return frame
    targets = [name for name in frame.columns if f"{name}_predicted" in frame]
    helpers = [name for target in targets for name in helper_columns(target, frame.columns)]
    return frame.drop(columns=[NOTE, *helpers])
