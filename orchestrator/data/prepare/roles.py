"""Give each column its role: target, number, category, time, group, or none with the reason."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.classes import Classes, classes_of, mostly_numbers
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats
from orchestrator.data.read.columns import listing, resolve, resolve_one
from orchestrator.data.read.dates import holds_dates
from orchestrator.errors import InputError
from orchestrator.model.levels import class_codes

ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|(subject|patient)\W*|.*#|.*[编序]号)|.*[a-z]I[dD]")
_COUNTER_NAME = re.compile(r"[%#]?([Nn]o\.?|NO\.|(?i:nr\.?|index|idx|row|record|unnamed: 0))")
_UNIT = r"(\s*[(\[（/_].*)?"
_DATE_NAME = re.compile(rf"(?i)(timestamp|date|datetime|日期){_UNIT}")
_CLOCK_NAME = re.compile(rf"(?i)(time|year|day|时间|时刻|年份){_UNIT}")
# Headings that Minitab and Design-Expert write. Cells cannot tell a run's number from a cycle's.
_BLOCK_HEADING = re.compile(r"(?i)blocks?|区组")
_RUN_ORDER_HEADING = re.compile(r"(?i)run[\s_]?(order|no\.?|number)?|运行序")
_STANDARD_ORDER_HEADING = re.compile(r"(?i)std|(std|standard)\.?[\s_]?order|标准序")
_POINT_TYPE_HEADING = re.compile(r"(?i)pttype|centerpt|(point|space|build) type|点类型")
_OWN_ID = "an ID: nearly every row has its own value"
_SHARED_ID = "an ID that several rows share; see --group and --categorical"
_FEWEST_GROUPS = 10
_FEWEST_TIMES = 10
_MAX_INFERRED_BLOCKS = 30


@dataclass
class Roles:
    targets: dict[str, Floats] = field(default_factory=dict)  # numbers, or positions in `classes`
    classes: dict[str, Classes] = field(default_factory=dict)
    inputs: dict[str, pd.Series] = field(default_factory=dict)  # numbers, or labels
    categorical: set[str] = field(default_factory=set)
    known: list[str] = field(default_factory=list)
    time_column: str | None = None
    time_parts: list[str] = field(default_factory=list)  # the date and hour that make it
    group: str | None = None
    weights: str | None = None
    blocks: list[str] = field(default_factory=list)
    group_reason: str = "--group was given"
    dropped: dict[str, str] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)  # named as inputs, and so never in doubt
    # The doubts that doubts.py settles.
    counters: dict[str, pd.Series] = field(default_factory=dict)
    run_orders: dict[str, pd.Series] = field(default_factory=dict)
    labels: dict[str, pd.Series] = field(default_factory=dict)
    unused_labels: list[str] = field(default_factory=list)

    def make_input(self, name: str, values: pd.Series, columns: Iterable[str]) -> None:
        """`columns` gives the table's order, which the inputs keep."""
        del self.dropped[name]
        inputs = self.inputs | {name: values}
        self.inputs = {column: inputs[column] for column in columns if column in inputs}

    def make_group(self, name: str, because: str) -> None:
        self.group = name
        self.group_reason = f"{name!r} {because} (--categorical makes it an input)"
        self.dropped.pop(name, None)
        self.inputs.pop(name, None)
        self.categorical.discard(name)

    def over(self, frame: pd.DataFrame, options: DataOptions) -> Roles:
        """The same roles in a table with more rows."""
        inputs = {
            name: _numbers(frame[name], options)
            if cells.is_numeric(values)
            else _labels(frame[name], options)
            for name, values in self.inputs.items()
        }
        targets, classes = _targets(frame, list(self.targets), list(self.classes), options)
        return replace(self, targets=targets, classes=classes, inputs=inputs)


def assign_roles(frame: pd.DataFrame, options: DataOptions) -> Roles:
    names = list(frame.columns)
    targets = resolve(names, options.targets, "--targets")
    chosen = resolve(names, options.inputs, "--inputs")
    unwanted = resolve(names, options.drop, "--drop")
    roles = Roles(
        categorical=set(resolve(names, options.categorical, "--categorical")),
        known=resolve(names, options.known, "--known"),
        time_column=resolve_one(names, options.time_column, "--time-column"),
        group=resolve_one(names, options.group, "--group"),
        weights=resolve_one(names, options.weights, "--weights"),
        blocks=resolve(names, options.block, "--block"),
    )
    if options.shifts and roles.blocks:
        raise InputError("A forecast has no blocks. Leave out --block, or use --categorical.")
    if clash := [name for name in roles.blocks if name in [*chosen, *roles.categorical]]:
        raise InputError(f"{listing(clash)} cannot be both a block and an input. Choose one.")
    if options.shifts and not targets:
        raise InputError("A forecast needs --targets.")
    special = [roles.time_column, roles.group, roles.weights, *roles.categorical, *roles.known]
    special += roles.blocks
    if clash := [name for name in targets if name in chosen + unwanted + special]:
        raise InputError(f"{listing(clash)} cannot be a target and have another role as well.")
    labels = resolve(names, options.classes, "--classes")
    if strays := [name for name in labels if name not in targets]:
        raise InputError(
            f"--classes names {listing(strays)}, but is for targets. Add it to --targets or, if "
            "it is an input, give it to --categorical."
        )
    roles.targets, roles.classes = _targets(frame, targets, labels, options)
    roles.asked = asked = set(chosen) | roles.categorical | set(roles.known)
    for name in dict.fromkeys(chosen + names):
        taken = name in (roles.time_column, roles.group) and name not in asked
        if taken or name in roles.targets or name in roles.blocks:
            continue
        if name == roles.weights and name not in asked:
            roles.dropped[name] = "it holds the rows' weights"
        elif name in unwanted:
            _leave_out(frame[name], "named in --drop", roles, options)
        elif name not in roles.categorical and holds_dates(frame[name], options):
            _place_dates(frame[name], roles, options)
        elif chosen and name not in asked:
            _leave_out(frame[name], "not in --inputs", roles, options)
        else:
            _place(frame[name], roles, options, name in asked or len(names) == len(targets) + 1)
    roles.unused_labels = [name for name in roles.labels if name in roles.dropped]
    if options.split != "auto" or roles.group or roles.time_column or options.shifts:
        roles.labels = {}
    elif shared := [name for name in roles.unused_labels if ID_NAME.fullmatch(name)]:
        roles.make_group(shared[0], "is an ID")
        roles.labels = {}
    return roles


def _targets(
    frame: pd.DataFrame, names: list[str], labels: list[str], options: DataOptions
) -> tuple[dict[str, Floats], dict[str, Classes]]:
    classes = {n: found for n in names if (found := classes_of(frame[n], n in labels, options))}
    return {
        name: class_codes(frame[name], classes[name], options)
        if name in classes
        else cells.numbers(frame[name], options)
        for name in names
    }, classes


def _seeks_time(roles: Roles, options: DataOptions) -> bool:
    forward = options.split == "ordered" or options.shifts
    return not roles.time_column and bool(forward or (options.split == "auto" and not roles.group))


def _place_dates(column: pd.Series, roles: Roles, options: DataOptions) -> None:
    if _seeks_time(roles, options) and column.nunique() >= min(_FEWEST_TIMES, len(column)):
        roles.time_column = str(column.name)
    elif not (options.shifts or options.inputs) and _can_be_block(column):
        roles.blocks.append(str(column.name))
    elif column.name != roles.time_column:
        roles.dropped[str(column.name)] = "dates; see --time-column and --categorical"


def _can_be_block(column: pd.Series) -> bool:
    return 1 < column.nunique() <= min(_MAX_INFERRED_BLOCKS, len(column) / 3)


def _assign_worksheet_role(name: str, values: pd.Series, roles: Roles) -> bool:
    """Give a role to a column that design software adds to its runs; return whether it is one."""
    if not _is_code(values):
        return False
    is_numbering = cells.is_numeric(values) and values.nunique() >= 0.9 * values.count()
    if _BLOCK_HEADING.fullmatch(name) and _can_be_block(values):
        roles.blocks.append(name)
    elif _RUN_ORDER_HEADING.fullmatch(name) and is_numbering:
        roles.dropped[name], roles.run_orders[name] = _OWN_ID, values
    elif _POINT_TYPE_HEADING.fullmatch(name) or (
        _STANDARD_ORDER_HEADING.fullmatch(name) and is_numbering
    ):
        roles.dropped[name] = "it describes the design, and is no factor; see --inputs"
    else:
        return False
    return True


def _place(column: pd.Series, roles: Roles, options: DataOptions, wanted: bool) -> None:
    """Make the column an input, unless it is a clock or an ID that nobody asked for."""
    name = str(column.name)
    declared = name in roles.categorical or isinstance(column.dtype, pd.CategoricalDtype)
    values = _values(column, options, declared=declared)
    if not (wanted or options.shifts) and _assign_worksheet_role(name, values, roles):
        return
    named_code = bool(ID_NAME.fullmatch(name)) and _is_code(values)
    if not wanted and _seeks_time(roles, options) and _is_clock(name, values):
        roles.time_column = name
        return
    if not wanted and _is_identifier(name, values, options):
        roles.dropped[name] = _OWN_ID
        if cells.is_numeric(values) and not (named_code or _COUNTER_NAME.fullmatch(name)):
            roles.counters[name] = values
    elif not wanted and named_code and values.nunique() >= _FEWEST_GROUPS:
        roles.dropped[name] = _SHARED_ID
    else:
        roles.inputs[name] = values
        if declared or not cells.is_numeric(values) or (named_code and not wanted):
            roles.categorical.add(name)
    if not wanted:
        _note_label(name, values, roles)


def _leave_out(column: pd.Series, why: str, roles: Roles, options: DataOptions) -> None:
    """Rows that share its label still belong together, but a test file need not have it."""
    name = str(column.name)
    roles.dropped[name] = why
    if options.shifts or not (options.test or options.test_sheet):
        values = (_numbers if cells.is_numeric(column) else _labels)(column, options)
        _note_label(name, values, roles)


def _note_label(name: str, values: pd.Series, roles: Roles) -> None:
    """Keep in mind a column whose many repeated values may each name a sample."""
    if not _is_code(values):
        return
    counts = values.value_counts()
    if len(counts) < _FEWEST_GROUPS or len(counts) > 0.9 * counts.sum():
        return
    if cells.is_numeric(values) and not ID_NAME.fullmatch(name):
        consecutive = values.max() - values.min() < 1.3 * len(counts)
        if not consecutive or counts.median() < 2:
            return
    roles.labels[name] = values


def _numbers(column: pd.Series, options: DataOptions) -> pd.Series:
    return pd.Series(cells.numbers(column, options), copy=False)


def _labels(column: pd.Series, options: DataOptions) -> pd.Series:
    return pd.Series(cells.labels_of(column, options).to_pandas())


def _values(column: pd.Series, options: DataOptions, *, declared: bool) -> pd.Series:
    """Numbers or labels. A column of numbers with some text in it is refused."""
    if cells.is_numeric(column):
        return _numbers(column, options)
    text = cells.text_of(column, options)
    values, unread = cells.parse_numbers(text, options, str(column.name))
    merges_labels = declared and len(text.drop_null().unique()) > pd.Series(values).nunique()
    if not unread.any() and not (merges_labels and cells.needs_text(text, options)):
        return pd.Series(values, copy=False)
    if (
        mostly_numbers(text, values, unread)
        and not declared
        and not ID_NAME.fullmatch(str(column.name))
    ):
        cells.refuse_mixed_units(text, str(column.name))
        row = int(unread.argmax())
        raise InputError(
            f"Column {column.name!r} looks numeric, but data row {row + 1} holds "
            f"{text[row].as_py()[:40]!r}. Correct it, give that text to --missing, or name the "
            "column in --categorical or --drop."
        )
    return _labels(column, options)


def _is_code(values: pd.Series) -> bool:
    """Labels or whole numbers."""
    if not cells.is_numeric(values):
        return True
    numbers = values.to_numpy()
    return not (np.abs(numbers - np.rint(numbers)) > 0).any()


def _is_clock(name: str, values: pd.Series) -> bool:
    """A number that is called a date, or is called time and only ever rises."""
    if not cells.is_numeric(values) or len(values) < _FEWEST_TIMES:
        return False
    if _DATE_NAME.fullmatch(name):
        return values.nunique() >= _FEWEST_TIMES
    return bool(_CLOCK_NAME.fullmatch(name) and (np.diff(values.to_numpy()) > 0).all())


def _is_identifier(name: str, values: pd.Series, options: DataOptions) -> bool:
    if not _is_code(values):
        return False
    if not cells.is_numeric(values):
        filled = cells.text_of(values, options).drop_null()  # remarks among dashes are IDs too
        count, distinct = len(filled), len(filled.unique())
        return distinct > 0.9 * count or distinct > max(20, count / 2)
    present = values.dropna()
    count, distinct = len(present), present.nunique()
    if count < 5 or distinct < 0.9 * count:
        return False
    counts_up = np.mean(np.abs(np.diff(present.to_numpy())) == 1) > 0.8
    shuffled_count = count >= 30 and present.max() - present.min() < 1.3 * distinct
    return bool(
        ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name) or counts_up or shuffled_count
    )
