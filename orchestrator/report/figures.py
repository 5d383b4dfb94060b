"""Figures as files for a paper: each as SVG, and as PNG at 300 dots per inch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.files.outputs import renew
from orchestrator.report.charts import Chart

Figures = Mapping[str, Sequence[Chart]]
"""Each one's panels, by its name."""

Drawn = tuple[dict[str, bytes], list[str]]
"""The files' contents by their names, and notes for the user."""


def figure_files(figures: Figures) -> Drawn:
    from orchestrator.report import drawing

    files, undrawn = dict[str, bytes](), set[str]()
    for name, panels in figures.items():
        if panels:
            files[f"{name}.svg"], files[f"{name}.png"], missing = drawing.svg_and_png(panels)
            undrawn |= missing
    return files, [
        f"No installed font has {''.join(sorted(undrawn)[:8])}, so the PNG files show boxes "
        "there. Use the SVG files, or install a font such as Noto Sans CJK."
    ] * bool(undrawn)


def write_figures(folder: Path, figures: Figures) -> tuple[list[Path], list[str]]:
    """Gives the files written, and notes for the user."""
    files, about_fonts = figure_files(figures)
    written, notes = renew(folder, files)
    return written, notes + about_fonts
