"""One agent's turn: the state that `loop` and `dispatch` drive, and the view of it that extensions get."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from msgspec import structs

from ..contracts.provider import Provider
from ..contracts.run import Run
from ..contracts.tool import Tool
from ..contracts.url_scheme import Scheme
from ..errors import AgentError, TaskFailed
from ..events import Event, Notice, RunEnded
from ..messages import AssistantMessage, Message, Usage, UserMessage
from ..policy.engine import Engine
from ..policy.rules import Decision, Effect
from ..sandbox.shell import Shell
from ..transcript.conversation import Conversation
from ..typecheck import checked
from ..util.text import valid_unicode
from .permissions import PermissionChecker
from .requests import RequestBuilder
from .settings import Settings
from .shared_state import SharedState
from .tool_registry import ToolRegistry

if TYPE_CHECKING:
    from ..loading.python_types import PythonType


class RunState:
    """One agent's turn as the runtime sees it.

    Only the runtime and the built-in extensions that steer it use this. A host's extensions get `context`.
    """

    def __init__(
        self,
        settings: Settings,
        shared: SharedState,
        conversation: Conversation,
        *,
        grants: set[Effect] | None = None,
        id: str | None = None,
        parent: "RunState | None" = None,
        previewing: bool = False,
    ) -> None:
        self.settings, self.shared, self.conversation = settings, shared, conversation
        self.id = id  # None for the agent that the operator started
        self.parent = parent
        # This agent, its parent, and so on up to the one that the operator started.
        self.lineage: list[RunState] = [self, *(parent.lineage if parent else ())]
        self.usage = Usage()  # its children's included
        self.previewing = previewing
        self.fallbacks: list[Provider] = []  # the models that the turn may still go on with
        self.workspace = shared.workspace
        self.services: dict[str, Callable[[Any], Any]] = {}  # what extensions offer to a tool's context
        self.relay: Callable[[Event], bool] | None = None  # which of its events listeners hear
        self.woken = asyncio.Event()  # set by each `post`, for a teammate that waits for mail
        self.inbox: deque[UserMessage] = deque()
        self.prompt = ""
        self.resumed = False
        self.answer = ""  # the text of the model's last reply
        self.answer_from_tool: str | None = None  # stands in for the model's final answer after this step
        self.output: Any = None  # the answer as JSON data, under a schema
        self.output_type: PythonType | None = None  # what the host gets that data as
        self.external_delegations = 0
        self.interrupted_output: dict[str, str] = {}  # what each call's command printed before it was cut off
        self.ending: AgentError | None = None  # ends the turn once the current step is over
        self.stopping = False  # no further step is to be taken
        self.shell: Shell = Shell(
            settings.for_shell(shared.keys), self.workspace, self, parent.shell if parent else None
        )
        self.permissions = PermissionChecker(
            settings, self.shell, id, self.emit, shared.denials, set() if grants is None else grants
        )
        self.context: Run = _Context(self)
        self.requests = RequestBuilder(self)
        self._tools: list[Tool[Any]] = []
        self._tool_registry: ToolRegistry | None = None

    @property
    def engine(self) -> Engine:
        return self.shell.engine

    @property
    def name(self) -> str:
        return self.id or "main"

    @property
    def can_ask(self) -> bool:
        return self.settings.approver is not None

    @property
    def tool_registry(self) -> ToolRegistry:
        """The tools as the model was last told of them."""
        return self._tool_registry or self.refresh_tools()

    def emit(self, event: Event) -> None:
        """Record an event, tell listeners of it, and apply it to the conversation."""
        if self.id and not isinstance(event, RunEnded):
            event = structs.replace(event, agent=self.id)
        self.shared.log.emit(event, heard=self.relay is None or self.relay(event))
        self.conversation.apply(event)

    def charge(self, model: str, usage: Usage) -> None:
        """Add usage to the shared budget, to this agent and to its ancestors."""
        self.shared.budget.charge(model, usage)
        for spender in self.lineage:
            spender.usage += usage

    def switch_provider(self, provider: Provider) -> None:
        """Go on with another model. The next request has a new prefix, and the tools that suit that model."""
        self.settings, self._tool_registry = structs.replace(self.settings, provider=provider), None

    async def model_without_a_price(self) -> str | None:
        """Name a model that this turn may use, and under which a cost limit could not hold."""
        later = (settings.provider for settings in self.shared.attempt_settings[1:])
        for provider in (self.settings.provider, *self.fallbacks, *later):
            if not await self.settings.pricing.is_known(provider):
                return provider.model
        return None

    def warn(self, code: str, message: str) -> None:
        self.emit(Notice(code=code, message=message))

    def count_denial(self, tool: str, decision: Decision) -> None:
        self.permissions.count_denial(tool, decision)

    async def judge_connection(self, effect: Effect) -> tuple[Decision, bool]:
        return await self.permissions.judge_connection(effect)

    def open_with(self, messages: Sequence[UserMessage], *, resume: bool = False) -> None:
        """Put the messages that start or resume the turn into the inbox."""
        self.prompt = "\n".join(message.text for message in messages if not message.ephemeral)
        self.resumed = resume
        self.inbox.extend(messages)
        if resume and self.settings.isolate:
            lost = "This turn goes on in a new copy of the workspace, without its earlier changes."
            self.warn("resumed_afresh", lost)
            self.post(f"{lost} Make them again.", "resume")
        last = self.conversation.messages[-1] if resume and not messages else None
        if isinstance(last, AssistantMessage) and not last.calls:
            self.post(
                "The turn was interrupted, or its result was not accepted. Go on with the task.", "resume"
            )

    def post(self, message: str | UserMessage, source: str = "harness") -> None:
        """Queue a message for the model's next call. Whatever changes mid-run reaches it this way."""
        self.inbox.append(UserMessage.of(message, source) if isinstance(message, str) else message)
        self.woken.set()

    def redact(self, text: str) -> str:
        """Return the text fit to send and to store: valid Unicode, with no secret in it."""
        return self.shared.redact(valid_unicode(text))

    @asynccontextmanager
    async def extensions_alive(self) -> AsyncIterator[None]:
        """Enter each extension's `lifetime`, the first of them outermost."""
        async with AsyncExitStack() as stack:
            for extension in self.settings.extensions:
                await stack.enter_async_context(extension.lifetime(self.context))
            yield
        if self.ending and not self.context.previewing:  # an extension may fail the run as its lifetime ends
            raise self.ending

    def schemes(self) -> dict[str, Scheme]:
        return {
            scheme.name: scheme for each in self.settings.extensions for scheme in each.schemes(self.context)
        }

    def refresh_tools(self) -> ToolRegistry:
        """Ask the extensions for their tools, and rebuild the registry if those have changed."""
        settings = self.settings
        tools = [
            *settings.tools,
            *(tool for each in settings.extensions for tool in each.tools(self.context)),
        ]
        if self._tool_registry is None or tools != self._tools:
            self._tools = tools
            self._tool_registry = ToolRegistry(tools, self.engine, settings)
        return self._tool_registry


def run_state(run: Run) -> RunState:
    """Return the state behind an extension's view of a run."""
    assert isinstance(run, _Context)
    return run._run


@checked
class _Context(Run):
    def __init__(self, run: RunState) -> None:
        self._run = run
        self.agent_id, self.is_child, self.previewing = run.name, run.parent is not None, run.previewing
        self.workspace, self.state = run.workspace.path, {}

    @property
    def model(self) -> str:
        return self._run.settings.provider.model

    @property
    def prompt(self) -> str:
        return self._run.prompt

    @property
    def messages(self) -> Sequence[Message]:
        return tuple(self._run.conversation.messages)

    @property
    def answer(self) -> str:
        return self._run.answer

    @property
    def usage(self) -> Usage:
        return self._run.usage

    def post(self, message: str | UserMessage, source: str = "harness") -> None:
        self._run.post(message, source)

    def warn(self, code: str, message: str) -> None:
        self._run.warn(code, message)

    def fail(self, message: str, *, code: str = "failed") -> None:
        self._run.ending = TaskFailed(message, code=code)

    def judge(self, effect: Effect) -> Decision:
        return self._run.engine.judge(effect)

    def redact(self, text: str) -> str:
        return self._run.redact(text)
