"""Each module here is the benchmark of its name. Its `run(bench)` takes a `Bench` and yields `Row`s."""

import pkgutil
from importlib import import_module


def names():
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name):
    return import_module(f"{__name__}.{name}")
