"""Progress on stderr: a live display on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from orchestrator.console.terminal import console, table
from orchestrator.console.text import printable

_PLAIN_EVERY = 5.0  # seconds between lines in a log
_BAR_WIDTH = 60


class LeaderboardRow(NamedTuple):
    trial: int
    score: float | None
    model: str
    seconds: float


class Progress:
    """Says nothing; the Python calls use it unless asked for progress."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def status(self, text: str, fraction: float | None = None) -> None:
        """Where things stand now, and the `fraction` of this step that is done, if known."""

    def set_leaderboard(self, rows: Sequence[LeaderboardRow]) -> None:
        """Show the leading trials above each later status."""

    def concluded(self, folder: Path) -> None:
        """The folder holds the answer. Its report and its tracking are still to come."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class StderrProgress(Progress):
    def __init__(self, answer: Callable[[Path], None] = lambda _: None) -> None:
        """`answer` prints a folder's conclusion."""
        self._answer = answer
        self._console = console(stderr=True)
        self._spinner = Spinner("dots", "Starting")
        self._leaderboard: list[RenderableType] = []
        self._live = None
        if self._console.is_terminal:
            self._live = Live(self._spinner, console=self._console, transient=True)
        self._printed = (time.monotonic() - _PLAIN_EVERY + 1, "")

    def say(self, text: str) -> None:
        self._console.print(printable(text, keep="\n"), soft_wrap=True)

    def status(self, text: str, fraction: float | None = None) -> None:
        when, last = self._printed
        if self._live:
            self._spinner.update(text=Text(printable(text)))
            bar: list[RenderableType] = []
            if fraction is not None:
                bar = [ProgressBar(1, fraction, _BAR_WIDTH), ""]
            self._live.update(Group(*self._leaderboard, *bar, self._spinner))
        elif text != last and time.monotonic() - when >= _PLAIN_EVERY:
            self._printed = (time.monotonic(), text)
            self.say(text)

    def set_leaderboard(self, rows: Sequence[LeaderboardRow]) -> None:
        if self._live and rows:
            self._leaderboard = ["", table(LeaderboardRow._fields, rows), ""]

    def concluded(self, folder: Path) -> None:
        self._leaderboard = []
        self.__exit__()  # the live display would take stdout over
        self._answer(folder)
        if self._live:  # a new one, since the old would erase as many lines as it had
            self._live = Live(self._spinner, console=self._console, transient=True)
        self.__enter__()

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
