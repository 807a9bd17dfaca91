"""`agent init`."""


def init() -> None:
    """Write starter files."""
