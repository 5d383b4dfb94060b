"""The files of an output folder, and how they are replaced without ever being half written."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.errors import InputError, SwarmfitError

LEDGER = "ledger.sqlite"
MODEL = "model.npz"
OTHERS = "others.npz"
SEEN = "seen.npz"
SAMPLE = "rows.npz"
CONFIG = "config.yaml"
LEADERBOARD = "leaderboard.csv"
JOBS = "jobs.csv"
LOGS = "logs"
REPORT = "report.html"
PREDICTIONS = "predictions.csv"
METHODS = "methods.txt"
TABLES, FIGURES = "tables", "figures"
LOCK = ".lock"

_BAD_PATH = (errno.EACCES, errno.EEXIST, errno.EISDIR, errno.ENOENT, errno.ENOTDIR, errno.EROFS)


def is_readable_file(path: Path) -> bool:
    """Return whether `path` is a regular file.

    Raises:
        InputError: If `path` or its directory cannot be read. `Path.is_file` reports that as a
            missing file.
    """
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return False
        path.open("rb").close()
    except FileNotFoundError, NotADirectoryError:
        return False
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path, and the permissions of the "
            "file and its directory."
        ) from error
    return True


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write; it replaces `path` only once the block has succeeded."""
    draft = path.with_name(f".draft-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)  # left by a kill
        if path.exists():  # a private file stays private
            draft.touch(path.stat().st_mode & 0o777)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        failure = InputError if error.errno in _BAD_PATH else SwarmfitError
        raise failure(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged. "
            "Check free space and permissions, then run the same command again."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def unless_locked(say: Callable[[str], None]) -> Iterator[None]:
    """Around `replacing` a table: Windows will not replace one that a spreadsheet has open."""
    try:
        yield
    except InputError as error:
        if not isinstance(cause := error.__cause__, PermissionError) or not cause.filename2:
            raise
        say(f"{cause.filename2} is in use, so it is out of date. Close it, and run this again.")


def cache_folder() -> Path:
    # Unlike Path.expanduser, this does not fail for a user who has no home.
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(root, "swarmfit")


def in_use(folder: Path) -> bool:
    """Whether a live driver holds the folder's lock."""
    from filelock import FileLock, Timeout

    try:
        # The short wait outlasts another reader that is asking the same.
        with FileLock(folder / LOCK, timeout=0.1, poll_interval=0.02):
            return False
    except OSError as error:
        return isinstance(error, Timeout)  # else a read-only folder, in which nothing can run
