"""Exports that are source code: a template each, and the quoting that keeps names as text."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.console.text import printable
from orchestrator.errors import InputError
from orchestrator.export.blueprint import Blueprint
from trainers.arrays import Array

MAX_WEIGHTS = 5_000_000  # about 100 MB of source

_PER_LINE = 4
_EXPORTED = "INPUTS, OUTPUTS, LEVEL, predict, interval, unlike, classify"
_MATLAB_KEYWORDS = (
    "break case catch classdef continue do else elseif end for function global if otherwise parfor "
    "persistent return spmd switch try until while"
)


def write_python(blueprint: Blueprint, path: Path) -> None:
    path.write_bytes(_render("python.jinja", blueprint, repr, _spelling("nan", "inf")))


def write_javascript(blueprint: Blueprint, path: Path) -> None:
    script = javascript(blueprint)
    if _is_es_module(path):
        name = _identifier(blueprint.name)
        script += f"export default globalThis.{name};\n".encode()
        script += f"export const {{{_EXPORTED}}} = globalThis.{name};\n".encode()
    path.write_bytes(script)


def _is_es_module(path: Path) -> bool:
    """Node.js decides by the suffix, and else by the nearest package.json."""
    if path.suffix in (".mjs", ".cjs"):
        return path.suffix == ".mjs"
    manifests = (parent / "package.json" for parent in path.resolve().parents)
    manifest = next(filter(Path.is_file, manifests), None)
    return bool(manifest and re.search(rb'"type"\s*:\s*"module"', manifest.read_bytes()))


def javascript(blueprint: Blueprint) -> bytes:
    """It is ASCII, and safe between a page's script tags."""
    return _render("javascript.jinja", blueprint, _script_text, _spelling("NaN", "Infinity"))


def write_c(blueprint: Blueprint, path: Path) -> None:
    """The include guard follows the contents, so that no other model can hide this one."""
    body = _render("c.jinja", blueprint, _c_text, _spelling("NAN", "INFINITY"))
    guard = f"SWARMFIT_{hashlib.sha256(body).hexdigest()[:16].upper()}_H"
    path.write_bytes(f"#ifndef {guard}\n#define {guard}\n\n".encode() + body + b"\n#endif\n")


def write_matlab(blueprint: Blueprint, path: Path) -> None:
    if not re.fullmatch(r"[A-Za-z]\w{0,62}", blueprint.name, re.ASCII):
        raise InputError(
            f"MATLAB cannot call a file named {blueprint.name!r}. Start with a letter and use "
            "only letters, digits and underscores, as in my_model.m."
        )
    spellings = _matlab_text, _spelling("NaN", "Inf")
    source = _render("matlab.jinja", replace(blueprint, name="swarmfit_model"), *spellings)
    code = re.sub(r"'[^'\n]*'|%.*", "", source.decode())
    assigned = re.findall(r"(?m)^\s*(\w+)[^=\n]* = ", code)
    called = {*re.findall(r"(?<![.\w])([A-Za-z]\w*)\(", code)} - {*assigned, "swarmfit_model"}
    if blueprint.name in {*_MATLAB_KEYWORDS.split(), *called, "NaN", "Inf"}:
        raise InputError(
            f"{blueprint.name!r} is a MATLAB keyword, or a function that the model calls. Name the "
            "file otherwise, as in my_model.m."
        )
    path.write_bytes(_render("matlab.jinja", blueprint, *spellings))


def _render(
    template: str, blueprint: Blueprint, text: Callable[[str], str], number: Callable[[float], str]
) -> bytes:
    blueprint.require("weights", blueprint.weights, MAX_WEIGHTS, "source code")
    environment = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": text, "number": number, "comment": _comment, "lines": _lines}
    name = _identifier(blueprint.name)
    return environment.get_template(template).render(model=blueprint, name=name).encode()


def _spelling(nan: str, infinity: str) -> Callable[[float], str]:
    return lambda value: nan if math.isnan(value) else repr(float(value)).replace("inf", infinity)


def _lines(values: Array, separator: str) -> Iterable[str]:
    """Finite numbers in row order, a few to a line, with every digit that matters."""
    numbers = [repr(value) for value in np.ravel(values).tolist()]
    for start in range(0, len(numbers), _PER_LINE):
        yield separator.join(numbers[start : start + _PER_LINE])


def _identifier(name: str) -> str:
    """The name as C allows it. A character beyond ASCII is spelt as its code point."""
    spelt = "".join(mark if mark.isascii() else f"u{ord(mark):04x}" for mark in name)
    spelt = re.sub(r"\W", "_", spelt)
    return spelt if name[:1].isalpha() and name.isascii() else f"model_{spelt}"


def _comment(text: str) -> str:
    """Readable, but with nothing that could end a comment or continue its line."""
    return re.sub(r"[*\\?]", " ", printable(text[:80])).strip()


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _c_text(text: str) -> str:
    # Octal escapes end after three digits, unlike hexadecimal ones; "?" could start a trigraph.
    marks = (
        chr(byte) if _is_plain(chr(byte)) and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(marks)}"'


def _script_text(text: str) -> str:
    return json.dumps(text).replace("<", "\\u003c")


def _matlab_text(text: str) -> str:
    if _is_plain(text):
        return "'" + text.replace("'", "''") + "'"
    # As bytes, since MATLAB before R2020a reads source in the computer's own encoding.
    return f"native2unicode(uint8({list(text.encode())}), 'UTF-8')"
