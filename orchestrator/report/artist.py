"""Draws a paper's figures in a child process, while the driver draws the report's."""

import gc
import os
import subprocess
from collections.abc import Callable
from typing import Self

from orchestrator.children import ONE_THREAD, Child, to_parent
from orchestrator.report.figures import Drawn, Figures, figure_files


class Artist:
    """Unless it has been started, or if it fails, the figures are drawn in this process."""

    _child: Child | None = None

    def start(self) -> None:
        self._child = Child(
            "orchestrator.report.artist", env=os.environ | ONE_THREAD, stderr=subprocess.DEVNULL
        )

    def order(self, figures: Figures) -> Callable[[], Drawn]:
        """Gives the call that waits for them."""
        if child := self._child:
            child.send(figures)
        return lambda: (child and child.receive()) or figure_files(figures)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.end()


def main() -> None:
    gc.disable()  # it ends before garbage matters
    channel = to_parent()
    import orchestrator.report.drawing  # noqa: F401  # while the finals run

    if figures := channel.receive():
        channel.send(figure_files(figures))


if __name__ == "__main__":
    main()
