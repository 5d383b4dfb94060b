"""Charts by matplotlib. In SVG, text stays text, so that the viewer's fonts can show any name."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, rc_context, rcParamsDefault, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchestrator.console.text import format_in_range, shortened, width, wrap_label
from orchestrator.report.charts import Axis, Chart, Series, Surface

_LETTER = 6.6  # the width of an average letter, in points
_LINE = 13.5  # the height of a line of text
_DAYS = (-3e5, 2e6)  # from 1970: with its margins, an axis must lie in the years 1 to 9999
_MOST_DOTS = 300  # in a page, where each takes 100 bytes
_FONTS = "Helvetica, Arial, 'Noto Sans CJK SC', 'PingFang SC', 'Microsoft YaHei', sans-serif"
_CJK_FONTS = re.compile(
    r"Noto Sans (CJK )?[SJ][CP]|Source Han Sans.*|Microsoft YaHei|PingFang \w+|Hiragino Sans GB"
    r"|SimHei|Heiti \w+|WenQuanYi .*Hei|Malgun Gothic|Arial Unicode MS|Droid Sans Fallback"
)
_ELEMENT = re.compile(
    r"<(?:use|text|path(?! id=))\b[^>]*>"
)  # a path with an id is a marker's shape
_POSITION = re.compile(r' (?:x|y|d|transform)="[^"]*"')
_PRINT_DPI = 300
_WIDEST = 1250  # points, of a figure of several panels

# Over the library's defaults, so that a user's own style cannot break a page.
_STYLE: Any = {key: rcParamsDefault[key] for key in rcParamsDefault if key != "backend"} | {
    "svg.fonttype": "none",
    "svg.hashsalt": "swarmfit",
    "text.parse_math": False,
    "font.size": 11,
    "axes.edgecolor": "#555",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9ecef",
    "axes.formatter.limits": (-4, 6),
}


def figure(charts: Sequence[Chart], most_dots: float = np.inf) -> str:
    """The charts as panels of one SVG image. A series of more than `most_dots` becomes a bitmap."""
    with _styled():
        return _svg(_panels(charts, most_dots), charts)


def svg_and_png(charts: Sequence[Chart]) -> tuple[bytes, bytes, set[str]]:
    """The same as SVG and as PNG, and the characters for which the PNG found no font."""
    png = io.BytesIO()
    with _styled() as raised:
        svg = _svg(image := _panels(charts, np.inf), charts)
        quickly: Any = {"pil_kwargs": {"compress_level": 1}, "metadata": {"Software": None}}
        image.savefig(png, format="png", dpi=_PRINT_DPI, **quickly)
    codes = (re.match(r"Glyph (\d+)", str(warning.message)) for warning in raised)
    return svg.encode(errors="replace"), png.getvalue(), {chr(int(c[1])) for c in codes if c}


@contextmanager
def _styled() -> Iterator[list[warnings.WarningMessage]]:
    installed = sorted({font.name for font in font_manager.fontManager.ttflist})
    fonts = ["DejaVu Sans", *[*filter(_CJK_FONTS.fullmatch, installed[::-1])][:2]]
    with (
        rc_context(_STYLE | {"font.family": fonts}),
        warnings.catch_warnings(record=True) as raised,
    ):
        warnings.simplefilter("always")
        yield raised


def _panels(charts: Sequence[Chart], most_dots: float) -> Figure:
    """Sizes are in points. The fonts that measure a label need not be those that will show it."""
    charts = [*map(_wrap_labels, charts)]
    left, bottom, top = np.max([*map(_measure_margins, charts)], axis=0)
    plot_width, plot_height = charts[0].width - 84, charts[0].height - 70.0
    plot_height = max(
        plot_height, *(_LINE * 1.1 * _count_lines(*c.y.names) * len(c.y.names) for c in charts)
    )
    across, down = left + plot_width + 14, bottom + plot_height + top
    columns = min(2 if len(charts) == 4 else 3, len(charts), max(1, int(_WIDEST // across)))
    rows = -(-len(charts) // columns)
    size = np.array([columns * across, rows * down])
    image = Figure(tuple(size / 72))
    for index, chart in enumerate(charts):
        row, column = divmod(index, columns)
        corner = column * across + left, (rows - 1 - row) * down + bottom
        axes = image.add_axes(np.array([*corner, plot_width, plot_height]) / np.tile(size, 2))
        _draw(axes, chart, most_dots, _measure_x_axis(chart) / plot_height)
    return image


def _wrap_labels(chart: Chart) -> Chart:
    across, up = int((chart.width - 80) / _LETTER), int(chart.height / _LETTER) - 8

    def wrap_axis(axis: Axis, label_width: int, name_width: int) -> Axis:
        names = tuple(wrap_label(name, name_width) for name in axis.names)
        return replace(axis, label=wrap_label(axis.label, label_width), names=names)

    return replace(
        chart,
        title=wrap_label(chart.title, int(0.85 * across)),
        x=wrap_axis(chart.x, across, max(8, across // max(1, len(chart.x.names)))),
        y=wrap_axis(chart.y, up, 24),
        series=[replace(each, label=wrap_label(each.label, across)) for each in chart.series],
    )


def _count_lines(*texts: str) -> int:
    return 1 + max((text.count("\n") for text in texts), default=0)


def _measure_width(*texts: str) -> int:
    return max((width(line) for text in texts for line in text.splitlines()), default=0)


def _measure_x_axis(chart: Chart) -> float:
    return 10 + _LINE * (_count_lines(*chart.x.names) + _count_lines(chart.x.label))


def _measure_margins(chart: Chart) -> tuple[float, float, float]:
    """Return the space to the left of the plot, below it and above it."""
    labels = [series.label for series in _labelled(chart)]
    legend_rows = -(-len(labels) // _legend_columns(chart))
    return (
        17 + _LINE * _count_lines(chart.y.label) + _LETTER * max(6, _measure_width(*chart.y.names)),
        6 + _measure_x_axis(chart) + legend_rows * (4 + _LINE * _count_lines(*labels)),
        13 + (_LINE + 2) * _count_lines(chart.title),
    )


def _svg(image: Figure, charts: Sequence[Chart]) -> str:
    title, text = shortened("; ".join(chart.title for chart in charts), 1000), io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    image.savefig(text, format="svg", dpi=110, metadata=unsigned | {"Title": title})
    svg = re.sub(r"font-family: 'DejaVu Sans'[^;\"]*", f"font-family: {_FONTS}", text.getvalue())
    return _ELEMENT.sub(lambda element: _POSITION.sub(_round_position, element[0]), svg)


def _round_position(attribute: re.Match[str]) -> str:
    """To half a point. Six decimals would give away a row's cell, and a page is handed on."""
    return re.sub(r"\d+\.\d+", lambda value: f"{round(2 * float(value[0])) / 2:g}", attribute[0])


def inline(chart: Chart) -> str:
    """For a page, which sets its size and needs no declarations."""
    svg = figure([chart], most_dots=_MOST_DOTS)
    svg = re.sub(r"(?s)<metadata>.*?</metadata>", "", svg, count=1)
    return re.sub(r'(?s)^.*?<svg .*?(viewBox=".*?").*?>', r'<svg \1 role="img">', svg, count=1)


def _draw(axes: Axes, chart: Chart, most_dots: float, legend_offset: float) -> None:
    if chart.surface:
        _contours(axes, chart.surface)
    for series in chart.series:
        x, y = np.asarray(series.x, dtype=float), np.asarray(series.y, dtype=float)
        style: Any = {"color": series.color, "alpha": series.opacity}
        if series.kind == "band":
            axes.fill(x, y, linewidth=0, **style)
        elif series.kind == "line":
            axes.plot(x, y, linewidth=series.size, linestyle=series.dash, **style)
        else:
            dots = {"markersize": 2 * series.size, "rasterized": len(x) > most_dots}
            axes.plot(x, y, "o", markeredgewidth=0, **dots | style)
    axes.set_title(chart.title, loc="left", weight="bold", y=1)
    axes.yaxis.set_offset_position("right")  # where a factor such as 1e-4 clears the title
    _scale(axes, "x", chart.x)
    _scale(axes, "y", chart.y)
    if labelled := _labelled(chart):
        drawn = [series for series in chart.series if series.kind != "band"]
        lines = [
            line for line, s in zip(axes.lines, drawn, strict=True) if s.label and np.size(s.x)
        ]
        axes.legend(
            lines,
            [series.label for series in labelled],
            loc="upper left",
            bbox_to_anchor=(-0.1, -legend_offset),
            ncols=_legend_columns(chart),
            **{"frameon": False, "borderaxespad": 0, "handletextpad": 0.4, "columnspacing": 1},
        )


def _contours(axes: Axes, surface: Surface) -> None:
    grid = surface.x, surface.y, np.ma.masked_invalid(surface.z.T)
    filled = axes.contourf(*grid, levels=8, cmap="YlGnBu", alpha=0.65)
    inner = np.asarray(filled.levels)[1:-1]  # an outer one may run along a range's flat edge
    lines = axes.contour(*grid, levels=inner, colors="#1c2430", linewidths=0.6)
    axes.clabel(
        lines, fontsize=9, fmt=lambda level: format_in_range(level, np.ptp([*filled.levels]))
    )
    axes.grid(False)


def _scale(axes: Axes, side: str, axis: Axis) -> None:
    ruler, label = getattr(axes, f"{side}axis"), axis.label
    low, high = ruler.get_data_interval()
    if axis.names:
        ruler.set_ticks(range(len(axis.names)), axis.names)
    elif axis.dates and _DAYS[0] < low <= high < _DAYS[1]:
        ruler.set_major_locator(by_date := dates.AutoDateLocator(minticks=3, maxticks=7))
        ruler.set_major_formatter(dates.ConciseDateFormatter(by_date))
    elif axis.log and 0 < 5 * low < high:
        axes.set(**{f"{side}scale": "log"})
        ruler.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
        ruler.set_major_formatter("{x:g}")
        ruler.set_minor_locator(ticker.NullLocator())
        label += " (log scale)"
    else:
        locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1)
        ruler.set_major_locator(locator)
    ruler.set_label_text(label)


def _labelled(chart: Chart) -> list[Series]:
    return [series for series in chart.series if series.label and np.size(series.x)]


def _legend_columns(chart: Chart) -> int:
    """The legend lies below the chart, where it can hide no data."""
    widest = _measure_width(*(series.label for series in _labelled(chart)))
    return max(1, int((chart.width - 30) / (34 + 0.9 * _LETTER * widest)))
