"""Timing a whole command, and printing benchmark tables."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

SWARMFIT = [sys.executable, "-m", "orchestrator"]


@dataclass
class Measured:
    seconds: float
    answered: float  # the seconds until it first printed
    out: str
    own_mb: float  # the peak of the command's own process
    total_mb: float  # the peak of all its processes, with shared pages counted once


def run(*line, memory_every=None, **options):
    """Run a command to its end. Sampling memory costs time, so it is optional."""
    peaks, ended = [0.0, 0.0], threading.Event()
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = psutil.Popen(
            [*map(str, line)], stdout=subprocess.PIPE, stderr=errors, text=True, **options
        )
        if memory_every:
            threading.Thread(target=_watch, args=(process, peaks, memory_every, ended)).start()
        out = process.stdout.read(1)
        answered = time.perf_counter() - started
        out += process.stdout.read()
        process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{line} failed:\n{errors.read()[-3000:]}")
    return Measured(seconds, answered, out, *peaks)


def _watch(process, peaks, pause, ended):
    while not ended.wait(pause):
        with suppress(psutil.Error):
            peaks[0] = max(peaks[0], process.memory_info().rss / 1e6)
            family = [process, *process.children(recursive=True)]
            peaks[1] = max(peaks[1], sum(each.memory_full_info().pss for each in family) / 1e6)


def print_tables(*tables):
    """Print those named on the command line, or all. A table yields its headings, then its rows."""
    by_name = {table.__name__: table for table in tables}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"Unknown table {unknown.pop()}; choose from {', '.join(by_name)}.")
    for table in (by_name[name] for name in sys.argv[1:] or by_name):
        print(f"\n### {table.__doc__}\n")
        for index, cells in enumerate(table()):
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
            if not index:
                print("|" + "---|" * len(cells))
