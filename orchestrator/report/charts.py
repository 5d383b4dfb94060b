"""What a chart shows. `drawing` turns it into a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from trainers.arrays import Array

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAIN, ACCENT, QUIET = PALETTE[0], PALETTE[1], "#9aa3ad"
DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Axis:
    """`log` applies when the data are positive and span enough; `names` label 0, 1, 2, ...

    An axis of `dates` takes days since 1970; a `whole` one has no ticks between integers.
    """

    label: str
    log: bool = False
    whole: bool = False
    dates: bool = False
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Series:
    """A "band" is the polygon through its points. Only labelled series enter the legend."""

    kind: Literal["line", "band", "points"]
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    color: str = MAIN
    size: float = 2.0
    opacity: float = 1.0
    dash: str = "-"


def band(x: Array, low: Array, high: Array, color: str = MAIN) -> Series:
    return Series("band", np.r_[x, x[::-1]], np.r_[low, high[::-1]], color=color, opacity=0.14)


@dataclass(frozen=True)
class Surface:
    """Filled contours. `z` is x by y, and NaN where it is left blank."""

    x: Array
    y: Array
    z: Array


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    width: int = 330
    height: int = 260
    surface: Surface | None = None
