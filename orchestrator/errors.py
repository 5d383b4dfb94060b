"""The errors that swarmfit reports to its user rather than as a traceback."""


class SwarmfitError(Exception):
    """A failure whose message names the cause and the remedy. Exit status 1."""


class InputError(SwarmfitError, ValueError):
    """A bad table, option, config or folder. Exit status 2."""
