"""A run's commands: the sandbox that they run in, or what happens when there is none."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, structs

from ..contracts.sandbox import SandboxBackend
from ..contracts.tool_context import CommandResult
from ..errors import NoSandbox
from ..events import SandboxReport
from ..policy.engine import Engine
from ..policy.environment import command_environment
from ..policy.paths import Access
from ..policy.policy import Policy
from ..policy.rules import Verdict
from ..util.programs import is_within
from ..util.threads import to_thread_shielded
from ..workspace.work_tree import WorkTree
from ..workspace.workspace import Workspace
from .backend import Backend
from .bwrap import BWRAP
from .confinement import Confinement
from .diagnosis import Problem
from .landlock import LANDLOCK
from .link import Process
from .output import Output
from .planning import cautions
from .sandbox import UNCONFINED, Sandbox, Unavailable, candidates
from .supervisor import Supervisor

if TYPE_CHECKING:
    from .notes import Notes


class ShellSettings(Struct, frozen=True, kw_only=True):
    """The part of an agent's settings that its commands depend on."""

    policy: Policy
    backend: str | SandboxBackend
    fallback: Verdict  # what commands get where no sandbox works
    can_ask: bool
    keys: Collection[str]  # the models' keys, which no command may be given
    while_starting: Callable[[], None]  # other work, for the time that the sandbox takes to start


class Running(Protocol):
    """A command that has been started, here or on an executor."""

    output: Output
    status: int | None

    async def wait(self) -> int: ...
    def kill(self) -> None: ...


class Shell:
    """One agent's commands. A child's shell has a sandbox of its own, under its own policy."""

    def __init__(
        self, settings: ShellSettings, workspace: Workspace, supervisor: Supervisor, parent: "Shell | None"
    ) -> None:
        self._settings, self._workspace, self._supervisor = settings, workspace, supervisor
        self._top: Shell = parent._top if parent else self
        self.family: list[Shell] = parent.family if parent else []  # all the shells of the run
        self.folder = workspace.new_folder()
        self._confinement = Confinement(settings.policy, workspace, workspace.tree, self.folder, supervisor)
        self.report: SandboxReport | None = None  # None until the first sandbox has been tried
        self._backend: Backend | None = None
        self._elsewhere: list[Running] = []
        self._watched = self._has_run_commands = False
        self._without_layer: set[str] = set()  # the folders of which the operator has been told
        self._lock = asyncio.Lock()
        self.family.append(self)

    @property
    def engine(self) -> Engine:
        return self._confinement.engine

    @property
    def mounted_files(self) -> list[str]:
        plan = self._confinement.plan
        return plan.layout.having(Access.WRITE) if plan else []

    @property
    def is_busy(self) -> bool:
        """Whether a command still runs, or something that one left behind."""
        sandbox = self._confinement.sandbox
        return bool(sandbox and sandbox.link.piped) or any(each.status is None for each in self._elsewhere)

    @property
    def can_show_a_copy(self) -> bool:
        """Whether the backend can put a copy of the workspace at the workspace's own path."""
        return self._backend is BWRAP

    @property
    def has_live_commands(self) -> bool:
        """Like `is_busy`, but also for a process whose output goes elsewhere, as with `server > log &`."""
        sandbox = self._confinement.sandbox
        return self.is_busy or (sandbox is not None and sandbox.link.has_processes)

    def adopt(self, process: Running) -> Running:
        """Take charge of a command on an executor, so that it ends when those in the sandbox do."""
        self._elsewhere.append(process)
        return process

    async def ensure_started(self) -> str | None:
        """Start the sandbox if none has been tried yet. Returns why commands would not be confined."""
        if self.report is None:
            async with self._lock:
                if self.report is None:
                    await self._choose_backend()
        return self.report.problem if self.report else None

    async def require(self, *, may_ask: bool) -> None:
        """Raise `NoSandbox` if no command could run."""
        problem, fallback = await self.ensure_started(), self._settings.fallback
        if problem and not (fallback == "allow" or (fallback == "ask" and may_ask)):
            if self._settings.policy.choose_fallback("allow") != "allow":
                raise NoSandbox(f"{problem}\nA ceiling does not let commands run without one.")
            raise NoSandbox(f"{problem}\nOr pass --sandbox-fallback allow, if the job is confined otherwise.")

    async def start(self, command: str, cwd: str) -> Process:
        """Start a command that has been admitted."""
        await self.ensure_started()
        if self._confinement.sandbox is None or not self._watched:
            async with self._lock:
                if self._confinement.awaits_caches and self._top._has_run_commands:
                    await self._confinement.stop()  # another sandbox's commands have outdated the plan
                if self._confinement.sandbox is None:
                    _raise_if(await self._open(self._chosen()))
                _raise_if(await self._confinement.show_caches())
                await self._watch()
        self._workspace.changes.note_command(self)
        assert self._confinement.sandbox
        return self._confinement.sandbox.start(command, cwd)

    async def finish(
        self,
        process: Running,
        timeout: float | None,
        confinement: Confinement | None = None,
        net_option: str = "--allow net:",
    ) -> CommandResult:
        """Wait for a command, killing it after `timeout`. Its output ends with what stood in its way.

        An operator's command has a `confinement` of its own, and may have another option to open a host.
        """
        status = None
        try:
            async with asyncio.timeout(timeout):
                status = await process.wait()
        except TimeoutError:
            process.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 2)
        except asyncio.CancelledError:
            process.kill()
            raise
        result = CommandResult(status, process.output.text(self._supervisor.redact))
        if not isinstance(process, Process):
            return result
        notes = self._notes.on_refusals(confinement or self._confinement, process, result, net_option)
        if confinement is None:
            notes += self._notes.on_new_files(self._workspace.changes, self._top.engine, process)
        return CommandResult(status, result.output + "".join(f"\n[{note}]" for note in notes))

    @cached_property
    def _notes(self) -> "Notes":
        from .notes import Notes  # not needed before the first request

        return Notes(self._supervisor)

    @asynccontextmanager
    async def fresh_sandbox(
        self,
        policy: Policy,
        tree: WorkTree,
        folder: str,
        variables: Mapping[str, str],
        supervisor: Supervisor,
    ) -> AsyncIterator[Confinement]:
        """Give a sandbox of this shell's backend for an operator's command, with its home in `folder`."""
        confinement = Confinement(policy, self._workspace, tree, folder, supervisor)
        try:
            _raise_if(await confinement.open(self._chosen(), variables))
            assert confinement.sandbox
            self._warn_of_missing_layers(confinement)
            if tree is self._workspace.tree:
                await self._before_commands(confinement.sandbox)
            yield confinement
        finally:
            await confinement.close()

    def environment(self, policy: Policy) -> dict[str, str]:
        """Return the variables that commands get under this policy."""
        return command_environment(policy, self._workspace.environ, self._settings.keys)

    async def stop(self) -> None:
        """End every process. A later command starts the sandbox again, with the same home and $TMPDIR."""
        elsewhere, self._elsewhere = self._elsewhere, []
        for process in elsewhere:
            process.kill()
        await asyncio.gather(*(process.wait() for process in elsewhere), return_exceptions=True)
        await self._confinement.stop()

    async def close(self) -> None:
        await self.stop()
        for decision in await self._workspace.changes.release(self):
            unsure = structs.replace(decision, reason="It was changed, by this agent or by another that may.")
            self._supervisor.count_denial("bash", unsure)
            self._supervisor.warn("unattributed", unsure.explanation)
        await self._confinement.close()

    async def _choose_backend(self) -> None:
        """Start the first backend that is proved to confine, or else what the fallback allows."""
        is_child, problems = self._top is not self, []
        if is_child:
            await self._top.ensure_started()  # its tree's layers and git folder are shared by all
        choices = (
            [self._top._backend] if self._top._backend and self._top._backend is not UNCONFINED else None
        )
        for backend in choices or candidates(self._settings.backend):
            if (problem := await self._open(backend)) is None:
                self._backend = backend
                break
            problems.append(problem)
        unavailable = None
        if self._backend is None:
            unavailable = Unavailable(problems, landlock_works=await self._landlock_works()).message
            if self._settings.fallback != "deny":
                _raise_if(await self._open(UNCONFINED))
                self._backend = UNCONFINED
        elif problems:
            self._supervisor.warn(
                "other_sandbox", f"{self._backend.name} is used, and holds less. {problems[0]}"
            )
        sandbox, plan = self._confinement.sandbox, self._confinement.plan
        assert plan
        self.report = SandboxReport(
            sandbox.name if sandbox else None, sandbox.launch.not_held if sandbox else (), unavailable
        )
        for code, message in cautions(plan, self.report, self._workspace.tree.git, is_child=is_child):
            self._supervisor.warn(code, message)

    def _warn_of_missing_layers(self, confinement: Confinement) -> None:
        """Say once in a run which folders commands cannot write."""
        by_reason: dict[str, list[str]] = {}
        for folder, reason in confinement.layers_missing.items():
            if folder not in self._top._without_layer:
                self._top._without_layer.add(folder)
                by_reason.setdefault(reason, []).append(folder)
        for reason, folders in by_reason.items():
            message = f"These stay read-only, since they can get no layer ({reason}): {', '.join(folders)}."
            self._supervisor.warn("no_layer", message)

    async def _landlock_works(self) -> bool:
        if self._settings.backend == LANDLOCK.name or await self._open(LANDLOCK):
            return False
        await self._confinement.stop()
        return True

    def _chosen(self) -> Backend:
        if self._backend is None:
            raise NoSandbox(self.report.problem or "" if self.report else "No sandbox has been started.")
        return self._backend

    async def _open(self, backend: Backend) -> Problem | None:
        engine, can_ask = self.engine, self._settings.can_ask
        has_commands = engine.could_allow("exec", with_approval=can_ask)  # otherwise only a check will run
        # What a person approves must really be written, and a child shares its parent's view of the tree.
        only_reads = not engine.could_allow("write", with_approval=can_ask) and self._top is self
        return await self._confinement.open(
            backend,
            self.environment(self._settings.policy),
            may_write=has_commands,
            caches_can_wait=self.report is None,
            meanwhile=partial(self._while_starting, has_commands),
            throwaway=has_commands and only_reads and backend is BWRAP,
        )

    def _while_starting(self, has_commands: bool) -> None:
        self._settings.while_starting()
        if has_commands:
            self.engine.prepare_for_commands()

    async def _before_commands(self, sandbox: Sandbox) -> None:
        self._top._has_run_commands = True
        sandbox.link.activity = self._workspace.changes.activity
        if git := self._workspace.tree.git:
            await to_thread_shielded(git.before_first_command)

    async def _watch(self) -> None:
        """Get ready to find what commands change against the policy."""
        sandbox, changes = self._confinement.sandbox, self._workspace.changes
        assert sandbox
        self._warn_of_missing_layers(self._confinement)
        await self._before_commands(sandbox)
        layout = sandbox.plan.layout
        writable = [path for path in layout.having(Access.WRITE) if sandbox.exposes(path)]
        if not self._watched and (writable or sandbox.name is None):
            unheld = [] if sandbox.launch.holds_mounts else layout.carved_out()
            if sandbox.name is None:
                unheld += [path for path in layout.having(Access.READ) if is_within(path, changes.workspace)]
            await changes.watch(self._top.engine, writable, sandbox.exposes, unheld)
            if self.engine.policy is not self._top.engine.policy:
                await changes.watch_narrower(self, self.engine, sandbox.exposes, unheld, self._is_alone)
        self._watched = True

    def _is_alone(self) -> bool:
        return not any(shell.is_busy for shell in self.family if shell is not self)


def _raise_if(problem: Problem | None) -> None:
    if problem:
        raise Unavailable([problem])
