"""The Excel export: one row of live formulas per prediction, so that it can be filled down."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from orchestrator.export.blueprint import Blueprint, Rule
from orchestrator.export.inputs import Feature
from trainers.arrays import Array
from trainers.fitted.network import Network, Piecewise
from trainers.targets.number import Number

MAX_COLUMNS = 16_384  # Excel's own limit
MAX_WEIGHTS = 1_000_000  # beyond this a workbook is slow to open and every row slow to compute

_READY_ROWS, _READY_CELLS = 100, 30_000
_ROW = "#"  # stands for the row number in a formula
_UNLIKE = "unlike the training rows"
_HELP = (
    "Type or paste inputs into the yellow cells of the Predict sheet; the green cells answer.",
    "The bounds _low and _high should hold the true value in {level:.1%} of rows.",
    "Row 2 is an example: overwrite it. An empty cell is a missing value.",
    "For more rows, select a whole row by its number, copy it and paste it onto the rows below.",
    "The grey columns hold the network's units and the Weights sheet its weights: keep both.",
)


_Answer = tuple[str, str, Any]
"""A green column: its title, its formula, and its value in the example row."""


@dataclass(frozen=True)
class _Block:
    """Neighbouring columns, with their values in the example row and in an empty row.

    Viewers that do not recalculate show the values stored with the formulas.
    """

    start: int
    values: Array

    def cell(self, index: int) -> str:
        return f"${xl_col_to_name(self.start + index)}{_ROW}"

    @property
    def cells(self) -> str:
        return self.span(0, self.values.shape[1])

    def span(self, first: int, count: int) -> str:
        return f"{self.cell(first)}:{self.cell(first + count - 1)}"


@dataclass
class _Sheets:
    """The working columns of the Predict sheet and the rows of the Weights sheet."""

    start: int
    columns: list[tuple[str, str, Array]] = field(default_factory=list)
    constants: list[Sequence[float | str]] = field(default_factory=list)

    def add(self, title: str, formulas: list[str], values: Array) -> _Block:
        block = _Block(self.start + len(self.columns), values)
        for index, formula in enumerate(formulas):
            self.columns.append((f"{title} {index + 1}", formula, values[:, index]))
        return block

    def store(self, values: Sequence[float | str]) -> str:
        """Put values in a new row of the Weights sheet and return their range."""
        self.constants.append(values)
        row = len(self.constants)
        last = f":${xl_col_to_name(len(values) - 1)}${row}" if len(values) > 1 else ""
        return f"Weights!$A${row}{last}"


def write_xlsx(blueprint: Blueprint, path: Path) -> None:
    blueprint.require("weights", blueprint.weights, MAX_WEIGHTS, "a workbook")
    inputs = _Block(0, np.array([(item.example, np.nan) for item in blueprint.inputs]).T)
    bounded = sum(not math.isnan(rule.width) for rule in blueprint.rules)
    answers = len(blueprint.outputs) + len(blueprint.labels) + 2 * bounded + 1
    sheets = _Sheets(len(blueprint.inputs) + answers)
    features = _features(sheets, blueprint, "feature", blueprint.features, inputs)
    y, outputs = _outputs(sheets, blueprint, _sum(sheets, blueprint, "network", features))
    outputs += _bounds(blueprint, y, _sum(sheets, blueprint, "spread", features))
    checks = _features(sheets, blueprint, "check", blueprint.checks, inputs)
    trouble, least = _sum(sheets, blueprint, "check", checks), blueprint.least_unlike
    warning = f'IF({trouble.cell(0)}>{least!r},"{_UNLIKE}","")'
    outputs.append(("warning", warning, _UNLIKE * bool(trouble.values[0, 0] > least)))
    shown = [
        (title, f'IF(COUNTA({inputs.cells})=0,"",{formula})', np.array([example, ""], dtype=object))
        for title, formula, example in outputs
    ]
    widest = max(sheets.start + len(sheets.columns), *map(len, sheets.constants))
    blueprint.require("columns", widest, MAX_COLUMNS, "a worksheet")
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        _write_predict(book, blueprint, shown, sheets)
        _write_rows(book.add_worksheet("Weights"), sheets.constants)
        _write_rows(
            book.add_worksheet("Help"),
            [[f"{blueprint.title}."], *([line.format(level=blueprint.level)] for line in _HELP)],
        )
    path.write_bytes(file.getvalue())


def _features(
    sheets: _Sheets, blueprint: Blueprint, title: str, features: list[Feature], inputs: _Block
) -> _Block:
    formulas = [_feature(sheets, blueprint, feature, inputs) for feature in features]
    values = np.column_stack([item.of(inputs.values[:, item.source]) for item in features])
    return sheets.add(title, formulas, values)


def _feature(sheets: _Sheets, blueprint: Blueprint, feature: Feature, inputs: _Block) -> str:
    cell, texts = inputs.cell(feature.source), blueprint.inputs[feature.source].codes
    if texts:
        level = sheets.store([text for text, code in texts.items() if code == feature.code])
        value = f"MIN(1,SUMPRODUCT(1*EXACT(TRIM({cell}),TRIM({level}))))"
    else:
        value = f"{cell}+0" if math.isnan(feature.code) else f"IF({cell}+0={feature.code!r},1,0)"
        value = _clipped(value, feature)
    fill = float(feature.of(np.array(np.nan)))
    for stand_in in [] if texts else blueprint.missing:
        value = f"IF({cell}+0={stand_in!r},{fill!r},{value})"
    return f'IF(TRIM({cell})="",{fill!r},{value})'


def _network(
    sheets: _Sheets, blueprint: Blueprint, title: str, network: Network, block: _Block
) -> _Block:
    if network.piecewise:
        formulas = _piecewise(sheets, network.piecewise, block)
        block = sheets.add(f"{title} piecewise", formulas, network.piecewise.apply(block.values))
    for depth, layer in enumerate(network.layers, 1):
        activation = blueprint.formulas[layer.activation].upper().replace(" ", "")
        sums = (
            f"(SUMPRODUCT({block.cells},{sheets.store(weights)})+{sheets.store([bias])})"
            for weights, bias in zip(layer.weights.T.tolist(), layer.bias.tolist(), strict=True)
        )
        block = sheets.add(
            f"{title} layer {depth} unit",
            [activation.replace("Z", z).replace("SQUARES", f"SUMSQ({block.cells})") for z in sums],
            layer.apply(block.values),
        )
    return block


def _piecewise(sheets: _Sheets, piecewise: Piecewise, block: _Block) -> list[str]:
    formulas = []
    for source, knots, values in zip(
        piecewise.source, piecewise.knots, piecewise.values, strict=True
    ):
        slopes = np.append(np.diff(values) / np.diff(knots), 0.0)
        at, value, slope = (sheets.store(row.tolist()) for row in (knots, values, slopes))
        x = f"MAX({block.cell(int(source))},INDEX({at},1))"
        piece = f"MATCH({x},{at},1)"
        formulas.append(f"INDEX({value},{piece})+INDEX({slope},{piece})*({x}-INDEX({at},{piece}))")
    return formulas


def _sum(sheets: _Sheets, blueprint: Blueprint, title: str, features: _Block) -> _Block:
    members, width = blueprint.sums[title], 1 if title == "check" else len(blueprint.outputs)
    results = [
        (_network(sheets, blueprint, f"{title} {number}", network, features), share.tolist())
        for number, (network, share) in enumerate(members, 1)
    ]
    formulas = [
        "+".join(f"{block.cell(n)}*{share[n]!r}" for block, share in results) or "0"
        for n in range(width)
    ]
    values = sum((block.values * share for block, share in results), np.zeros((2, width)))
    return sheets.add(f"{title} sum", formulas, values)


def _outputs(sheets: _Sheets, blueprint: Blueprint, sums: _Block) -> tuple[_Block, list[_Answer]]:
    """The columns, and after them each label's likeliest class."""
    most, rules = blueprint.largest_exponent, blueprint.rules
    formulas, values = [], sums.values.copy()
    for index, rule in enumerate(rules):
        total, own = sums.cell(index), sums.values[:, index]
        if rule.raised:
            logs = f"{rule.log_gain!r}*LN(MAX({total},0)+{blueprint.floor!r})"
            total = f"EXP(MIN(MAX({rule.gain!r}*{total}+{logs}+{rule.bias!r},-{most}),{most}))"
            logits = rule.gain * own + rule.log_gain * np.log(own.clip(min=0) + blueprint.floor)
            values[:, index] = np.exp((logits + rule.bias).clip(-most, most))
        formulas.append(total)
    raw = sheets.add("unscaled output", formulas, values)
    y = _Block(len(blueprint.inputs), blueprint.targets.decode(sums.values.copy()))
    answers: list[_Answer] = []
    for index, (name, rule) in enumerate(zip(blueprint.outputs, rules, strict=True)):
        total = f"/SUM({raw.span(rule.first, rule.classes)})" if rule.classes else ""
        answers.append((name, _clipped(raw.cell(index) + total, rule), y.values[0, index]))
    for label, first in blueprint.labels:
        chances = y.span(first, count := len(label.classes))
        formula = f"INDEX({sheets.store(label.classes)},MATCH(MAX({chances}),{chances},0))"
        answers.append((label.name, formula, label.classes[y.values[0, first:][:count].argmax()]))
    return y, answers


def _bounds(blueprint: Blueprint, y: _Block, spread: _Block) -> list[_Answer]:
    answers: list[_Answer] = []
    for target, index in zip(blueprint.targets, blueprint.targets.starts, strict=True):
        rule, cell = blueprint.rules[index], y.cell(index)
        if not isinstance(target, Number) or math.isnan(rule.width):
            continue
        half = f"{float(rule.width)!r}*EXP(MIN({spread.cell(index)},{blueprint.largest_exponent}))"
        for end, sign, side in (("low", "-", -1), ("high", "+", 1)):
            formula = f"{cell}*EXP({sign}{half})" if rule.raised else f"{cell}{sign}{half}"
            example = target.moved(
                y.values[:1, [index]], side * rule.width * np.exp(spread.values[:1, index])
            )
            answers.append((f"{target.name}_{end}", _clipped(formula, rule), example.item()))
    return answers


def _clipped(formula: str, limits: Rule | Feature) -> str:
    if math.isfinite(limits.low):
        formula = f"MAX({formula},{limits.low!r})"
    return f"MIN({formula},{limits.high!r})" if math.isfinite(limits.high) else formula


def _write_predict(
    book: Any, blueprint: Blueprint, outputs: list[tuple[str, str, Array]], sheets: _Sheets
) -> None:
    sheet = book.add_worksheet("Predict")
    first_output, computed = len(blueprint.inputs), outputs + sheets.columns
    last = first_output + len(computed) - 1
    ruled = {"border": 1, "border_color": "#DDDDDD"}  # a fill hides the sheet's own grid
    yellow, green = (book.add_format(ruled | {"bg_color": fill}) for fill in ("#FFF9DB", "#DFF3E3"))
    sheet.set_column(0, first_output - 1, 16, yellow)
    sheet.set_column(first_output, sheets.start - 1, 16, green)
    sheet.set_column(sheets.start, last, 14, book.add_format({"font_color": "#999999"}))
    sheet.freeze_panes(1, 0)
    heading = book.add_format({"bold": True, "bottom": 1, "text_wrap": True})
    titles = [item.name for item in blueprint.inputs] + [title for title, _, _ in computed]
    for column, title in enumerate(titles):
        sheet.write_string(0, column, title, heading)
    example = [item.texts[0] if item.texts else item.example for item in blueprint.inputs]
    _write_rows(sheet, [[], example])
    for row in range(1, 1 + int(np.clip(_READY_CELLS // len(computed), 3, _READY_ROWS))):
        for column, (_, formula, values) in enumerate(computed, first_output):
            stored = values[0 if row == 1 else 1]
            sheet.write_formula(row, column, formula.replace(_ROW, str(row + 1)), None, stored)


def _write_rows(sheet: Any, rows: Sequence[Sequence[float | str]]) -> None:
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            write = sheet.write_string if isinstance(value, str) else sheet.write_number
            write(row, column, value)
