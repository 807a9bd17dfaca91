"""Many sandboxed jobs in one process, against a server that takes its time."""

import json
import math
import resource
from collections import Counter
from dataclasses import dataclass
from statistics import median

from tests.bench import BenchError
from tests.bench.bench import scratch_project
from tests.bench.contestants import TASK, agent
from tests.bench.process import run_to_end
from tests.bench.report import Row
from tests.bench.script import Script
from tests.support.project import BIN

AT_ONCE = 32
STEPS = 5  # model calls, as a result counts them: four commands, and the answer
REPLY_SECONDS = 0.2


@dataclass(frozen=True)
class Figures:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(bench):
    jobs = bench.size(1000, quick=8)
    bench.warm_up(agent())
    runs = [_measure(bench, jobs) for _ in range(bench.runs)]
    seconds = median(each.seconds for each in runs)
    ideal = math.ceil(jobs / AT_ONCE) * STEPS * REPLY_SECONDS
    yield Row(f"{jobs:,} jobs of {STEPS} steps, {AT_ONCE} at once", seconds, "s")
    yield Row(f"Against the ideal of {ideal:g} s", seconds / ideal, "×", "at most 1.5")
    yield Row("CPU time a job", median(each.cpu_seconds for each in runs) / jobs * 1000, "ms")
    yield Row("Peak memory of the process tree", median(each.peak_mib for each in runs), "MiB", "under 1 GB")


def _measure(bench, jobs):
    url = bench.server.serve(Script("chat", agent().shell_steps(STEPS - 1), delay=REPLY_SECONDS))
    with scratch_project() as project:
        command = [BIN / "agent", "batch", _write_jobs(project, jobs), "--out", project.root / "out"]
        command += ["--jobs", str(AT_ONCE), "-m", "chat:bench", "--base-url", f"{url}/v1"]
        command += ["-p", "coding", "--sandbox-fallback", "deny"]
        before = _cpu_seconds_of_children()
        try:
            process = run_to_end(command, cwd=project.workspace, env=project.env)
        finally:
            requests = bench.server.finish(url)
        cpu_seconds = _cpu_seconds_of_children() - before
    shown = Counter(request.steps_done for request in requests if request.has_evidence)
    if shown != dict.fromkeys(range(STEPS), jobs):
        raise BenchError(f"The batch showed {shown.total()} steps for {jobs} jobs of {STEPS}.")
    return Figures(process.seconds, cpu_seconds, process.peak_mib)


def _write_jobs(project, jobs):
    for number in range(jobs):
        project.write(f"{number}/README.md", "A workspace for benchmarks.\n")
    lines = (json.dumps({"id": number, "prompt": TASK, "workspace": str(number)}) for number in range(jobs))
    return project.write("jobs.jsonl", "\n".join(lines))


def _cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
