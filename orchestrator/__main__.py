"""`python -m orchestrator` is the `swarmfit` command."""

import sys

from orchestrator.cli import program

sys.exit(program())
