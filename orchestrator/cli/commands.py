"""One function per command. Each imports what it needs, so that the others start fast."""

import json
import warnings
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from orchestrator.cli.arguments import REQUEST, overrides
from orchestrator.config import messages
from orchestrator.config.data import ReadOptions
from orchestrator.config.load import load_config
from orchestrator.config.sweep import Config
from orchestrator.config.tracking import TrackingOptions
from orchestrator.console.terminal import console, say
from orchestrator.console.text import pasteable, printable
from orchestrator.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from orchestrator.console.progress import Progress
    from orchestrator.model.model import Model
    from orchestrator.store.result import SweepResult


def sweep(arguments: Namespace) -> None:
    from orchestrator.commands.workers import Workers

    config = _config(arguments)
    with _progress(arguments) as progress, Workers(config, progress) as workers:
        from orchestrator.commands.sweep import run_sweep

        result = run_sweep(None, config, progress, workers)
    _close(arguments, result)


def fit(arguments: Namespace) -> None:
    config = _config(arguments)
    from orchestrator.commands.fit import run_fit

    with _progress(arguments) as progress:
        result = run_fit(None, config, progress)
    _close(arguments, result)


def compare(arguments: Namespace) -> None:
    from orchestrator.commands.workers import Workers

    config = _config(arguments)
    with _progress(arguments) as progress, Workers(config, progress) as workers:
        from orchestrator.commands.compare import run_compare

        result = run_compare(None, config, progress, workers)
    _close(arguments, result)


def inspect(arguments: Namespace) -> None:
    config = _config(arguments)
    from orchestrator.cli import views
    from orchestrator.commands.defaults import with_defaults
    from orchestrator.data.prepare.dataset import prepare
    from orchestrator.decide.factors import build_factors

    if not config.table:
        raise InputError("Name the table to inspect.")
    data = prepare(config.table, with_defaults("sweep", config))
    derived = []
    if data.schema.targets:
        derived = build_factors(data.schema, data.build_sample(False)).describe_derivations()
    description = data.describe() | {"derived": derived}
    _emit(arguments, description, views.inspection(description))


def predict(arguments: Namespace) -> None:
    from orchestrator.data.read.columns import resolve
    from orchestrator.model.history import pending
    from orchestrator.model.model import describe_flags, unused_name

    _keep_inputs(arguments.output, *arguments.files)
    model, frame = _model_and_rows(arguments)
    schema = model.schema
    frame = schema.dated(schema.with_future(frame) if arguments.future else frame)
    answer = model.predict(frame, interval=arguments.interval, pick=arguments.pick, flags=True)
    placing = [name for name in (schema.time_column, schema.group) if name]
    copied = dict.fromkeys(resolve(frame.columns, arguments.keep, "--keep") + placing)
    for position, name in enumerate(copied):
        kept = f"{name}_actual" if name in schema.targets else name
        answer.insert(position, unused_name(kept, answer), frame[name])
    _write_predictions(arguments, answer)
    if (last := answer.columns[-1]) not in schema.outputs.columns and last.startswith("warning"):
        say(f"{describe_flags(answer[last].to_numpy())} See the column {last!r}.")
    if schema.horizon and not schema.leads and not pending(schema.measured(frame)).any():
        say("To forecast beyond the table's last row, add --future.")


def _write_predictions(arguments: Namespace, answer: pd.DataFrame) -> None:
    from orchestrator.data.write import write_table
    from orchestrator.files.outputs import writing

    if arguments.output:
        with writing(arguments.output) as draft:
            write_table(answer, draft)
        _wrote(arguments, arguments.output, rows=len(answer))
    elif arguments.json:
        result = {"rows": len(answer), "predictions": _to_records(answer)}
        print(json.dumps(result, default=_format_cell))
    else:
        write_table(answer, None)


def _format_cell(cell: object) -> str:
    return cell.isoformat(timespec="milliseconds") if isinstance(cell, datetime) else str(cell)


def _to_records(table: pd.DataFrame) -> list[Any]:
    """Return the rows for `json.dumps`. pandas' `to_json` would keep only 15 decimal places."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def evaluate(arguments: Namespace) -> None:
    from orchestrator.cli import views

    model, frame = _model_and_rows(arguments)
    with warnings.catch_warnings():
        if not arguments.json:  # the view says the same
            warnings.simplefilter("ignore", UserWarning)
        evaluation = model.evaluate(frame, pick=arguments.pick)
    _emit(arguments, evaluation, views.evaluation(evaluation))


def export(arguments: Namespace) -> None:
    from orchestrator.export import export_model
    from orchestrator.store.models import load_model

    model = load_model(arguments.model)
    options = arguments.format, arguments.output, arguments.pick, arguments.interval
    _wrote(arguments, export_model(model, *options))


def explain(arguments: Namespace) -> None:
    from orchestrator.cli import decisions
    from orchestrator.commands import decide

    found = decide.explain(arguments.folder, arguments.output)
    _emit(arguments, asdict(found), decisions.explanation(found))


def optimize(arguments: Namespace) -> None:
    from orchestrator.cli import decisions
    from orchestrator.commands import decide
    from orchestrator.data.write import write_table
    from orchestrator.files.outputs import writing

    options = {name: vars(arguments)[name] for name in (*REQUEST, "anywhere", "count", "seed")}
    advice = getattr(decide, arguments.command)(arguments.folder, **options)
    written_path = None
    try:
        if arguments.output:
            with writing(arguments.output) as draft:
                write_table(advice.table if advice.sheet is None else advice.sheet, draft)
            written_path = arguments.output
    finally:  # the result is printed even if its file cannot be written
        rows = _to_records(advice.table)
        facts = {"goals": advice.goals, "notes": advice.notes, "figures": advice.figures}
        answer = {"rows": len(rows), "candidates": rows, "path": written_path} | facts
        _emit(arguments, answer, decisions.advice(advice, written_path))


suggest = optimize


def show(arguments: Namespace) -> None:
    from orchestrator.cli import views
    from orchestrator.store.result import load_result

    if arguments.tracking_uri or not arguments.folders:
        _show_logged(arguments)
        return
    results = [load_result(folder) for folder in arguments.folders]
    if len(results) > 1:
        summaries = {str(result.folder): result.summary for result in results}
        _emit(arguments, {"sweeps": summaries}, views.side_by_side(results))
    else:
        _emit(arguments, results[0].summary, views.standing(results[0], arguments.top))


def _show_logged(arguments: Namespace) -> None:
    from orchestrator.cli import views
    from orchestrator.config.uri import named_store, tracking_uri
    from orchestrator.store.ledger import Ledger
    from orchestrator.tracking.listing import logged_sweeps

    if not (named := named_store(arguments.tracking_uri)):
        raise InputError("Name a sweep's folder, or a store with --tracking-uri.")
    digests = set[str]()
    for folder in arguments.folders:
        with Ledger(folder) as ledger:
            digests.add(ledger.facts().table_digest)
    uri, most = tracking_uri(Path(), named), min(max(arguments.top, 1), 1000)
    experiment = _options(arguments, TrackingOptions).experiment
    found = logged_sweeps(uri, experiment, sorted(digests), most)
    _emit(arguments, {"sweeps": {each.name: asdict(each) for each in found}}, views.logged(found))


def sync(arguments: Namespace) -> int:
    from orchestrator.tracking.follower import sync as sync_folder

    status = sync_folder(arguments.folder, _options(arguments, TrackingOptions))
    _emit(arguments, asdict(status), [status.message])
    return 0 if status.complete else 1


def ui(arguments: Namespace) -> None:
    from orchestrator.tracking.ui import ui as serve

    with suppress(KeyboardInterrupt):  # Ctrl-C is how the UI is meant to end
        serve(arguments.folder, arguments.port)


def study(arguments: Namespace) -> None:
    from orchestrator.files.folder import replacing
    from orchestrator.search.study_export import write_study
    from orchestrator.store.ledger import Ledger

    if arguments.output and arguments.output.exists():
        raise InputError(f"{arguments.output} exists and may hold other studies. Name a new file.")
    with Ledger(arguments.folder) as ledger:
        path = arguments.output or ledger.folder / "study.db"
        with replacing(path) as draft:
            write_study(ledger, draft)
    _wrote(arguments, path)
    say(f"Next: optuna-dashboard {pasteable(f'sqlite:///{path}')}")


def example(arguments: Namespace) -> None:
    from orchestrator.data.example import TARGETS, designed_table, example_table
    from orchestrator.data.write import write_table
    from orchestrator.files.folder import replacing

    path = arguments.output
    if path.exists():
        raise InputError(f"{path} exists. Name a new file.")
    with replacing(path) as draft:
        write_table(designed_table() if arguments.designed else example_table(), draft)
    _wrote(arguments, path, targets=list(TARGETS))
    table = [str(path), "--targets", ",".join(TARGETS)]
    say(f"Next: {pasteable('swarmfit', 'sweep', *table, '--out', 'runs/example')}")


def _config(arguments: Namespace) -> Config:
    return load_config(arguments.config, arguments.command, **overrides(arguments))


def _progress(arguments: Namespace) -> Progress:
    from orchestrator.console.progress import StderrProgress

    def answer(folder: Path) -> None:
        from orchestrator.cli import views
        from orchestrator.store.result import load_result

        if not arguments.json:
            # rich exits if the reader, such as `head`, has left. That must not cost the report.
            with suppress(SystemExit):
                _print(views.answer(load_result(folder)))

    return StderrProgress(answer)


def _close(arguments: Namespace, result: SweepResult) -> None:
    from orchestrator.cli import views

    if arguments.json and result.tracking and not result.tracking.complete:
        say(result.tracking.message)
    _emit(arguments, result.summary, views.closing(result))


def _model_and_rows(arguments: Namespace) -> tuple[Model, pd.DataFrame]:
    from orchestrator.store.models import load_model

    options = _options(arguments, ReadOptions)
    model = load_model(arguments.model)
    return model, model.read(arguments.files, options)


def _options[Options: BaseModel](arguments: Namespace, group: type[Options]) -> Options:
    """The flags of one group, checked as a config is."""
    given = {key: value for key, value in overrides(arguments).items() if key in group.model_fields}
    try:
        return group(**given)
    except ValidationError as error:
        raise InputError(messages.explain(error, group)) from None


def _keep_inputs(output: Path | None, *inputs: Path) -> None:
    if output and output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"-o would overwrite {output}, which is being read. Name another file.")


def _wrote(arguments: Namespace, path: Path, **facts: object) -> None:
    if arguments.json:
        print(json.dumps({"path": str(path), **facts}))
    else:
        say(f"Wrote {path}")


def _emit(arguments: Namespace, value: dict[str, Any], view: Iterable[Any]) -> None:
    if arguments.json:
        print(json.dumps(value, default=str))
    else:
        _print(view)


def _print(view: Iterable[Any]) -> None:
    output = console()
    for part in view:
        is_text = isinstance(part, str)
        output.print(printable(part, keep="\n") if is_text else part, soft_wrap=is_text)
