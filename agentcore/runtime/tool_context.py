"""A tool call in progress: what it has been admitted for, and the context that its tool is given."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs

from ..contracts.tool_context import (
    DEFAULT_COMMAND_SECONDS,
    CommandResult,
    CompactionReport,
    Host,
    ToolContext,
)
from ..errors import Failure, InvalidInput, Status, ToolError
from ..events import DelegationEnded, DelegationStarted, ToolProgress
from ..messages import ToolCall, Usage
from ..policy.rules import Effect
from ..sandbox.shell import Running
from ..typecheck import checked
from ..workspace.files import Files
from .run import RunState

Path = str | os.PathLike[str]


class CallState:
    """The runtime's side of one call."""

    def __init__(self, run: RunState, call: ToolCall) -> None:
        self.run, self.call = run, call
        self.approved: set[Effect] = set()  # by a person, in place of `ask`
        self._admitted: set[Effect] = set()
        self.context: ToolContext = _Context(self)

    async def admit(self, effects: Sequence[Effect] | None) -> None:
        """Have effects judged and recorded. Raises a `ToolError` that the model can read."""
        run, changes = self.run, self.run.workspace.changes
        self.approved |= await run.permissions.admit(self.call, effects)
        self._admitted.update(effects or ())
        for effect in self.approved:
            parts = [effect]
            if effect.kind == "exec":
                parts = [run.permissions.exactly(part) for part, _ in run.engine.redirections(effect)]
            changes.approved.update(part.target for part in parts if part.kind == "write")
        if effects is None or any(effect.kind == "write" or effect.on for effect in effects):
            written = (run.permissions.exactly(effect) for effect in effects or () if effect.kind == "write")
            await changes.before_writing([effect.target for effect in written])

    async def require(self, effect: Effect) -> None:
        """Admit one more effect, unless this call has been admitted for it already."""
        if effect not in self._admitted:
            await self.admit([effect])

    async def require_tool(self, name: str) -> None:
        """Put the call under another tool's rules as well, since it does what that tool does."""
        use = Effect("tool", name)
        needs_judging = self.run.settings.authorizer or not self.run.engine.judge(use).allowed
        if name != self.call.name and needs_judging:
            await self.require(use)

    async def start_command(self, command: str, cwd: str | None, target: str | None) -> Running:
        """Start a command once it is admitted, in the sandbox or on the executor that `target` names."""
        await self.require(Effect("exec", command, cwd or "", target or ""))
        if target:
            return self.run.shell.adopt(self.service("executors")(target, command, cwd))
        return await self.run.shell.start(command, self.context.resolve_folder(cwd))

    def service(self, name: str) -> Any:
        if name not in self.run.services:
            raise ToolError(f"This agent has no {name}: the extension is not on.")
        return self.run.services[name](self)


def call_state(context: ToolContext) -> CallState:
    """Return the call behind a context, for built-in tools that need more than a host's are given."""
    assert isinstance(context, _Context)
    return context._state


@checked
class _Context(ToolContext):
    def __init__(self, state: CallState) -> None:
        run = self._run = state.run
        self._state, self._loop = state, asyncio.get_running_loop()
        self.agent_id, self.call_id, self.tool = run.name, state.call.id, state.call.name
        self.model, self.history_length = run.settings.provider.model, len(run.conversation.messages)
        self.workspace, self.environ = run.workspace.path, run.workspace.environ

    @property
    def files(self) -> Files:
        run = self._run
        return Files(
            run.engine, self._state.approved, run.shell.mounted_files, run.workspace.changes.note_written
        )

    async def require(self, effect: Effect) -> None:
        await self._state.require(effect)

    def resolve_folder(self, path: Path | None) -> str:
        folder = self.files.resolve(os.fspath(path)) if path else self.workspace
        if not os.path.isdir(self._run.engine.places.on_disk(folder)):
            raise ToolError(f"{path}: no such folder.")
        return folder

    async def read_text(self, path: Path) -> str:
        path = os.fspath(path)
        await self.require(Effect("read", path))
        return self.files.read(path).decode("utf-8-sig", errors="replace")

    async def write_text(self, path: Path, text: str) -> None:
        path = os.fspath(path)
        await self.require(Effect("write", path))
        self.files.write(path, text.encode())

    async def run_command(
        self,
        command: str,
        *,
        cwd: str | None = None,
        target: str | None = None,
        timeout: float | None = DEFAULT_COMMAND_SECONDS,
    ) -> CommandResult:
        process = await self._state.start_command(command, cwd, target)
        try:
            return await self._run.shell.finish(process, timeout)
        except asyncio.CancelledError:
            self._run.interrupted_output[self.call_id] = process.output.text(self._run.redact)
            raise

    def host(self, expected: type[Host]) -> Host:
        if not isinstance(host := self._run.settings.host, expected):
            raise TypeError(f"The agent's host is {type(host).__name__}, not {expected.__name__}.")
        return host

    def redact(self, text: str) -> str:
        return self._run.redact(text)

    def progress(self, text: str) -> None:
        event = ToolProgress(call_id=self.call_id, tool=self.tool, text=text)
        self._loop.call_soon_threadsafe(self._run.emit, event)

    def request_compaction(self) -> None:
        self._state.service("compaction").request()

    async def compact(self) -> CompactionReport:
        report: CompactionReport = await self._state.service("compaction").compact_now()
        return report

    async def record_delegation(
        self, task: str, *, model: str, text: str, usage: Usage, error: Failure | None = None
    ) -> DelegationEnded:
        run = self._run
        if min(usage.input_tokens, usage.output_tokens, usage.cost_usd or 0) < 0:
            raise InvalidInput("A delegation's usage cannot be negative.")
        run.external_delegations += 1
        child = ".".join(filter(None, (run.id, f"external-{run.external_delegations}")))
        with suppress(InvalidInput):  # a model that we cannot name costs what the tool says
            provider = run.settings.with_model(model).provider
            usage = structs.replace(usage, cost_usd=await run.settings.pricing.cost(provider, usage))
        run.charge(model, usage)
        run.emit(DelegationStarted(child=child, call_id=self.call_id, task=task, model=model))
        status: Status = "failed" if error else "completed"
        ended = DelegationEnded(
            child=child, call_id=self.call_id, status=status, text=text, usage=usage, error=error
        )
        run.emit(ended)
        if run.shared.budget.limits.cost_usd and usage.total_tokens and usage.cost_usd is None:
            problem = f"The price of {model} is not known, so the cost limit cannot hold."
            run.ending = InvalidInput(f"{problem} Give the usage a cost_usd.")
        return ended

    def finish(self, answer: str) -> None:
        if not answer.strip():
            raise InvalidInput("The answer to finish with is empty.")
        self._run.answer_from_tool = answer

    def fail(self, message: str, *, code: str = "failed") -> None:
        self._run.context.fail(message, code=code)

    def _service(self, name: str) -> Any:
        return self._state.service(name)
