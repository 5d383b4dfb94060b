"""The `swarmfit` command: arguments and printing only."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from orchestrator.errors import InputError, SwarmfitError


def program() -> int:
    """`main`, in a process that then ends."""
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # a pipe's is local
    gc.set_threshold(50_000)  # libraries load many objects and little garbage
    status = main()
    gc.freeze()  # else Python spends 0.3 s on collecting the libraries' objects
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 2 bad input or config, 1 anything else, 130 interrupted."""
    # A scheduler's SIGTERM gets the same orderly stop as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            return _run(argv)
    except KeyboardInterrupt:
        _complain("interrupted", "finished jobs are kept; the same command continues.")
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Keep Python's final flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except SwarmfitError as error:
        _complain("error", error)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        _complain("error", f"{error}. Check free space and permissions, then run it again.")
        return 1
    except MemoryError:
        _complain("error", "out of memory. Use fewer rows, columns or --workers.")
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(argv: Sequence[str] | None) -> int:
    from orchestrator.cli.arguments import build_parser

    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 0
    from orchestrator.cli import commands

    return getattr(commands, arguments.command)(arguments) or 0


def _complain(kind: str, message: object) -> None:
    from orchestrator.console.terminal import say

    say(f"swarmfit: {kind}: {message}")
