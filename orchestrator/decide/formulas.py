"""Users' formulas and conditions. They are parsed into arithmetic on columns, and never run."""

import ast
import difflib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, product
from typing import Any

import numpy as np

from orchestrator.data.read.columns import listing, loosely, match
from orchestrator.errors import InputError
from trainers.arrays import Array

Columns = Mapping[str, Array]
Formula = Callable[[Columns], Array]

MAX_LENGTH = 2000
_MAX_DEPTH, _MAX_CHOICES = 250, 256

_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10}
_EXTREMES = {"min": np.minimum, "max": np.maximum}
_RELATIONS = {ast.LtE: "<=", ast.Lt: "<", ast.GtE: "<=", ast.Gt: "<", ast.Eq: "==", ast.NotEq: "!="}
_SPELLINGS = {"=": "==", "^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "×": "*", "−": "-"}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SIGNS = r"\*\*|[<>=!]=|[-+*/^(),<>=≤≥≠×−]"
_ALLOWED = "Use names, numbers, + - * / ^, and abs, sqrt, exp, log, log10, min and max."


@dataclass(frozen=True)
class Comparison:
    """It holds where `excess` stands in that `relation` to 0: <=, <, == or !=."""

    excess: Formula
    relation: str


@dataclass(frozen=True)
class Condition:
    """It holds if all the comparisons of any one of its `choices` do."""

    text: str
    names: list[str]
    choices: list[list[Comparison]]


@dataclass(frozen=True)
class Vocabulary:
    """The columns that a formula may name. One that has `levels` also has NAME=LEVEL for each."""

    names: Sequence[str]
    levels: Mapping[str, Sequence[str]]

    def formula(self, text: str, option: str) -> tuple[Formula, list[str]]:
        """Also the columns that it names."""
        parser = _Parser(self, text, option)
        return parser.arithmetic(parser.tree()), parser.names

    def conditions(self, text: str, option: str) -> list[Condition]:
        """One for each part that `and` joins."""
        whole = _Parser(self, text, option)
        tree, found = whole.tree(), []
        for part in _joined(tree, ast.And):
            whole.names = []
            choices = whole.list_choices(part)
            found.append(Condition(text.strip(), whole.names, choices))
        return found


def _joined(node: ast.expr, word: type) -> list[ast.expr]:
    return node.values if isinstance(node, ast.BoolOp) and isinstance(node.op, word) else [node]


class _Parser:
    """Each name is swapped for a placeholder, so Python's grammar sees none of the user's text."""

    def __init__(self, vocabulary: Vocabulary, text: str, option: str) -> None:
        self.vocabulary, self.text, self.option = vocabulary, text, option
        self.words: list[str] = []
        self.numbers: list[str] = []
        self.names: list[str] = []

    def refuse(self, why: str) -> InputError:
        return InputError(f"{self.option} {self.text[:200]!r}: {why}")

    def tree(self) -> ast.expr:
        if len(self.text) > MAX_LENGTH:
            raise self.refuse(f"the limit is {MAX_LENGTH:,} characters. Split it into several.")
        levels = (level for own in self.vocabulary.levels.values() for level in own)
        known = [name for name in (*self.vocabulary.names, *levels) if name in self.text]
        spelt = [re.escape(n) for n in known if not re.fullmatch(f"{_NUMBER}|{_SIGNS}", n)]
        tokens = re.finditer(
            r"""(?P<word>`[^`]*`|"[^"]*"|'[^']*'"""
            + "".join(rf"|{name}(?!\w)" for name in sorted(spelt, key=len, reverse=True))
            + r"|(?!(?:and|or)\b)[^\W\d]\w*)"
            + rf"|(?P<number>{_NUMBER})|(?:and|or)\b|{_SIGNS}|(?P<odd>\S)",
            self.text,
        )
        try:
            tree = ast.parse(" ".join(map(self._spelt, tokens)), mode="eval").body
        except SyntaxError, RecursionError, MemoryError:
            raise self.refuse(
                "this cannot be read. Check its names, signs and brackets. The names are "
                f"{listing(self.vocabulary.names)}."
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(_MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise self.refuse(f"the limit is {_MAX_DEPTH} terms. Split it into several.")
        return tree

    def _spelt(self, token: re.Match[str]) -> str:
        if token["odd"]:
            raise self.refuse(f"{token[0]!r} has no meaning here. {_ALLOWED}")
        if token["number"]:
            # Its text stays at hand, since the level 1.10 is not the level 1.1.
            self.numbers.append(token[0])
            return f"n{len(self.numbers) - 1}"
        if not token["word"]:
            return _SPELLINGS.get(token[0], token[0])
        quoted = token[0][0] in "`\"'" and token[0] not in self.vocabulary.names
        self.words.append(token[0][1:-1] if quoted else token[0])
        return f"w{len(self.words) - 1}"

    def _word(self, node: ast.expr) -> str:
        is_word = isinstance(node, ast.Name) and node.id.startswith("w")
        return self.words[int(ast.unparse(node)[1:])] if is_word else ""

    def _get_number(self, node: ast.expr) -> str:
        """Return the text of a number with its sign, or "" if `node` is none."""
        match node:
            case ast.Name(id=placeholder) if placeholder.startswith("n"):
                return self.numbers[int(placeholder[1:])]
            case ast.UnaryOp(ast.USub(), ast.Name() as operand) if text := self._get_number(
                operand
            ):
                return f"-{text}"
        return ""

    def _column(self, word: str) -> Formula:
        names, levels = self.vocabulary.names, self.vocabulary.levels
        if not (name := match(names, [word]).get(word)):
            close = difflib.get_close_matches(word, names)
            hint = f" Did you mean {listing(close)}?" if close else ""
            raise self.refuse(f"the model has no column {word!r}.{hint} It has {listing(names)}.")
        if name in levels and not all(re.fullmatch(f"-?{_NUMBER}", each) for each in levels[name]):
            raise self.refuse(
                f"{name!r} is no number. Name a level, as in {name}={levels[name][0]}."
            )
        if name in levels:  # numbered levels: an input's own, or the expected grade of a class
            grades = {f"{name}={level}": float(level) for level in levels[name]}
            self.names += [column for column in grades if column not in self.names]
            return lambda columns: reduce(np.add, (g * columns[c] for c, g in grades.items()))
        self.names += [name] * (name not in self.names)
        return lambda columns: columns[name]

    def arithmetic(self, node: ast.expr) -> Formula:
        def applied(function: Any, *operands: ast.expr) -> Formula:
            parts = [self.arithmetic(operand) for operand in operands]
            return lambda columns: function(*(part(columns) for part in parts))

        match node:
            case ast.Name() if text := self._get_number(node):
                return lambda _: np.array(min(float(text), 1e308))
            case ast.Name():
                return self._column(self._word(node))
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return applied(_ARITHMETIC[type(op)], operand)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return applied(_ARITHMETIC[type(op)], left, right)
            case ast.Call(name, [operand], []) if self._word(name) in _FUNCTIONS:
                return applied(_FUNCTIONS[self._word(name)], operand)
            case ast.Call(name, [_, _, *_] as operands, []) if self._word(name) in _EXTREMES:
                return applied(lambda *each: reduce(_EXTREMES[self._word(name)], each), *operands)
            case ast.Compare(left, [ast.Eq()], [right]) if level := self._level(left, right):
                return level
        raise self.refuse(f"a part of this is no arithmetic. {_ALLOWED}")

    def _level(self, left: ast.expr, right: ast.expr) -> Formula | None:
        """1 where a category has the level, or a class's probability."""
        levels, word = self.vocabulary.levels, self._word(left)
        if not (name := match(levels, [word]).get(word)):
            return None
        if not (given := self._word(right) or self._get_number(right)):
            raise self.refuse(f"compare {name!r} with one of its levels: {listing(levels[name])}.")
        if given not in levels[name] and self._get_number(right):
            given = repr(float(given)).removesuffix(".0")
        fits = [level for level in levels[name] if loosely(level) == loosely(given)]
        if not fits:
            raise self.refuse(f"{name!r} has no level {given!r}. It has {listing(levels[name])}.")
        column = f"{name}={given if given in fits else fits[0]}"
        self.names += [column] * (column not in self.names)
        return lambda columns: columns[column]

    def list_choices(self, node: ast.expr) -> list[list[Comparison]]:
        """Return `node` as alternatives, each of which is comparisons that must all hold."""
        if not isinstance(node, ast.BoolOp):
            return [self.comparisons(node)]
        parts = [self.list_choices(value) for value in node.values]
        is_or = isinstance(node.op, ast.Or)
        if (sum if is_or else math.prod)(map(len, parts)) > _MAX_CHOICES:
            raise self.refuse(f"the limit is {_MAX_CHOICES} alternatives. Use fewer of `or`.")
        if is_or:
            return [choice for part in parts for choice in part]
        return [[*chain(*choices)] for choices in product(*parts)]

    def comparisons(self, node: ast.expr) -> list[Comparison]:
        if not isinstance(node, ast.Compare):
            raise self.refuse("this is no condition. Compare two sides, as in a + b <= 10.")
        sides = [node.left, *node.comparators]
        chances = len(sides) > 2 and isinstance(node.ops[0], ast.Eq)  # grade=good >= 0.9
        if chances and self._level(*sides[:2]):
            sides[:2], node.ops[:1] = [ast.Compare(sides[0], node.ops[:1], sides[1:2])], []
        return [*map(self._comparison, sides[:-1], node.ops, sides[1:], strict=True)]

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Comparison:
        if isinstance(op, ast.Eq | ast.NotEq) and (level := self._level(left, right)):
            side = 1 if isinstance(op, ast.Eq) else -1
            return Comparison(lambda columns: side * (0.5 - level(columns)), "<=")
        if isinstance(op, ast.Gt | ast.GtE):
            left, right = right, left
        return Comparison(self.arithmetic(ast.BinOp(left, ast.Sub(), right)), _RELATIONS[type(op)])
