"""From a YAML file and overrides to a config."""

from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.config.commands import (
    Command,
    merge_recipe_keys,
    move_hidden_to_space,
    reject_unused_keys,
)
from orchestrator.config.messages import explain
from orchestrator.config.own_code import name_own_code
from orchestrator.config.sweep import Config
from orchestrator.config.uri import redact
from orchestrator.errors import InputError
from orchestrator.files.folder import is_readable_file
from trainers.settings import Settings

MAX_YAML_DEPTH = 20


def load_config(
    file: str | PathLike[str] | None = None, command: Command = "sweep", /, **overrides: Any
) -> Config:
    """Return the config in the YAML `file`, with `overrides` on top.

    Under `space`, overrides replace key by key.

    Raises:
        InputError: If a key is unknown, invalid, or not used by `command`.
    """
    values = _read_yaml(Path(file)) if file else {}
    # A file given to inspect is that of the run to preview, whichever command that has.
    has_recipe_list = command == "compare" or (command == "inspect" and "recipes" in values)
    for layer in (values, overrides):
        move_hidden_to_space(layer)
    if isinstance(values.get("space"), dict) and isinstance(overrides.get("space"), dict):
        overrides["space"] = values["space"] | overrides["space"]
    if not has_recipe_list and (overrides.get("recipe") or overrides.get("recipes")):
        values |= {"recipe": None, "recipes": []}
    values |= overrides
    if not has_recipe_list:
        merge_recipe_keys(values)
    try:
        code = name_own_code(values)
        config = Config.model_validate(values)
    except ValidationError as error:
        elsewhere = {f"space.{name}": name for name in Settings.model_fields}
        raise InputError(explain(error, Config, elsewhere=elsewhere)) from None
    except ValueError as error:
        raise InputError(str(error)) from error.__cause__
    reject_unused_keys(command, config, overrides if command == "inspect" else values)
    config._code = code
    return config


def parse_yaml(text: str | bytes, origin: str) -> Any:
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):  # unlike loading, this does not recurse
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise InputError(
                    f"{origin} nests more than {MAX_YAML_DEPTH} levels. Check its brackets."
                )
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(redact(f"{origin} is not valid YAML: {error}")) from None


def _read_yaml(path: Path) -> dict[str, Any]:
    if not is_readable_file(path):
        raise InputError(f"There is no config file {path}. Check the path.")
    values = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold keys and values, such as 'trials: 40'.")
    return values
