"""What a large workspace adds: building the sandbox, and finding the changes."""

from contextlib import ExitStack
from functools import partial
from statistics import median

from tests.bench.bench import scratch_project
from tests.bench.contestants import agent
from tests.bench.report import Row
from tests.bench.trees import make_tree


def run(bench):
    files = bench.size(100_000, quick=200)
    ours = agent()
    steps = [ours.shell_step(1, first="date +%N > changed"), *ours.shell_steps(bench.size(50, quick=5))[1:]]
    for committed in (True, False):
        with ExitStack() as stack:
            small, large = (stack.enter_context(scratch_project()) for _ in range(2))
            make_tree(small, 1, committed=committed)
            make_tree(large, files, committed=committed)
            bench.measure(ours, steps, large)  # fills the page cache
            results = bench.interleave([partial(bench.measure, ours, steps, each) for each in (small, large)])
        seconds = [median(each.process.seconds for each in runs) for runs in results]
        # The first step is part of the run's cost: it takes the snapshot.
        step_ms = [median(median(each.step_ms[1:]) for each in runs) for runs in results]
        tree = f"{files:,} files {'in git' if committed else 'not in git'}"
        yield Row(f"Added to a run by {tree}", seconds[1] - seconds[0], "s", "under 2")
        yield Row(f"A step with {tree}, against one file", step_ms[1] / step_ms[0], "×", "1")
