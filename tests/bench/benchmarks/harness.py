"""What the harness itself costs, beside a bare loop and the installed peers."""

from dataclasses import dataclass
from functools import partial
from statistics import mean, median

from tests.bench import peers
from tests.bench.contestants import BARE_LOOP, agent
from tests.bench.report import Row
from tests.support.server import APIS


@dataclass(frozen=True)
class Medians:
    name: str
    start_seconds: float
    step_ms: float
    peak_mib: float
    first_bytes: float


def run(bench):
    steps = bench.size(200, quick=10)
    contestants = [*map(agent, APIS), BARE_LOOP, *peers.installed()]
    for contestant in contestants:
        bench.warm_up(contestant)
    results = bench.interleave(
        [partial(bench.measure, each, each.shell_steps(steps)) for each in contestants]
    )
    everyone = list(map(_medians, contestants, results))
    ours, (bare, *others) = everyone[: len(APIS)], everyone[len(APIS) :]

    def rows(figure, value, unit, target="", among=everyone):
        for each in among:
            yield Row(f"{figure}: {each.name}", value(each), unit, target if each in ours else "")

    yield from rows("Start to first request", lambda each: each.start_seconds, "s")
    for codex in (each for each in others if each.name.startswith("Codex")):
        yield from rows(
            "Start against Codex's",
            lambda each, codex=codex: each.start_seconds / codex.start_seconds,
            "×",
            "at most 0.7",
            ours,
        )
    yield from rows(f"Time a step, {steps} shell steps", lambda each: each.step_ms, "ms")
    yield from rows(
        "A step against the bare loop",
        lambda each: each.step_ms / bare.step_ms,
        "×",
        "at most 2",
        ours + others,
    )
    yield from rows("Peak memory of the process tree", lambda each: each.peak_mib, "MiB")
    if others:
        leanest = min(each.peak_mib for each in others)
        yield from rows(
            "Memory against the leanest peer", lambda each: each.peak_mib / leanest, "×", "at most 0.33", ours
        )
    yield from rows("First request", lambda each: each.first_bytes, "bytes", "at most 6,500")


def _medians(contestant, measurements):
    return Medians(
        contestant.name,
        start_seconds=median(each.start_seconds for each in measurements),
        step_ms=median(mean(each.step_ms) for each in measurements),
        peak_mib=median(each.process.peak_mib for each in measurements),
        first_bytes=median(each.requests[0].size for each in measurements),
    )
