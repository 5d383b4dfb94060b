"""From a category's cells to the levels that a model knows."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import BLANKS, Floats
from orchestrator.errors import InputError
from orchestrator.files.escapes import unescape_formula

UNSEEN, BLANK = -1.0, -2.0  # in place of a level's position


def fold(label: str) -> str:
    """What is left of a label once letter case, width, accents' form and spacing are forgiven."""
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).strip()


def folded(labels: pd.Series) -> pd.Series:
    return labels.map({label: fold(label) for label in labels.dropna().unique()})


def of_labels(
    column: pd.Series, levels: list[list[str]], blank: str | None, options: ReadOptions, loose: bool
) -> Floats:
    """Each cell's position among the levels, given as their spellings; NaN if it is missing."""
    empty = BLANK if blank == "" else np.nan
    exact = {text: position for position, level in enumerate(levels) for text in level}
    # Up to format 5, a model could keep the escape in a label that it read from a sheet.
    exact = {unescape_formula(text): position for text, position in exact.items()} | exact
    close: dict[str, float] = {fold(blank): BLANK} if blank else {}
    for text, position in exact.items() if loose else ():
        close[fold(text)] = position if close.get(fold(text), position) == position else UNSEEN

    def position_of(label: str) -> float:
        return exact.get(
            label, close.get(fold(label), empty if label.lower() in BLANKS else UNSEEN)
        )

    rows, labels = pd.factorize(cells.labels_of(column, options).to_pandas())
    positions: Floats = np.array([*map(position_of, labels), empty])[rows]
    return positions


def of_codes(
    column: pd.Series, levels: Sequence[object], blank: str | None, options: ReadOptions
) -> Floats:
    """The same for levels that are numbers."""
    if cells.is_numeric(column):
        values = cells.numbers(column, options)
    else:
        text = cells.text_of(column, options)
        values, unread = cells.parse_numbers(text, options, str(column.name))
        values = np.where(unread, np.inf, values)  # text is a level that no number equals
    positions = pd.Index(np.array(levels, np.float64)).get_indexer(pd.Index(values))
    return np.where(np.isnan(values), BLANK if blank == "" else np.nan, positions)


def class_labels(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A target's text. "None" is a class, as among kinds of defect; "NA" and "-" are gaps."""
    labels = pd.Series(cells.labels_of(column, options).to_pandas())
    return labels.mask(labels.str.lower().isin(BLANKS - {"none"}))


def class_codes(column: pd.Series, classes: Sequence[str | float], options: ReadOptions) -> Floats:
    """Each cell's position among a target's classes; NaN if it is missing."""
    if isinstance(classes[0], str):
        spellings = [[str(label)] for label in classes]
        codes = of_labels(class_labels(column, options), spellings, None, options, loose=True)
    else:
        codes = of_codes(column, classes, None, options)
    if (unknown := codes == UNSEEN).any():
        row = int(unknown.argmax())
        raise InputError(
            f"Target {column.name!r} is {cells.spell(column.iloc[row])[:40]!r} in data row "
            f"{row + 1}, a class that the model does not know. Correct it, or give it to --missing."
        )
    return codes
