"""The entry point. It takes the signals before it loads anything else."""

import gc

from . import signals

_YOUNG_OBJECTS = 200_000  # between collections: more than start-up makes, none of which is garbage


def main() -> None:
    signals.take_over()
    gc.set_threshold(_YOUNG_OBJECTS)
    from .app import run_command

    run_command()
