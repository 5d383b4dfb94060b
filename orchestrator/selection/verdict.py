"""Whether a model learnt anything that its baselines had not, beyond what chance could give."""

from collections.abc import Iterator, Mapping

import numpy as np

from orchestrator.console.text import counted, number
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.read.cells import spell
from orchestrator.data.read.columns import listing
from orchestrator.selection.choice import Misses
from orchestrator.selection.uncertainty import Dependence, clearly_smaller
from trainers.arrays import Array, mean_of_known, root_mean_square, same_gaps
from trainers.diagnose import Diagnosis

_WORTHLESS_R2 = 0.05
_SHIFT_RATIO = 2.0  # of the test error to the validation error
# A lead within chance counts for nothing if the RMSE is also above this share of the baseline's.
_SLIGHT_GAIN = {"mean": 0.9, "majority": 0.9, "persistence": 0.9, "linear": 0.8}


def dependence_of(data: Dataset, rows: Array) -> Dependence:
    """How these rows of the dataset hang together. They are given in order."""
    if data.groups is not None and not data.schema.horizon:
        return Dependence(np.unique(data.groups[rows], return_inverse=True)[1])
    if data.split.in_order:
        moments = rows if data.time is None else data.time[rows]
        series = None if data.groups is None else data.groups[rows]
        return Dependence(np.unique(moments, return_inverse=True)[1], True, series)
    # Replicates share their error, unless the split took the table for a few settings.
    keys = data.replicates
    apart = np.isin(keys[rows], np.delete(keys, rows), kind="table").mean() < 0.5
    return Dependence(np.unique(keys[rows] if apart else rows, return_inverse=True)[1])


def scored_groups(data: Dataset, misses: Misses) -> Iterator[tuple[Array, Array, Dependence]]:
    """Outputs that the same rows have: those rows, the outputs, and how the rows depend."""
    for rows, outputs in same_gaps(np.where(misses.targets.known(misses.actual), 0, np.nan)):
        if len(rows):
            yield rows, outputs, dependence_of(data, misses.rows[rows])


def verdicts(
    data: Dataset, misses: Misses, all_actual: Array, baselines: Mapping[str, Array]
) -> Iterator[Diagnosis]:
    """`baselines` are their predictions of the same rows.

    `misses` lacks any wild cell, which `all_actual` still has.
    """
    targets, actual = misses.targets, misses.actual
    ours, names = targets.reported_errors(actual, misses.predicted), np.array(targets.names)
    useless, no_better = np.zeros((2, len(names)), bool)
    lucky = {}
    for name, predicted in baselines.items():
        theirs, unclear = targets.reported_errors(actual, predicted), np.zeros(len(names), bool)
        for rows, outputs, dependence in scored_groups(data, misses):
            cells = np.ix_(rows, outputs := outputs[~np.isnan(theirs[rows[0], outputs])])
            if len(outputs):
                unclear[outputs] = ~clearly_smaller(ours[cells], theirs[cells], dependence)
        size, their_size = root_mean_square(ours), root_mean_square(theirs)
        close = unclear & (size > _SLIGHT_GAIN[name] * their_size)
        (no_better if name == "linear" else useless)[close] = True
        no_better |= (name == "mean") & (size**2 > (1 - _WORTHLESS_R2) * their_size**2)
        # A lead must show in the table too, which counts every cell.
        ours_all, theirs_all = (
            targets.reported_errors(all_actual, p) for p in (misses.predicted, predicted)
        )
        has_lead = root_mean_square(ours_all) < root_mean_square(theirs_all)
        lucky[name] = unclear & (size < their_size) & has_lead
    # In hindsight, since a baseline from the other folds leans away from the rows that score it.
    constant = np.broadcast_to(mean_of_known(actual), actual.shape)
    spread = root_mean_square(targets.reported_errors(actual, constant))
    unexplained = root_mean_square(ours) ** 2 > (1 - _WORTHLESS_R2) * spread**2
    useless |= unexplained & (no_better | targets.labels)
    if useless.any():
        rows_scored = targets.known(actual)[:, useless].any(axis=1).sum()
        noun = "test row" if len(data.split.test) else "row"
        named, scored = listing(names[useless].tolist(), 4), counted(rows_scored, noun)
        finding = f"Nothing useful was learnt about {named}, judging by {scored}."
        advice = "Do not act on those predictions. Add rows, or inputs that drive the outcome."
        yield Diagnosis("nothing learnt", finding, advice)
    told = useless
    for name in baselines:
        if (doubtful := lucky[name] & ~told).any():
            named = listing(names[doubtful].tolist(), 4)
            finding = f"On {named}, the lead over the {name} baseline is within chance."
            yield Diagnosis("no clear gain", finding, "More rows would settle it.")
            told = told | doubtful


def diagnose_shifts(test: Misses, validation: Misses) -> Iterator[Diagnosis]:
    """Name the outputs that the `test` rows, the newest, show to have changed."""
    errors, findings = test.targets.reported_errors(test.actual, test.predicted), []
    biases, sizes = mean_of_known(errors), root_mean_square(errors)
    ratios = test.sizes / np.maximum(validation.sizes, 1e-300)
    for index in np.flatnonzero((ratios > _SHIFT_RATIO) & ~test.targets.labels)[:3]:
        finding = (
            f"{test.targets.names[index]!r} has {ratios[index]:.1f} times its validation error"
        )
        if abs(biases[index]) > sizes[index] / 2:
            direction = "lower" if biases[index] > 0 else "higher"
            finding += f", and is {number(abs(biases[index]), 3)} {direction} than predicted"
        findings.append(finding)
    if findings:
        yield Diagnosis(
            "shift",
            f"The process shifted: in the test rows, the newest, {'; '.join(findings)}.",
            "Add an input that explains the change, or train on the rows since it.",
        )


def diagnose_excluded_cells(data: Dataset, fitted: Array, misses: Misses) -> Iterator[Diagnosis]:
    """Give each output's error both without and with the cells that were excluded from training.

    `fitted` has the model's predictions of every row, and `misses` those that were scored.
    """
    targets = data.schema.outputs
    if not data.bad_cells or data.schema.leads:
        return
    excluded_errors = targets.reported_errors(data.excluded, fitted)
    sizes = root_mean_square(targets.reported_errors(misses.actual, misses.predicted))
    counts = targets.known(data.y).sum(axis=0)
    for name, errors, size, count in zip(
        targets.names, excluded_errors.T, sizes, counts, strict=True
    ):
        if not (cells := [cell for cell in data.bad_cells if cell.target == name]):
            continue
        errors = errors[~np.isnan(errors)]
        with_cells = np.sqrt((count * size**2 + errors @ errors) / (count + len(errors)))
        named = ", ".join(f"{spell(cell.value)} in data row {cell.row}" for cell in cells[:3])
        more = f" and {len(cells) - 3} more" * (len(cells) > 3)
        yield Diagnosis(
            "excluded cells",
            f"{name!r} was trained without {named}{more}. Its RMSE is {number(size)}, or "
            f"about {number(with_cells)} if that is counted.",
            f"If that was measured, give --real={spell(cells[0].value)}.",
        )
