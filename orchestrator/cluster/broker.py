"""The driver's child process: it starts the workers, on Ray or not, and relays jobs to them.

Ray changes logging, signal handlers and the environment of the process that uses it, and cannot
be interrupted while it starts. In a process of its own none of that reaches the user's program.
"""

import asyncio
import os
import sys
import traceback
from pathlib import Path

from orchestrator.children import Channel, adopt_descendants, end_with_descendants, to_parent
from orchestrator.cluster.actor import last_line
from orchestrator.cluster.fleet import Fleet
from orchestrator.cluster.link import Link
from orchestrator.cluster.messages import Notice, Setup
from orchestrator.cluster.processes import Processes
from orchestrator.cluster.site import Site
from orchestrator.errors import SwarmfitError


def _ray(setup: Setup, scratch: Path) -> Site:
    from orchestrator.cluster.start import start_ray

    start_ray(setup, scratch)
    from orchestrator.cluster.ray_site import RaySite  # imports Ray, which start_ray must do first

    return RaySite(setup)


def _start_site(link: Link, scratch: Path) -> Site:
    if link.setup.backend == "ray":
        try:
            return _ray(link.setup, scratch)
        except Exception as error:
            if link.setup.requires_ray:
                raise
            link.send(Notice(f"Ray did not start ({last_line(error)}). Using local processes."))
            link.setup = link.setup._replace(backend="processes")
    return Processes(link.setup, scratch)


async def _serve(channel: Channel, scratch: Path) -> None:
    link = Link(channel, lambda: end_with_descendants(scratch))
    try:
        await Fleet(link, _start_site(link, scratch)).run()
    except* SwarmfitError as errors:
        link.fail(errors.exceptions[0])  # type: ignore[arg-type]


def main(scratch: Path) -> None:
    try:
        adopt_descendants()
        if token := os.environ.get("RAY_AUTH_TOKEN_PATH"):
            os.environ["RAY_AUTH_TOKEN_PATH"] = str(Path(token).absolute())
        os.chdir(scratch)  # Ray puts the working folder on its workers' import path
        asyncio.run(_serve(to_parent(), scratch))
    except BaseException:
        traceback.print_exc()
    finally:
        end_with_descendants(scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
