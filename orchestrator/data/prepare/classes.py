"""Whether a target holds classes, and which."""

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Mask, Text
from orchestrator.errors import InputError
from orchestrator.model.levels import class_labels, folded
from trainers.targets.label import MAX_CLASSES

Classes = tuple[str | float, ...]

_FEW_GRADES = 20
_NEARLY_NUMBER = r"[<>≤≥~$€£¥]? ?[+-]?\d*[.,]?\d+ ?\D{0,8}"


def classes_of(column: pd.Series, declared: bool, options: ReadOptions) -> Classes:
    """In order; none if the column is one of numbers, even with some text among them."""
    is_text = False
    if not cells.is_numeric(column):
        text = cells.text_of(column, options)
        values, unread = cells.parse_numbers(text, options, str(column.name))
        is_text = bool(unread.any()) and not mostly_numbers(text, values, unread)
        is_text = cells.needs_text(text, options) if declared else is_text
        if unread.any() and not is_text and len(text.unique()) <= _FEW_GRADES:
            row = int(unread.argmax())
            raise InputError(
                f"Target {column.name!r} is mostly numbers, but data row {row + 1} holds "
                f"{text[row].as_py()[:40]!r}. Correct it, give that text to --missing, or name the "
                "column in --classes."
            )
    if is_text:
        counts = (labels := class_labels(column, options)).value_counts().sort_index()
        commonest = counts.groupby(folded(counts.index.to_series())).idxmax()  # of the spellings
        # Letter case may be all that tells them apart, as with genotypes.
        classes, rows = (commonest if len(commonest) > 1 else counts.index).tolist(), labels.count()
    elif declared:
        numbers = pd.Series(cells.numbers(column, options)).dropna() + 0.0
        classes, rows = sorted(numbers.unique().tolist()), len(numbers)
    else:
        return ()
    if not 1 < len(classes) <= min(MAX_CLASSES, max(2, rows / 2)):
        raise InputError(
            f"Target {column.name!r} has {len(classes):,} different values in {rows:,} rows. As "
            f"classes it needs 2 to {MAX_CLASSES}, with two rows each on average. Merge some, or "
            "choose another target."
        )
    return tuple(classes)


def mostly_numbers(text: Text, values: Floats, unread: Mask) -> bool:
    """`values` were read from the text, but for the `unread` cells."""
    distinct = text.drop_null().unique()
    nearly = cells.matches(distinct, _NEARLY_NUMBER).sum()
    return bool((~np.isnan(values)).sum() > unread.sum() or nearly > max(10, len(distinct) / 2))
