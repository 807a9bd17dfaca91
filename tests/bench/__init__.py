"""Benchmarks: `python -m tests.bench [NAME...]`. They print figures, and never fail on one."""


class BenchError(Exception):
    """A run did not do its job, so its figures would mean nothing."""
