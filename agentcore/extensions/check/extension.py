"""Success only if the operator's command passes on the starting tree plus the patch."""

import os
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct, structs

from ...contracts.extension import Extension, RunTurn, Section
from ...contracts.run import Run
from ...errors import InvalidInput, TaskFailed
from ...events import Checked, CheckResult
from ...runtime.run import RunState, run_state
from ...typecheck import checked
from ...util.text import some_names
from ...util.threads import to_thread_shielded
from .commands import Command, how_it_ended, last_line
from .junit import Tests
from .mends import mends_of
from .missing_files import MissingFiles
from .setup import Setup
from .trial import Trial, run_trial

MAX_ROUNDS = 4  # of a check that changes files: one fixer may give another work
_CANNOT_RUN = (126, 127)  # the shell's statuses for a program that is not executable, or not there


class _Start(Struct, frozen=True):
    """What the check found before the model's first step. It is stored, for later attempts and a resume."""

    message: str = ""  # for the model
    tests: Tests = Tests()
    tolerated: list[str] = []  # the tests that failed while the check passed


class _Failure(Struct, frozen=True):
    summary: str
    trial: Trial


class Check(Extension):
    """Runs `command` when the model says that it is done. A failure's output goes back to the model.

    With `first`, it also runs before the model, which is not called if it passes. `report` is the JUnit XML
    that it writes: each test that ran before the model must still run. `variables` join its environment.
    """

    inherited = False
    needs_shell = True
    needs_start = True

    @checked
    def __init__(
        self,
        command: str,
        *,
        retries: int = 2,
        timeout: float | None = None,
        first: bool = False,
        report: str | os.PathLike[str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        if not command.strip():
            raise InvalidInput("The check is empty, so it could never fail.")
        self._command = Command(line=command, record=Checked, timeout=timeout, variables=variables or {})
        self._retries, self._first = max(0, retries), first
        self._report = None if report is None else os.path.normpath(report)
        if self._report and self._report.split("/")[0] in ("", ".", ".."):
            raise InvalidInput(
                f"The check's report '{report}' is no file in the workspace. Give its path from there."
            )

    def options(self) -> dict[str, Any]:
        given = {"check_first": self._first, "check_report": self._report}
        options = {"check": self._command.line, "check_retries": self._retries}
        return options | {name: value for name, value in given.items() if value}

    def sections(self, run: Run) -> list[Section]:
        text = f"When you finish, this must pass on a fresh checkout with your patch: {self._command.line}"
        return [Section("tools", f"{text}\nNo test may be removed or skipped." if self._report else text)]

    async def around_turn(self, run: Run, proceed: RunTurn) -> None:
        state = run_state(run)
        if self not in run.state:
            run.state[self] = _Start()
            if setup := _setup_of(state):
                await setup.install(run)
            if (self._first or self._report) and await self._passes_already(state):
                return
        for attempt in range(1, self._retries + 2):
            state.workspace.checked = state.shared.check = None
            await proceed()
            if (failure := await self._prove(state, attempt)) is None:
                return
            missing = await to_thread_shielded(partial(_missing_files, state, failure.trial))
            if attempt > self._retries:
                advice = missing.for_operator(has_setup=bool(_setup_of(state))) if missing else ""
                parts = (f"{failure.summary} {last_line(state, failure.trial.result)}".rstrip(), advice)
                raise TaskFailed("\n".join(filter(None, parts)), code="check_failed")
            hint = f"\n{missing.for_model()}" if missing else ""
            run.post(
                f"{failure.summary} Mend the cause. Its output:\n{failure.trial.result.output}{hint}", "check"
            )

    async def _passes_already(self, state: RunState) -> bool:
        """Run the check on the starting tree, unless this turn has. Returns whether the turn ends there."""
        changes, key = state.workspace.changes, f"check: {self._command.line} {self._report}"
        if stored := changes.recall(key):
            start = msgspec.convert(stored, _Start)
        else:
            trial = await self._try(state, 0)
            start = state.context.state[self] = self._read_start(state, trial)
            if self._first:
                if (failure := await self._prove(state, 0, trial)) is None:
                    state.warn(
                        "passed_already", "The check passes with no help, so the model was not called."
                    )
                    return True
                output = failure.trial.result.output
                start = structs.replace(start, message=f"{failure.summary} Its output:\n{output}")
            await to_thread_shielded(lambda: changes.remember(key, msgspec.to_builtins(start)))
        state.context.state[self] = start
        if start.message and state.prompt:  # a resumed turn has been told
            state.post(start.message, "check")
        return False

    def _read_start(self, state: RunState, trial: Trial) -> _Start:
        """Return the tests of the starting tree. Raises `InvalidInput` if no patch could ever pass."""
        status, said = trial.result.status, last_line(state, trial.result)
        if trial.command is not self._command:
            problem = f"{_summary(trial)} It runs a second time for the check, with no credential. {said}"
            raise InvalidInput(problem.rstrip(), code="setup_failed")
        if self._first and status in _CANNOT_RUN:
            problem = f"The check `{self._command.line}` cannot run (exit status {status}). {said}"
            raise InvalidInput(problem.rstrip(), code="check_cannot_run")
        if trial.report_problem and status == 0:
            problem = f"The check `{self._command.line}` passes. {trial.report_problem}"
            raise InvalidInput(f"{problem} Give --check-report the file that it writes.", code="no_report")
        if trial.report_problem:
            problem = f"{_summary(trial)} {trial.report_problem}"
            state.warn("no_baseline", f"{problem} So a test that the patch removes will not be noticed.")
        tests = trial.tests or Tests()
        return _Start(tests=tests, tolerated=[*tests.failed, *tests.unloaded] if status == 0 else [])

    async def _prove(self, state: RunState, attempt: int, trial: Trial | None = None) -> _Failure | None:
        """Check the patch, take what the check mends into it, and check again until it stays as it is."""
        workspace, started = state.workspace, time.monotonic()
        for round_ in range(1, MAX_ROUNDS + 1):
            trial = trial if trial and round_ == 1 else await self._try(state, attempt)
            self._record(state, trial, started, passed=False)
            mends = mends_of(state, trial, is_first=round_ == 1)
            if not mends or round_ == MAX_ROUNDS:
                break
            await to_thread_shielded(partial(workspace.take_mends, trial.delivery, mends))
        assert trial
        summary = self._shortcoming(state, trial, list(mends))
        self._record(state, trial, started, passed=summary is None)
        workspace.checked, changes = trial.delivery, workspace.changes
        stale = [
            path
            for path in trial.changed_by_setup
            if changes.was_tracked(path) and not changes.was_disowned(path)
        ]
        if stale and not summary:
            advice = "To have such a change in the patch, make it in the check, or let the setup fail on it."
            state.warn(
                "setup_changes_dropped",
                f"The patch lacks what the setup changed in {some_names(stale)}. {advice}",
            )
        return _Failure(summary, trial) if summary else None

    async def _try(self, state: RunState, attempt: int) -> Trial:
        setup = _setup_of(state)
        return await run_trial(state, self._command, setup.command if setup else None, self._report, attempt)

    def _shortcoming(self, state: RunState, trial: Trial, unsettled: list[str]) -> str | None:
        if trial.result.status != 0:
            return _summary(trial)
        start: _Start = state.context.state[self]
        problem = trial.report_problem
        if trial.tests:
            problem = trial.tests.shortfall(start.tests, tolerated=start.tolerated)
        if unsettled:
            problem = f"It changes {some_names(unsettled)} each time, so no patch can hold its result."
        return (
            f"The check `{self._command.line}` exited with 0, but does not count. {problem}"
            if problem
            else None
        )

    def _record(self, state: RunState, trial: Trial, started: float, *, passed: bool) -> None:
        setup = _setup_of(state)
        state.shared.check = CheckResult(
            command=self._command.line,
            passed=passed,
            exit_status=trial.result.status,
            seconds=round(time.monotonic() - started, 3),
            base_commit=state.shared.origin.commit,
            setup=setup.command.line if setup else None,
            tests=len(trial.tests.passed) + len(trial.tests.failed) if trial.tests else None,
        )


def _setup_of(state: RunState) -> Setup | None:
    return next((each for each in state.settings.extensions if isinstance(each, Setup)), None)


def _summary(trial: Trial) -> str:
    what = "check" if trial.command.record is Checked else "setup"
    return f"The {what} `{trial.command.line}` {how_it_ended(trial.result)}."


def _missing_files(state: RunState, trial: Trial) -> MissingFiles | None:
    changes = state.workspace.changes
    paths = changes.undelivered(changes.scan(), trial.delivery.changed)
    written = {os.path.relpath(path, changes.workspace) for path in changes.written}
    return MissingFiles.of(paths, written, trial.result.output) if paths else None
