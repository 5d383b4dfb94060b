"""Python processes of swarmfit's own, on any system, that do not outlive their parent.

A child talks to its parent through its stdin and stdout. The end of stdin tells it that the parent
has gone, however that happened.
"""

import ctypes
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_SET_CHILD_SUBREAPER = 36
_EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 9, 0x2000


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._sending = incoming, outgoing, threading.Lock()

    def send(self, message: object) -> None:
        """If the other side has gone, `receive` will say so."""
        with self._sending, suppress(OSError, ValueError):
            pickle.dump(message, self._outgoing, protocol=5)
            self._outgoing.flush()

    def receive(self) -> Any:
        """None once the other side has gone."""
        try:
            return pickle.load(self._incoming)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            return None


class Child(Channel):
    """Runs one of our modules, from the very files that this process uses.

    Ctrl-C does not reach it. A `leader` heads a group of its own, which takes in what it starts.
    """

    def __init__(
        self,
        module: str,
        *arguments: str,
        env: Mapping[str, str] = os.environ,
        leader: bool = True,
        **options: Any,
    ) -> None:
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._leader = leader
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            env={**env, "PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=leader,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            **options,
        )
        assert self.process.stdin and self.process.stdout
        super().__init__(self.process.stdout, self.process.stdin)

    def dismiss(self) -> None:
        """Tell it to end. Closing the pipe alone would not, if this process has forked since."""
        self.send(None)
        with suppress(OSError):
            self._outgoing.close()

    def end(self, patience: float = 0.0) -> None:
        """Give it that long to end by itself, then kill it and its group."""
        if self._incoming.closed:
            return
        if patience:
            self.dismiss()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(patience)
        if sys.platform != "win32" and self._leader:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.dismiss()
        self._incoming.close()


def to_parent() -> Channel:
    """In a child. Whatever else reads or prints there, or in its children, cannot disturb it."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return channel


def adopt_descendants() -> None:
    """In a leader, so that `end_with_descendants` also reaches those whose parents have died."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    elif sys.platform == "win32":  # which has no groups, but jobs that end with their last handle
        kernel, limits = ctypes.WinDLL("kernel32"), (ctypes.c_uint32 * 36)()
        kernel.CreateJobObjectW.restype, limits[4] = ctypes.c_void_p, _KILL_ON_JOB_CLOSE
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))


def end_with_descendants(scratch: Path) -> NoReturn:
    """In a leader: kill all that it started, delete their folder, and exit."""
    import psutil

    try:
        for _ in range(3):  # one may have been starting another
            for process in (family := psutil.Process().children(recursive=True)):
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(family, timeout=2)
        os.chdir(scratch.parent)
        shutil.rmtree(scratch, ignore_errors=True)
    finally:
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)
