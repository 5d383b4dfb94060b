"""Ledgers of any size, made up around one real `fit`."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from orchestrator import fit
from orchestrator.records.jobs import Job, Outcome, Trial
from orchestrator.report.sweep import write_report
from orchestrator.store.ledger import Ledger
from trainers.families.catalogue import settings_for


def made_up_trial(number, rng, metrics):
    """Small decay is good, and c1 does nothing."""
    params = {"decay": 10 ** rng.uniform(-3, 1), "c1": rng.uniform(1, 2)}
    params["hidden"] = int(rng.integers(2, 40))
    state = "complete" if number == 0 else str(rng.choice(["complete", "stopped", "failed"]))
    trial = Trial(number, 0, settings_for(**params), {"params": params}, state="failed")
    if state == "failed":
        return trial
    score = 0.01 if number == 0 else 2 + np.log10(params["decay"]) / 2 + rng.normal(0, 0.05)
    return replace(trial, state=state, score=score, metrics=metrics, seconds=rng.uniform(1, 20))


@pytest.fixture
def report_of(tmp_path, monkeypatch):
    """A function from a table to its report, as if it had been swept for so many trials."""

    reported = []
    monkeypatch.setattr("orchestrator.commands.steps.write_report", reported.append)

    def build(frame, trials=1, space=None, **options):
        space = {"hidden": 4, "epochs": 20, "iterations": 8, "rows": 500} | (space or {})
        fit(frame, out=tmp_path, space=space, **options)
        rng = np.random.default_rng(0)
        with Ledger(tmp_path, write=True) as ledger:
            summary, first = ledger.conclusion(), ledger.outcomes(0)[0]
            with ledger.transaction():
                for number in range(trials if trials > 1 else 0):
                    trial = made_up_trial(number, rng, summary.validation)
                    ledger.put_trial(trial)
                    error = "it <b>diverged</b>" if trial.state == "failed" else None
                    job = Job("trial", number, 1, trial.settings, 0, 0)
                    started = first.started + number
                    ledger.add_outcome(Outcome(job, error=error, started=started, seconds=2))
            more = (replace(summary.finals[0], seed=n, score=n / 2) for n in (1, 2) if trials > 1)
            summary = replace(summary, trials=trials, jobs=trials, finals=[*summary.finals, *more])
            write_report(replace(reported[-1], ledger=ledger, summary=summary))
        return tmp_path / "report.html"

    return build


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("chromium is not installed")
    assert chromium, "chromium is not installed"
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Open a report, and fail if it loads anything, raises a dialog or logs an error."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert not trouble
