"""The facade: an agent's settings and conversation, and turns on them. It holds no logic of a turn."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any, Self

from .approval import Approver, Asker, Authorizer
from .budget import Limits
from .conversation import Conversation
from .errors import InvalidInput
from .events import Event
from .extension import Extension
from .extensions.retry import Retry
from .extensions.spending import Spending
from .messages import Effort, Message, UserMessage
from .policy.policy import Backend, Policy
from .policy.rules import Effect, Verdict
from .preview import Preview, ToolInfo, offered_tools, preview, rehearsal
from .pricing import Price, Pricing
from .prompt.system import SystemPrompt
from .provider import Provider
from .providers import open_provider
from .result import Result
from .settings import Settings
from .tooling import Tool
from .tools import Preset, core_tools
from .transcript.retention import Retention
from .transcript.writer import Writer
from .turn import Turn

Path = str | os.PathLike[str]
Prompt = str | UserMessage


class Agent:
    """One conversation, one turn at a time. The arguments are described in docs/library.md."""

    def __init__(
        self,
        model: str | Provider,
        *,
        policy: Policy | Path | None = None,
        workspace: Path = ".",
        base_url: str | None = None,
        api_key: str | None = None,
        preset: Preset = "coding",
        tools: Iterable[Tool[Any]] = (),
        extensions: Iterable[Extension] = (),
        present: Callable[[Tool[Any]], bool] | None = None,
        system_prompt: str | None = None,
        append_prompt: str = "",
        preferences: str = "",
        system_template: Callable[[Mapping[str, str]], str] | None = None,
        limits: Limits | None = None,
        effort: Effort | None = None,
        max_output_tokens: int | None = None,
        replay_reasoning: bool = True,
        retries: int = 4,
        sandbox: Backend | None = None,
        sandbox_fallback: Verdict | None = None,
        require_sandbox: bool = False,
        approver: Approver | None = None,
        asker: Asker | None = None,
        authorizer: Authorizer | None = None,
        patch: Path | None = None,
        isolate: bool = False,
        prices: Mapping[str, Price] | None = None,
        retention: Retention | None = None,
        fail_on_denial: bool = False,
        require_changes: bool = False,
        history: Iterable[Message] = (),
        transcript: Path | None = None,
        on_record: Callable[[bytes], None] | None = None,
        protect: Iterable[Path] = (),
        outputs: Iterable[Path] = (),
        host: Any = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        environ = dict(os.environ if environ is None else environ)
        if not os.path.isdir(workspace := os.fspath(workspace)):
            raise InvalidInput(f"The workspace {workspace} is not a folder.")
        if not isinstance(policy, Policy):
            policy = Policy.load(policy or "readonly", repository=workspace)
        if isinstance(model, str):
            model = open_provider(
                model, base_url=base_url, api_key=api_key, environ=environ, repository=workspace
            )
        self._settings = Settings(
            provider=model,
            policy=policy,
            workspace=os.path.realpath(workspace),
            environ=environ,
            tools=(*core_tools(preset), *tools),
            extensions=(Spending(), *extensions, Retry(retries)),
            prompt=SystemPrompt(
                identity=system_prompt,
                preferences=preferences,
                appended=append_prompt,
                layout=system_template,
            ),
            limits=limits or Limits(),
            effort=effort,
            max_output_tokens=max_output_tokens,
            replay_reasoning=replay_reasoning,
            sandbox=sandbox or policy.backend or "auto",
            sandbox_fallback=sandbox_fallback or policy.fallback or "deny",
            require_sandbox=require_sandbox,
            approver=approver,
            asker=asker,
            authorizer=authorizer,
            present=present,
            host=host,
            protect=tuple(map(os.path.abspath, protect)),
            outputs=tuple(map(os.path.abspath, outputs)),
            patch=os.path.abspath(patch) if patch else None,
            isolate=isolate,
            pricing=Pricing(prices or {}),
            retention=retention or Retention(),
            fail_on_denial=fail_on_denial,
            require_changes=require_changes,
        )
        self._conversation = Conversation(history)
        self._transcript = transcript and os.fspath(transcript)
        self._on_record = on_record
        self._listeners: list[Callable[[Event], object]] = []
        self._grants: set[Effect] = set()
        self._writer: Writer | None = None
        self._turn: Turn | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def history(self) -> tuple[Message, ...]:
        """The completed turns."""
        return self._conversation.history

    def submit(self, prompt: Prompt) -> Turn:
        """Start a turn, and return at once."""
        self._require_idle()
        self._turn = Turn(
            self._settings,
            self._conversation,
            _opening(prompt),
            open_writer=self._open_writer,
            listeners=self._listeners,
            grants=self._grants,
        )
        return self._turn

    async def run(self, prompt: Prompt) -> Result:
        """Waits for an earlier turn to end first."""
        await self._idle()
        return await self.submit(prompt)

    def run_sync(self, prompt: Prompt) -> Result:
        """`run`, for a program with no event loop."""

        async def run_and_disconnect() -> Result:
            try:
                return await self.run(prompt)
            finally:
                await self._disconnect()

        return asyncio.run(run_and_disconnect())

    async def stream(self, prompt: Prompt) -> AsyncIterator[Event]:
        """A turn's events, of which the last is `RunEnded`. Closing the stream early cancels the turn."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        await self._idle()
        turn = self.submit(prompt)
        unsubscribe = self.subscribe(events.put_nowait)
        ending = asyncio.ensure_future(turn)
        ending.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
        finally:
            unsubscribe()
            turn.cancel()
            await ending

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Hear every event of every turn, as it happens. Returns the function that unsubscribes."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    async def preview(self, prompt: Prompt) -> Preview:
        async with rehearsal(self._settings, self._conversation, _opening(prompt)) as run:
            return preview(run)

    async def tools(self) -> list[ToolInfo]:
        """The tools that a turn would offer."""
        async with rehearsal(self._settings, self._conversation, ()) as run:
            return offered_tools(run)

    async def aclose(self) -> None:
        """Cancels a running turn, and waits until it has ended."""
        if self._turn and not self._turn.done:
            self._turn.cancel()
            await self._turn
        await self._disconnect()
        if self._writer:
            self._writer.close()

    async def _disconnect(self) -> None:
        for extension in self._settings.extensions:
            await extension.aclose()
        await self._settings.provider.aclose()

    def _open_writer(self) -> Writer:
        if self._writer is None:
            self._writer = Writer.create(self._transcript) if self._transcript else Writer()
            self._writer.mirror = self._on_record
        return self._writer

    async def _idle(self) -> None:
        while self._turn and not self._turn.done:
            await self._turn.ended()

    def _require_idle(self) -> None:
        if self._turn and not self._turn.done:
            raise RuntimeError("A turn is running. Await it first, or use another agent.")


def _opening(prompt: Prompt) -> list[UserMessage]:
    message = UserMessage.of(prompt) if isinstance(prompt, str) else prompt
    if not message.text.strip():
        raise InvalidInput("The prompt is empty.")
    return [message]
