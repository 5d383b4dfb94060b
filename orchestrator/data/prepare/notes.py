"""What a user should be told about a prepared table."""

import numpy as np

from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.screen import far_test_value, give_aways, refuse_stand_ins
from orchestrator.data.prepare.split import Split
from orchestrator.data.read.cells import Floats, Rows
from orchestrator.model.schema import Schema

_SAMPLE_ROWS = 2_000


def cautions(
    x: Floats, y: Floats, schema: Schema, split: Split, roles: Roles, source_rows: Rows
) -> list[str]:
    given_away = _give_aways(roles, schema, source_rows[split.development])
    return given_away + _far_test_values(x, y, schema, split)


def _give_aways(roles: Roles, schema: Schema, training: Rows) -> list[str]:
    names = [feature.name for feature in schema.features if feature.kind == "number"]
    sample = training[:: max(1, len(training) // _SAMPLE_ROWS)]
    x = np.transpose([roles.inputs[name].to_numpy()[sample] for name in names])
    y = np.transpose([values[sample] for values in roles.targets.values()])
    return give_aways(x, y, names, schema.targets) if schema.targets else []


def _far_test_values(x: Floats, y: Floats, schema: Schema, split: Split) -> list[str]:
    numeric = {f.name: index for index, f in enumerate(schema.features) if f.kind == "number"}
    notes = []
    for name, index in numeric.items():
        feature, tested = schema.features[index], x[split.test, index]
        if far := far_test_value(tested, feature.minimum, feature.maximum):
            refuse_stand_ins(name, np.sort(x[:, index]), schema.reading, round_too=False)
            notes.append(f"Input {name!r} {far}")
    for target, own in schema.outputs.each(y):
        training, tested = own[split.development], own[split.test]
        far = far_test_value(tested[~np.isnan(tested)], np.nanmin(training), np.nanmax(training))
        if far:
            notes.insert(0, f"Target {target.name!r} {far}")
    return few(notes)


def gap_notes(schema: Schema, measured: Floats) -> list[str]:
    counts = zip(schema.outputs.names, schema.outputs.known(measured).sum(axis=0), strict=True)
    return few(
        [
            f"{name!r} is known in {count:,} of the {len(measured):,} rows, and uses just those."
            for name, count in counts
            if count < len(measured) - max(schema.leads, default=0)
        ]
    )


def few(notes: list[str], most: int = 5) -> list[str]:
    more = [f"The same goes for {len(notes) - most + 1} more columns."]
    return notes if len(notes) <= most else notes[: most - 1] + more
