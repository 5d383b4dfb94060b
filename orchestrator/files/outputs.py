"""Files that a user may have made or edited. Only swarmfit's own, unedited output is ever replaced.

Predictions can look just like a table of measurements, so a file's contents cannot tell whose it
is. A record therefore keeps the checksum of what was last written to each path: in the user's
cache folder for -o, and beside the files in a folder that may be moved.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import cache_folder, replacing, unless_locked

_RECORD = ".checksums"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then takes the place of `path` or of the file it links to."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():  # a pipe or a device holds nothing to lose
        yield path
        return
    target = path.resolve()
    record = cache_folder() / "written" / hashlib.sha256(os.fsencode(target)).hexdigest()[:32]
    earlier = [checksum(target)] if target.exists() and target.stat().st_size else []
    if earlier and earlier[0] not in _recorded(record) + _recorded(target.with_name(_RECORD)):
        cause = "swarmfit did not write it or it has been edited since"
        if not _can_record(record):
            cause = f"swarmfit cannot tell who wrote it, since {record.parent} is not writable"
        raise InputError(
            f"{path} exists, and {cause}. Name another file, or delete this one first."
        )
    with replacing(target) as draft:
        yield draft
        # Both are kept, since a kill may leave either. Without a cache, the next write is refused.
        with suppress(SwarmfitError), replacing(record) as checksums:
            checksums.write_text(" ".join([*earlier, checksum(draft)]))


def _can_record(record: Path) -> bool:
    try:
        with replacing(probe := record.with_suffix(".probe")) as draft:
            draft.write_text("probe")
    except SwarmfitError:
        return False
    probe.unlink(missing_ok=True)
    return True


def renew(
    folder: Path, files: Mapping[str, bytes | Callable[[Path], None]]
) -> tuple[list[Path], list[str]]:
    """Write files in the folder, from each one's name and its content or what writes that.

    Gives their paths, and notes on any that were left alone.
    """
    record, written, notes = folder / _RECORD, [], []
    known = _recorded(record)
    try:
        for name, content in files.items():
            if (path := folder / name).is_file() and checksum(path) not in known:
                notes.append(f"{path} is yours or edited, so it stays. Delete it to renew it.")
                continue
            with unless_locked(notes.append):
                _write(path, content, record)
                written.append(path)
    except (SwarmfitError, OSError) as error:  # a read-only or full disk must not lose the result
        notes.append(str(error))
    return written, notes


def _write(path: Path, content: bytes | Callable[[Path], None], record: Path) -> None:
    with replacing(path) as draft:
        if callable(content):
            content(draft)
        else:
            draft.write_bytes(content)
        with record.open("a") as checksums:  # first, since a kill may come between
            print(checksum(draft), file=checksums)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _recorded(record: Path) -> list[str]:
    try:
        return record.read_text(errors="replace").split()
    except OSError:
        return []
