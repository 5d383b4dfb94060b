"""Which spellings of a category are one level, and which level needs no input."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from orchestrator.data.prepare.evidence import Evidence
from orchestrator.data.read.cells import BLANKS
from orchestrator.model.levels import fold


def spellings_by_level(
    labels: pd.Series, training: pd.Series, evidence: Evidence
) -> list[list[str]]:
    """Each level's spellings in the training rows, the commonest first.

    Letter case sets levels apart only where the targets show it, as with genotypes AA and Aa.
    """
    counts = training.value_counts()
    alike: dict[str, list[str]] = {}
    for label in sorted(counts.index, key=lambda label: (-counts[label], label)):
        alike.setdefault(fold(label), []).append(label)
    levels = []
    for key in sorted(alike):
        by_case: dict[str, list[str]] = {}
        for label in alike[key]:
            by_case.setdefault(unicodedata.normalize("NFKC", label), []).append(label)
        cases = list(by_case.values())
        differ = len(cases) > 1 and _differ(cases, labels, evidence)
        levels += sorted(cases) if differ else [alike[key]]
    return levels


def _differ(cases: list[list[str]], labels: pd.Series, evidence: Evidence) -> bool:
    sample = labels.iloc[evidence.rows]
    each = np.column_stack([sample.isin(case) for case in cases]).astype(np.float64)
    return bool(evidence.gain(each, given=each.sum(axis=1), without=str(labels.name)).any())


def blank_level(levels: Sequence[Sequence[str]], has_empty: bool) -> str | None:
    """The level that all zeros stand for: the empty cell, or else a word such as "None".

    Programs turn such words into empty cells, as pandas does, and the prediction is then the same.
    """
    if has_empty:
        return ""
    return next((level[0] for level in levels if fold(level[0]) in BLANKS), None)
