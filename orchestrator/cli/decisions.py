"""What explain, optimize and suggest print."""

from pathlib import Path

from orchestrator.cli.views import View, short_path
from orchestrator.console.terminal import table
from orchestrator.console.text import counted, format_in_range
from orchestrator.decide.advice import Advice
from orchestrator.decide.explain import Explanation, main_lines

_MOST_EFFECTS = _MOST_ROWS = 12
_SIDE_BY_SIDE = 6  # candidates, as columns: a terminal is too narrow for one per line


def explanation(found: Explanation) -> View:
    for output in found.shown:
        lines = main_lines(found.effects[output], found.interactions[output], _MOST_EFFECTS)
        yield from (table(["importance", output], ([f"{s:>10}", text] for s, text in lines)), "")
    yield "Importance is an input's part in how far predictions move when inputs are shuffled."
    yield "Effects describe the model, not causes."
    yield from _closing(found.notes, found.figures)


def advice(found: Advice, written: Path | None) -> View:
    rows, is_front = found.table, found.sheet is None and len(found.goals) > 1
    noun = "candidate" if found.sheet is None else "experiment"
    aim = f"to {' and '.join(found.goals)}" if found.goals else "where least is known"
    order = ". Number 1 is the compromise" if is_front else ", best first"
    yield f"{counted(len(rows), noun)} {aim}{order}:"
    shown = rows[:: -(-len(rows) // _SIDE_BY_SIDE)] if is_front else rows[:_MOST_ROWS]
    for start in range(0, len(shown), _SIDE_BY_SIDE):
        part = shown[start : start + _SIDE_BY_SIDE]
        names = _with_bounds_below([*part.columns][: -2 if is_front else -1])
        cells = (
            [label, *(_format_cell(cell, found.spans.get(name, 0)) for cell in part[name])]
            for name, label in names.items()
        )
        yield from ("", table(["", *(str(n + 1) for n in part.index)], cells))
    yield ""
    yield from (
        f"{n + 1}: {note}" for n, note in zip(shown.index, shown.iloc[:, -1], strict=True) if note
    )
    if len(shown) < len(rows) and not written:
        yield f"Add -o FILE for all {len(rows)}."
    yield from _closing(found.notes, found.figures)
    if written:
        yield f"Wrote {written}"
    if written and found.sheet is not None:
        yield "Next: fill in its targets, and sweep your table and it together, into a new folder."


def _with_bounds_below(columns: list[str]) -> dict[str, str]:
    """The columns in the order in which they are shown, each with its label."""
    shown = dict[str, str]()
    for name in columns:
        shown.setdefault(name, name)
        if {f"{name}_low", f"{name}_high"} <= {*columns}:
            shown |= {f"{name}_{end}": f"  {end}" for end in ("low", "high")}
    return shown


def _format_cell(value: object, span: float) -> str:
    return format_in_range(value, span, 5) if isinstance(value, float) else str(value)


def _closing(notes: list[str], figures: list[Path]) -> View:
    yield from (f"Note: {note}" for note in notes)
    if len(figures) > 2:
        yield f"Figures: {short_path(figures[0].parent)}"
    elif figures:
        yield f"Figure: {', '.join(map(short_path, figures))}"
