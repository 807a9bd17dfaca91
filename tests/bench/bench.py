"""What a benchmark is handed: sizes, scratch projects, and runs that are checked before they count."""

import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import pairwise

from tests.bench import BenchError
from tests.bench.process import Finished, run_to_end
from tests.bench.script import ANSWER, Script
from tests.bench.server import Request, Server
from tests.support.project import Project


@dataclass(frozen=True)
class Measurement:
    process: Finished
    requests: list[Request]

    @property
    def start_seconds(self):
        return self.requests[0].arrived - self.process.started

    @property
    def step_ms(self):
        """For each step, from the request that it answers to the one that brings its result."""
        return [(after.arrived - before.arrived) * 1000 for before, after in pairwise(self.requests)]


@dataclass(frozen=True)
class Bench:
    server: Server
    runs: int
    quick: bool

    def size(self, full, *, quick):
        return quick if self.quick else full

    def interleave(self, trials):
        """Calls each function `runs` times, by turns so that drift hits all alike. Gives a list for each."""
        rounds = [[trial() for trial in trials] for _ in range(self.runs)]
        return [list(results) for results in zip(*rounds, strict=True)]

    def warm_up(self, contestant):
        """Fills the page cache, and the bytecode cache as an install would."""
        self.measure(contestant, contestant.shell_steps(1))

    def measure(self, contestant, steps, project=None, **script_options):
        """One conversation, by default in a new repository of one file and with a new home."""
        url = self.server.serve(Script(contestant.api, steps, **script_options))
        try:
            with nullcontext(project) if project else _small_repository() as project:
                process = _run(contestant.launch(url), project)
        finally:
            requests = self.server.finish(url)
            _refuse_missing_evidence(contestant, steps, requests)  # the cause, if the process failed too
        if [request.steps_done for request in requests] != list(range(len(steps) + 1)):
            raise BenchError(f"{contestant.name} sent {len(requests)} requests for {len(steps)} steps.")
        if ANSWER not in process.stdout:
            raise BenchError(f"{contestant.name} did not print the answer.")
        return Measurement(process, requests)


@contextmanager
def scratch_project():
    """An empty workspace and home, and an environment that holds nothing of this machine's."""
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        yield Project(root)


@contextmanager
def _small_repository():
    with scratch_project() as project:
        project.commit({"README.md": "A workspace for benchmarks.\n"})
        yield project


def _run(launch, project):
    for name, content in launch.home_files.items():
        project.write(project.home / name, content)
    return run_to_end(launch.argv, cwd=project.workspace, env=project.env | launch.env)


def _refuse_missing_evidence(contestant, steps, requests):
    for request in requests:
        if not request.has_evidence:
            step = steps[request.steps_done - 1]
            raise BenchError(f"{contestant.name} sent no {step.evidence!r} as the result of {step.call}.")
