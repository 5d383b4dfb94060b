"""Users' own code. Only what the user's own command or call names is ever imported."""

import annotationlib
import hashlib
import inspect
import itertools
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_NAME = re.compile(r"\w+(\.\w+)*(:\w+(\.\w+)*)?")


class Code(dict[str, Any]):
    """The objects behind the names that settings hold. `given_as` tells what each was given as."""

    def __init__(self) -> None:
        self.given_as: dict[str, str] = {}

    def add(self, key: str, given: Any, built_in: Collection[str], kind: str = "") -> str:
        """The name for a value of `key`: one of ours, `module`, `module:object` or an object."""
        if isinstance(given, str):
            if given in built_in:
                return given
            name, self[given] = given, _imported(key, given, built_in)
        else:
            name = self._name(given)
            self[name] = given
        self.given_as[name] = kind or key
        return name

    def _name(self, given: Any) -> str:
        """Brackets keep a stored config from importing a namesake in the object's place."""
        word = short_name(getattr(given, "__name__", type(given).__name__))
        names = (f"<{word}{number if number > 1 else ''}>" for number in itertools.count(1))
        return next(name for name in names if self.get(name, given) is given)

    def for_jobs(self) -> Code:
        """Without the sampler, on which no job's result depends."""
        code = Code()
        code.given_as = {name: kind for name, kind in self.given_as.items() if kind != "sampler"}
        code.update({name: self[name] for name in code.given_as})
        return code

    def digests(self) -> dict[str, str]:
        """By these a folder knows that the code behind its results has been edited since."""
        texts = {name: _text(item) for name, item in self.for_jobs().items()}
        return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}


def short_name(name: str) -> str:
    """The last word: "svr" for "my_package.models:svr"."""
    return str(re.findall(r"\w+", name)[-1])


def has_parameter(function: Callable[..., Any], name: str) -> bool:
    """Return whether `function` has the parameter `name`, without evaluating its annotations."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return name in signature.parameters


def stringify_undefined_annotations(function: Callable[..., Any]) -> None:
    """Replace the annotations of `function` by strings if they use an undefined name.

    cloudpickle and numba evaluate annotations, which fails for an import under TYPE_CHECKING.
    """
    try:
        annotationlib.get_annotations(function)
    except NameError:
        strings = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
        function.__annotations__ = strings


def is_own(module: Any) -> bool:
    """Whether a module is the user's own: neither installed nor swarmfit's."""
    return _is_own_file(getattr(module, "__dict__", {}))


def _is_own_file(names: Mapping[str, Any]) -> bool:
    file, package = names.get("__file__"), str(names.get("__name__")).partition(".")[0]
    installed = not isinstance(file, str) or file.startswith(_libraries())
    return not installed and package not in ("orchestrator", "trainers")


@cache
def _libraries() -> tuple[str, ...]:
    """The standard library, and each folder on the path that packages are installed into."""
    installed = (entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info")))
    return sysconfig.get_path("stdlib"), *installed


def failure(error: BaseException) -> str:
    """An error of users' code, with the place in it."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if _is_own_file(frame.f_globals):
            place = f" ({frame.f_code.co_filename}, line {line})"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}{place}"


def _imported(key: str, name: str, built_in: Collection[str]) -> Any:
    choices = f"{key} should be {', '.join(built_in)}, or your own code as module or module:name"
    if name.startswith("<"):
        raise ValueError(f"{key} {name} was an object in Python. Give that object again.")
    if not _NAME.fullmatch(name):
        raise ValueError(f"{choices}; got {name!r}.")
    sys.path.append(here := str(Path.cwd()))  # last, so that it can hide no library
    try:
        return pkgutil.resolve_name(name if ":" in name else f"{name}:")
    except Exception as error:
        raise ValueError(f"{choices}. Importing {name!r} gave {failure(error)}.") from error
    finally:
        del sys.path[-1 - sys.path[::-1].index(here)]


def _text(item: Any) -> str:
    """The source of the object's module, or failing that its own, and an instance's settings."""
    definition = item if hasattr(item, "__name__") else type(item)
    module: Any = inspect.getmodule(definition)
    state = "" if definition is item else repr(getattr(item, "__dict__", None) or item)
    parts = [re.sub(r" at 0x\w+", "", state)]
    in_script = module is None or module.__name__ == "__main__"  # whose budget may be edited
    if in_script or is_own(module):
        with suppress(OSError, TypeError):
            parts.append(inspect.getsource(inspect.unwrap(definition) if in_script else module))
    return "\n".join(parts)
