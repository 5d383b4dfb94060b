"""Find the columns that a user names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from orchestrator.errors import InputError

_POSITIONS = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))


def tidy_names(labels: Iterable[object]) -> list[str]:
    """Distinct names without stray spaces; an empty one becomes column_N."""
    names: dict[str, None] = {}
    for position, label in enumerate(labels, 1):
        name = " ".join(str(label).translate(_INVISIBLE).split()) or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def loosely(name: str) -> str:
    """What is left of a name once spaces, letter case and character width are forgiven."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def match(names: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Each wanted name that is among `names`, with its spelling there. An exact name wins."""
    exact, wanted = set(names), list(wanted)
    found = {name: name for name in wanted if name in exact}
    if len(found) == len(wanted):
        return found
    spellings: dict[str, list[str]] = {}
    for name in exact - found.keys():
        spellings.setdefault(loosely(name), []).append(name)
    for name in wanted:
        if name not in found and len(close := spellings.get(loosely(name), [])) == 1:
            found[name] = close[0]
    return found


def resolve(names: Iterable[str], wanted: Iterable[str], option: str) -> list[str]:
    """The columns meant by names, positions from 1, ranges and comma-separated lists of them."""
    names = list(names)
    found = [name for text in wanted for name in _resolve_list(names, text, option)]
    return list(dict.fromkeys(found))


def resolve_one(names: Iterable[str], wanted: str | None, option: str) -> str | None:
    if wanted is None:
        return None
    found = resolve(names, [wanted], option)
    if len(found) != 1:
        raise InputError(f"{option} takes one column, but {wanted!r} names {len(found)}.")
    return found[0]


def listing(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _resolve_list(names: list[str], text: str, option: str) -> list[str]:
    parts = re.split("[,，]", text)
    longest = 1 + max((name.count(",") + name.count("，") for name in names), default=0)
    found: list[str] = []
    while parts:
        # The longest run of parts that spells a name wins, since a name may hold commas.
        for count in range(min(longest, len(parts)), 0, -1):
            if hit := match(names, [",".join(parts[:count]).strip()]):
                found.extend(hit.values())
                break
        else:
            count = 1
            if parts[0].strip():
                found.extend(_by_position(names, parts[0].strip(), option))
        del parts[:count]
    return found


def _by_position(names: list[str], text: str, option: str) -> list[str]:
    if f"{text}_1" in names:  # a MATLAB matrix
        return [name for name in names if re.fullmatch(rf"{re.escape(text)}_\d+", name)]
    if not (positions := _POSITIONS.fullmatch(text)):
        spellings = {loosely(name): name for name in names}
        close = [spellings[key] for key in difflib.get_close_matches(loosely(text), spellings)]
        hint = f" Did you mean {listing(close)}?" if close else ""
        raise InputError(
            f"{option}: there is no column {text!r}.{hint} The columns are {listing(names)}."
        )
    first, last = int(positions[1]), int(positions[2] or positions[1])
    if not 1 <= first <= last <= len(names):
        raise InputError(
            f"{option}: {text!r} is neither a column's name nor within positions 1-{len(names)}. "
            f"The columns are {listing(names)}."
        )
    return names[first - 1 : last]
