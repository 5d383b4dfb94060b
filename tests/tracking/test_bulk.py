"""Runs that go straight into a SQLite store are those that MLflow's client would write."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from orchestrator.store.ledger import Ledger
from orchestrator.tracking.mirror import connect
from orchestrator.tracking.runs import create_run_source


def test_bulk_and_client_write_the_same_rows(new_sweep):
    sweep = new_sweep().add_trials(range(2)).add_trials([2], "failed").select()
    store = connect(sweep.uri, "swarmfit", sweep.folder)
    assert store.bulk
    with Ledger(sweep.folder) as ledger:
        source = create_run_source(ledger, {})
        groups = [*source.list_trial_runs(0).values()]
        groups.append(source.list_selection_runs(ledger.conclusion()))
        runs = [build() for builders in groups for build in builders.values()]
        runs.sort(key=lambda run: bool(run.files))  # those take the client's route, and come last
        [parent] = store.add([source.build_parent("running", None)], None)
    ours, theirs = (each.add(runs, parent.id) for each in (store, replace(store, bulk=None)))
    with closing(sqlite3.connect(store.bulk)) as db:

        def rows(run):
            found = []
            for table in ("runs", "tags", "params", "metrics", "latest_metrics"):
                own = db.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run.id])
                found.append(sorted(repr(row).replace(run.id, "ID") for row in own))
            return run._replace(id=""), found

        assert [*map(rows, ours)] == [*map(rows, theirs)]
        assert all(rows(ours[0])[1])


def test_tables_with_other_columns_are_left_to_the_client(new_sweep):
    sweep = new_sweep()
    with closing(sqlite3.connect(connect(sweep.uri, "swarmfit", sweep.folder).bulk)) as db:
        db.execute("ALTER TABLE metrics ADD COLUMN unit TEXT")
    assert connect(sweep.uri, "swarmfit", sweep.folder).bulk is None
