"""Whether costs stay flat, or linear, as histories, outputs, replies and trees grow."""

import json
import shutil
from functools import partial
from itertools import pairwise
from statistics import mean, median

from tests.bench import BenchError
from tests.bench.bench import scratch_project
from tests.bench.contestants import agent
from tests.bench.process import run_to_end
from tests.bench.report import Row
from tests.bench.script import Step
from tests.bench.trees import NEEDLE, make_tree
from tests.support.replies import call
from tests.support.server import APIS


def run(bench):
    for api in APIS:
        bench.warm_up(agent(api))
    for part in (_long_history, _large_output, _stable_prefix, _long_reply, _large_tree):
        yield from part(bench)


def _long_history(bench):
    early, late = bench.size((100, 2000), quick=(10, 30))
    ours = agent()
    [runs] = bench.interleave([partial(bench.measure, ours, ours.shell_steps(late))])

    def near(step, series):
        """One step alone is mostly noise, so this takes in those just before it."""
        return median(median(values[step - early // 2 : step]) for values in series)

    steps = [each.step_ms for each in runs]
    server = [[request.server_seconds * 1e6 for request in each.requests] for each in runs]
    for step in (early, late):
        yield Row(f"Step {step:,}", near(step, steps), "ms")
        yield Row(f"Step {step:,}: the server finding its reply", near(step, server), "µs")
    yield Row(
        f"Step {late:,} against step {early}", near(late, steps) / near(early, steps), "×", "at most 1.5"
    )


def _large_output(bench):
    megabytes = bench.size(2000, quick=20)
    ours = agent()
    flood = f"yes 'a line of a very long build log' | head -c {megabytes}MB"
    # The same programs run in both, so that only the handling of their output differs.
    steps = [ours.shell_step(1, first=command) for command in (f"{flood} >/dev/null", flood)]
    results = bench.interleave([partial(bench.measure, ours, [step]) for step in steps])
    quiet, loud = (median(each.process.peak_mib for each in runs) for runs in results)
    yield Row("Peak memory with no tool output", quiet, "MiB")
    yield Row(f"Peak memory with {megabytes:,} MB of tool output", loud, "MiB", "the same")
    yield Row(
        f"Time for {megabytes:,} MB of tool output", median(each.step_ms[0] for each in results[1]), "ms"
    )


def _stable_prefix(bench):
    for ours in map(agent, APIS):
        requests = bench.measure(ours, ours.shell_steps(bench.size(200, quick=5)), keep_bodies=True).requests
        bodies = (json.loads(request.body, object_hook=_without_cache_mark) for request in requests)
        share = mean(_extends(before, after) for before, after in pairwise(bodies))
        yield Row(f"Requests that extend the one before: {ours.name}", 100 * share, "%", "all")


def _without_cache_mark(fields):
    """The mark moves to the end of each request, and is no part of what is cached."""
    return {name: value for name, value in fields.items() if name != "cache_control"}


def _extends(before, after):
    history = "input" if "input" in before else "messages"
    cut_back = after | {history: after[history][: len(before[history])]}
    return json.dumps(cut_back) == json.dumps(before)  # as text, since the order of keys counts


def _long_reply(bench):
    short, long = bench.size((5_000, 50_000), quick=(50, 500))
    for ours in map(agent, APIS):
        steps = [ours.shell_step(1), ours.shell_step(2, deltas=short), ours.shell_step(3, deltas=long)]
        [runs] = bench.interleave([partial(bench.measure, ours, steps)])
        short_ms, long_ms = (median(each.step_ms[index] for each in runs) for index in (1, 2))
        yield Row(f"A reply of {long:,} deltas: {ours.name}", long_ms, "ms")
        yield Row(f"{long:,} deltas against {short:,}: {ours.name}", long_ms / short_ms, "×", "linear: 10")


def _large_tree(bench):
    files = bench.size(100_000, quick=200)
    ours = agent()
    with scratch_project() as project:
        found = make_tree(project, files, committed=True)
        # The shell step comes first to take the cost of starting the sandbox.
        steps = [ours.shell_step(1), Step(call("grep", pattern=NEEDLE), evidence=found)]
        results = bench.interleave(
            [lambda: bench.measure(ours, steps, project).step_ms[1], partial(_ripgrep_ms, project, found)]
        )
    grep, ripgrep = map(median, results)
    yield Row(f"`grep` on {files:,} files", grep, "ms")
    yield Row(f"ripgrep on {files:,} files", ripgrep, "ms")
    yield Row("`grep` against ripgrep", grep / ripgrep, "×", "at most 1.3")


def _ripgrep_ms(project, expected):
    if not (ripgrep := shutil.which("rg", path=project.env["PATH"])):
        raise BenchError("There is no ripgrep to compare with. `make programs` installs it.")
    search = run_to_end([ripgrep, "--line-number", NEEDLE, "."], cwd=project.workspace, env=project.env)
    if expected not in search.stdout:
        raise BenchError(f"ripgrep did not find {expected}.")
    return search.seconds * 1000
