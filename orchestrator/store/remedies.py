"""Remedies as whole commands, which can be pasted as they are."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from orchestrator.config.sweep import Config
from orchestrator.console.text import pasteable
from orchestrator.files.folder import CONFIG
from orchestrator.records.conclusions import Comparison, Summary
from orchestrator.records.facts import Facts
from trainers.diagnose import Diagnosis
from trainers.families.catalogue import settings_for
from trainers.ranges import Values

_CALLS = {"compare": "compare_recipes"}


def unused_folder(folder: Path, ending: str) -> Path:
    names = (f"{folder.name}-{ending}{n if n > 1 else ''}" for n in count(1))
    return next(path for name in names if not (path := folder.with_name(name)).exists())


def command_line(kind: str, config: Config, out: Path) -> str:
    """The command that runs `config` in another folder. It holds no credentials."""
    public = config.public()
    given = config.model_dump(exclude_defaults=True, include=config.model_fields_set)
    options = {key: public[key] for key in given if key not in ("table", "out")}
    if not config.table:
        return _python_call(kind, options, out)
    settings = [word for key, value in options.items() for word in _setting(key, value)]
    return pasteable("swarmfit", kind, *public["table"], *settings, "--out", str(out))


def repeat_command(
    kind: str, folder: Path, has_table: bool, change: Mapping[str, Any], ending: str
) -> str:
    """The command that runs a folder's stored config anew, with some settings changed."""
    stored, out = str(folder / CONFIG), unused_folder(folder, ending)
    if not has_table:
        return _python_call(kind, {"config": stored} | ({"space": change} if change else {}), out)
    settings = [word for key, value in change.items() for word in _setting(f"space.{key}", value)]
    return pasteable("swarmfit", kind, "--config", stored, *settings, "--out", str(out))


@dataclass(frozen=True)
class Remedied(Diagnosis):
    command: str = ""


def with_commands(
    conclusion: Summary | Comparison, facts: Facts, folder: Path
) -> Summary | Comparison:
    """End each diagnosis's remedy with its command. It is never stored, as the folder may move."""

    def remedied(item: Diagnosis, mark: Values) -> Diagnosis:
        if not item.change:
            return item
        has_table, ending = bool(facts.config["table"]), [*item.change][-1]
        command = repeat_command(facts.kind, folder, has_table, mark | item.change, ending)
        return Remedied(item.name, item.finding, f"{item.remedy}\n{command}", item.change, command)

    if isinstance(conclusion, Comparison):
        recipes = {
            label: replace(scores, diagnoses=[remedied(item, {}) for item in scores.diagnoses])
            for label, scores in conclusion.recipes.items()
        }
        return replace(conclusion, recipes=recipes)
    # Setting one value narrows a search to one region, which must be the winner's.
    searched = facts.kind == "sweep" and not (facts.config["recipe"] or facts.config["recipes"])
    mark = settings_for(**conclusion.best.settings).region.mark if searched else {}
    return replace(conclusion, diagnoses=[remedied(item, mark) for item in conclusion.diagnoses])


def _setting(key: str, value: Any) -> list[str]:
    plain = isinstance(value, str) and value.isalpha() and key.startswith("space.")
    return ["--set", f"{key}={value if plain else json.dumps(value, ensure_ascii=False)}"]


def _python_call(kind: str, options: Mapping[str, Any], out: Path) -> str:
    """For a table that was given in memory."""
    arguments = "".join(f"{key}={value!r}, " for key, value in options.items())
    return f"{_CALLS.get(kind, kind)}(table, {arguments}out={str(out)!r})"
