"""The command line's grammar. Flags that are config keys take their help from the config model."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.config.load import parse_yaml
from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from orchestrator.export import FORMATS

_READING = list(ReadOptions.model_fields)
_ROWS = [key for key in DataOptions.model_fields if key not in _READING]
_WORKERS = ["workers", "local", "address", "cpus_per_actor"]
_TRACKING = ["tracking_uri", "experiment", "tags", "model_name"]
_SPELLINGS = {"recipes": ["--recipes", "--recipe"], "tags": ["--tag"]}

_METAVARS = {
    "COLUMNS": ["targets", "inputs", "drop", "categorical", "classes", "block"],
    "COLUMN=LOW:HIGH": ["bounds"],
    "COLUMN": ["group", "time_column", "weights"],
    "DIR": ["out", "start_from"],
    "FILE": ["test"],
    "FRACTION": ["test_size"],
    "N": [
        *["trials", "seeds", "seed", "workers", "cpus_per_actor", "folds", "horizon"],
        *["repeats", "header_row", "skip_rows"],
    ],
    "KEY=VALUE": ["tags"],
    "NAMES": ["recipes"],
    "SIZES": ["hidden"],
    "NAME": ["experiment", "model_name", "sheet", "test_sheet", "encoding"],
    "SECONDS": ["time"],
    "URI": ["tracking_uri"],
    "VALUE": ["missing", "real"],
}

REQUEST = {
    "maximize": ("NAME", "An output, an input or a formula of them."),
    "minimize": ("NAME", "The same, to be as low as it can."),
    "target": ("NAME=VALUE", "The same, to be near a value."),
    "where": ("CONDITION", 'On inputs or outputs, such as "x1 + x2 <= 10".'),
    "fix": ("INPUT=VALUE", "Hold an input."),
    "range": ("INPUT=LOW:HIGH", "Search this range instead of that of the rows."),
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="swarmfit",
        description="A table in; the best-of-N swarm-started neural network out.",
        epilog="Try it: swarmfit example plant.csv",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name != "ui":
            sub.add_argument("--json", action="store_true", help="Print one JSON object.")
        return sub

    sweep = command("sweep", "Find the best model for a table. Run it again to resume or extend.")
    grid_keys = ["recipes", "hidden", "repeats", "tune"]
    _training(sweep, ["out", *grid_keys, "trials", "time", "seeds", "pick", "refit", "start_from"])
    _flags(sweep, "workers and tracking", [*_WORKERS, *_TRACKING])
    fit = command("fit", "Train one network in this process.")
    _training(fit, ["out", "recipes", "hidden", "refit"])
    compare = command("compare", "Compare recipes on the same rows and seeds.")
    _training(compare, ["out", "recipes", "hidden", "seeds", "tolerance"])
    _flags(compare, "workers and tracking", [*_WORKERS, "tracking_uri", "experiment", "tags"])
    _training(command("inspect", "Show how a table is read and split, without training."), [])

    predict = _applying(command("predict", "Predict the targets for each row of a table."))
    predict.add_argument("-o", "--output", type=Path, help="CSV or xlsx file (default: stdout).")
    predict.add_argument(
        "--interval", type=float, metavar="SHARE", help="Add bounds that hold this share, as 0.9."
    )
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COLUMNS", help="Columns to copy through."
    )
    predict.add_argument(
        "--future", action="store_true", help="Also forecast the steps after the last row."
    )
    _applying(command("evaluate", "Score a model on a table that has the targets."))
    export = _with_model(command("export", "Write a model for use without swarmfit."))
    export.add_argument("--format", required=True, choices=FORMATS)
    export.add_argument(
        "--interval", type=float, metavar="SHARE", help="What its bounds hold (default: 0.9)."
    )
    export.add_argument("-o", "--output", type=Path, required=True, help="The file to write.")

    explain = _with_folder(command("explain", "Show what each input does to each output."))
    explain.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="For figures (default: DIR/figures)."
    )
    _deciding(command("optimize", "Find the inputs that best meet your goals."), counted=False)
    _deciding(command("suggest", "Choose the next experiments, as a sheet."), counted=True)

    show = command("show", "Show a sweep's leaderboard, even while it runs, or several sweeps.")
    show.add_argument("folders", type=Path, nargs="*", metavar="DIR")
    show.add_argument("--top", type=int, default=10, metavar="N", help="Trials or sweeps to list.")
    show.add_argument(
        "--tracking-uri", metavar="URI", help="List this store's sweeps; with DIR, on its table."
    )
    show.add_argument("--experiment", default=SUPPRESS, help="The experiment to look in.")
    _flags(_with_folder(command("sync", "Bring MLflow up to date.")), "tracking", _TRACKING)
    ui = _with_folder(command("ui", "Serve MLflow's UI on loopback."))
    ui.add_argument("--port", type=int, default=5000, help="The port to listen on.")
    study = _with_folder(command("study", "Write the Optuna study, for optuna-dashboard."))
    study.add_argument("-o", "--output", type=Path, help="SQLite file (default: DIR/study.db).")
    example = command("example", "Write an example table with 6 inputs and 3 outputs.")
    example.add_argument("output", type=Path, metavar="FILE")
    example.add_argument("--designed", action="store_true", help="41 planned runs, not 1,000 rows.")
    return parser


def _training(parser: ArgumentParser, keys: list[str]) -> None:
    parser.add_argument(
        "table", nargs="*", metavar="TABLE", help=Config.model_fields["table"].description
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML; flags override it.")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Any config key, such as space.hidden=8.",
    )
    _flags(parser, "training", keys)
    _flags(parser, "columns and rows", _ROWS)
    _flags(parser, "reading", _READING)


def _deciding(parser: ArgumentParser, counted: bool) -> None:
    group = _with_folder(parser).add_argument_group("goals and limits; each may repeat")
    for name, (metavar, meaning) in REQUEST.items():
        group.add_argument(f"--{name}", action="append", default=[], metavar=metavar, help=meaning)
    parser.add_argument(
        "--anywhere", action="store_true", help="Also go far from the rows, and break their sums."
    )
    usual = "" if counted else " (default: 5 for one goal, 100 for two, 200 for more)"
    parser.add_argument(
        "--count", type=int, required=counted, metavar="N", help=f"How many{usual}."
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="Seeds the search.")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="CSV or xlsx file.")


def _with_folder(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("folder", type=Path, metavar="DIR")
    return parser


def _with_model(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("model", type=Path, metavar="DIR_OR_MODEL")
    picks = get_args(Config.model_fields["pick"].annotation)
    parser.add_argument("--pick", choices=picks, help="Default: the sweep's pick.")
    return parser


def _applying(parser: ArgumentParser) -> ArgumentParser:
    _with_model(parser).add_argument("files", type=Path, nargs="+", metavar="TABLE")
    _flags(parser, "reading (default: as in training)", _READING)
    return parser


def _flags(parser: ArgumentParser, title: str, keys: Iterable[str]) -> None:
    """Values stay text here: the config model converts and checks them."""
    group = parser.add_argument_group(title)
    for key in keys:
        field = Config.model_fields[key]
        options: dict[str, Any] = {"help": (field.description or "").replace("%", "%%")}
        if metavar := next((name for name in _METAVARS if key in _METAVARS[name]), None):
            options["metavar"] = metavar
        if field.annotation in (bool, bool | None):
            options["action"] = BooleanOptionalAction
        elif get_origin(field.annotation) in (list, dict):
            options["action"] = "append"
        elif get_origin(field.annotation) is Literal:
            options["choices"] = get_args(field.annotation)
        flags = _SPELLINGS.get(key, [f"--{key.replace('_', '-')}"])
        group.add_argument(*flags, dest=key, default=SUPPRESS, **options)


def overrides(arguments: Namespace) -> dict[str, Any]:
    """The config keys that the command line gives. A flag wins over --set."""
    values: dict[str, Any] = {}
    for assignment in getattr(arguments, "set", []):
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set needs KEY=VALUE, such as space.hidden=8; got {key!r}.")
        value = parse_yaml(text, f"--set {key}")
        outer, dot, inner = key.strip().partition(".")
        if dot and not isinstance(values.setdefault(outer, {}), dict):
            raise InputError(f"--set {key} clashes with --set {outer}. Give only one of them.")
        values[outer] = values[outer] | {inner: value} if dot else value
    flags = {key: value for key, value in vars(arguments).items() if key in Config.model_fields}
    return values | {key: value for key, value in flags.items() if value not in ([], None)}
