"""From pydantic's errors to sentences."""

import difflib
import textwrap
from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from orchestrator.config.uri import redact
from orchestrator.errors import InputError


def explain(
    error: ValidationError,
    model: type[BaseModel],
    prefix: str = "",
    elsewhere: Mapping[str, str] | None = None,
) -> str:
    """One line per bad key: the key, what is allowed, and what was given.

    `elsewhere` holds, by full name, keys of other groups that an unknown one may have meant.
    """
    rules: dict[str, list[str]] = {}
    given = {}
    for problem in error.errors():
        key = str(problem["loc"][0])
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            return str(cause)
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            return _unknown_key(key, model, prefix, elsewhere or {})
        rule = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        rules.setdefault(key, []).append(rule)
        given[key] = textwrap.shorten(redact(repr(problem["input"])), 100, placeholder="...")
    return "\n".join(
        f"{prefix}{key} {', or '.join(rules[key])}; got {given[key]}." for key in rules
    )


def _unknown_key(
    key: str, model: type[BaseModel], prefix: str, elsewhere: Mapping[str, str]
) -> str:
    known = {prefix + name: name for name in model.model_fields} | dict(elsewhere)
    close = difflib.get_close_matches(key.lower(), [name.lower() for name in known.values()], 1)
    guesses = [full for full, name in known.items() if name.lower() in close]
    hint = f" Did you mean {guesses[0]}?" if guesses else ""
    return f"Unknown key {prefix}{key}.{hint} Allowed: {', '.join(sorted(model.model_fields))}."
