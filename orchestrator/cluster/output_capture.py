"""Collect what a worker prints during one job, also from compiled code and subprocesses."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_BYTES = 64 * 1024  # the end of a longer output is kept
_DESCRIPTORS = (1, 2)


class OutputCapture:
    """It redirects the process's file descriptors, so only a worker may use it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._originals = {descriptor: os.dup(descriptor) for descriptor in _DESCRIPTORS}

    @contextmanager
    def redirect(self) -> Iterator[None]:
        """Send stdout and stderr to the capture, which is emptied first."""
        _flush_streams()
        self._file.seek(0)
        self._file.truncate()
        for descriptor in _DESCRIPTORS:
            os.dup2(self._file.fileno(), descriptor)
        try:
            yield
        finally:
            _flush_streams()
            for descriptor, original in self._originals.items():
                os.dup2(original, descriptor)

    def read_text(self) -> str:
        """Return what was printed during the latest `redirect`."""
        omitted = max(0, self._file.seek(0, os.SEEK_END) - _MAX_BYTES)
        self._file.seek(omitted)
        text = self._file.read().decode(errors="replace")
        return f"[{omitted:,} earlier bytes omitted]\n{text}" if omitted else text


def _flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
