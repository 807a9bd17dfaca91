"""Running a task's hidden tests over a patch, in a fresh tree and sandbox, and judging the outcome."""

import asyncio
import os
from collections import Counter
from typing import Literal

from msgspec import Struct

from ..agent import Agent
from ..contracts.extension import Extension, RunTurn
from ..contracts.limits import Limits
from ..contracts.provider import ModelRequest, OnDelta, Provider, Reply, WireRequest
from ..contracts.run import Run
from ..errors import AgentError, InternalError, InvalidInput, NoSandbox
from ..events import Checked, SetupRan
from ..extensions.check.commands import Command, how_it_ended
from ..extensions.check.junit import Tests
from ..extensions.check.setup import Setup
from ..extensions.check.trial import Trial, run_trial
from ..policy.policy import Policy
from ..policy.rules import BackendName
from ..runtime.run import run_state
from ..util.text import count, one_line, some_names
from .swebench import short_names
from .task import Task
from .tree import PatchRefused, task_tree

Verdict = Literal["solved", "unsolved", "error", "ungraded"]

_CANNOT_RUN = (126, 127)
_OUTPUT_KEPT = 8000


class Grade(Struct, frozen=True):
    """What the hidden tests made of a patch. An `error` says nothing about the patch."""

    verdict: Verdict
    reason: str = ""
    output: str = ""  # the end of what the check or the setup printed


class TestRun(Struct, frozen=True):
    """One run of the setup and the hidden tests."""

    problem: str | None  # None if they passed
    could_run: bool = True  # False if the setup failed, or the check's program is missing
    output: str = ""
    tests: Tests | None = None


class Grader(Struct, frozen=True, kw_only=True):
    """Runs hidden tests. It is plain data, so it can go to a worker."""

    policy: Policy
    hidden: tuple[str, ...]  # the paths that hold answers
    timeout: float  # of the check
    sandbox: BackendName | None = None

    async def grade(self, task: Task, patch: bytes) -> Grade:
        if not task.check:
            return Grade("ungraded", "The task has no check.")
        try:
            tried = await self.run_tests(task, patch)
            # A patch that breaks the setup is wrong. A setup that fails without it too is not its fault.
            if not (tried.could_run or (patch and (await self.run_tests(task, b"")).could_run)):
                return Grade("error", tried.problem or "", tried.output)
        except PatchRefused as refusal:
            return Grade("unsolved", refusal.message)
        except AgentError as error:
            return Grade("error", error.message)
        return Grade("unsolved" if tried.problem else "solved", tried.problem or "", tried.output)

    async def run_tests(self, task: Task, patch: bytes) -> TestRun:
        """Run the check on the starting commit, the patch and the hidden tests. Raises `AgentError`."""
        async with (
            task_tree(task, self.hidden, patch) as tree,
            Agent(
                _NoModel(),
                policy=tree.confine(self.policy),
                workspace=tree.workspace,
                environ=tree.environ(),
                extensions=[runner := _RunTrial(task, tree.workspace, self.timeout)],
                limits=Limits(seconds=Limits().seconds + self.timeout),
                sandbox=self.sandbox,
                sandbox_fallback="deny",
            ) as agent,
        ):
            result = await agent.run("Run the hidden tests.")
        if runner.trial:
            return _judge(task, runner.trial)
        if result.status == "cancelled":
            raise asyncio.CancelledError
        assert result.error
        kind = NoSandbox if result.status == "no_sandbox" else InvalidInput
        raise kind(result.error.message, code=result.error.code)


def _judge(task: Task, trial: Trial) -> TestRun:
    result, is_setup = trial.result, trial.command.record is SetupRan
    output = result.output[-_OUTPUT_KEPT:]
    if is_setup or result.status in _CANNOT_RUN:
        said = one_line(output.rstrip().rpartition("\n")[2], 200)
        problem = f"The {'setup' if is_setup else 'check'} {how_it_ended(result)}. {said}"
        return TestRun(problem.rstrip(), could_run=False, output=output)
    required = Counter((*task.fail_to_pass, *task.pass_to_pass) if task.check_report else ())
    if trial.tests and (missing := _not_passed(required, trial.tests)):
        named = some_names([one_line(name) for name in missing], 5)
        return TestRun(f"{count(len(missing), 'test')} did not pass: {named}", True, output, trial.tests)
    if result.status != 0 and not (task.ignore_exit_status and required and result.status):
        return TestRun(f"The check {how_it_ended(result)}.", True, output, trial.tests)
    return TestRun(trial.report_problem, True, output, trial.tests)


def _not_passed(required: Counter[str], tests: Tests) -> list[str]:
    """Return the required tests that did not pass. A short name needs every test that it can mean."""
    passed = short_names(tests.passed) - short_names(tests.failed + tests.skipped) - {*tests.passed}
    return [name for name in required - Counter(tests.passed) if name not in passed]


class _RunTrial(Extension):
    """Takes the place of the turn, and runs the setup and the check as `--check` does."""

    needs_shell = True
    needs_start = True

    def __init__(self, task: Task, workspace: str, timeout: float) -> None:
        assert task.check
        paths = (os.path.relpath(f"/{path}", f"/{task.folder}") for path in task.test_files)
        # A runner fails on the name of a test that the commit deleted or renamed.
        files = " ".join(path for path in paths if os.path.lexists(f"{workspace}/{path}"))
        self._check = Command(
            line=task.check, record=Checked, timeout=timeout, variables={"TEST_FILES": files}
        )
        self._setup = Setup(task.setup, hosts=task.setup_net).command if task.setup else None
        self._report = task.check_report
        self.trial: Trial | None = None

    async def around_turn(self, run: Run, proceed: RunTurn) -> None:
        self.trial = await run_trial(run_state(run), self._check, self._setup, self._report, attempt=0)


class _NoModel(Provider):
    model = "none:tests"

    def encode(self, request: ModelRequest) -> WireRequest:
        raise InternalError("The hidden tests have no model to call.")

    async def send(self, request: ModelRequest, wire: WireRequest, on_delta: OnDelta) -> Reply:
        raise InternalError("The hidden tests have no model to call.")
