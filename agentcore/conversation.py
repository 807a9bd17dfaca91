"""What the model sees, as a function of the records. A live run and an opened session fold them alike."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, structs

from .events import CallFinished, Event, MessageAdded, PrefixChanged, RunEnded, RunStarted
from .messages import AssistantMessage, Message, Reasoning, ToolCall, ToolResult, UserMessage

INTERRUPTED = "Interrupted, outcome unknown: this call may have run in part, in full or not at all."


class _State(Struct):
    messages: list[Message]
    prefix: str | None = None  # the hash that the last `PrefixChanged` gave
    rewritten: bool = False  # the messages are no longer those that the model's reasoning was signed over

    def copy(self) -> "_State":
        return structs.replace(self, messages=list(self.messages))


class Conversation:
    def __init__(self, history: Iterable[Message] = ()) -> None:
        self._completed = _State(repair(history))
        self._turn: _State | None = None  # the running turn, or else the last one if it did not complete
        self.memo: dict[str, Any] = {}

    @property
    def messages(self) -> Sequence[Message]:
        return (self._turn or self._completed).messages

    @property
    def history(self) -> tuple[Message, ...]:
        """The completed turns: what a new turn starts from."""
        return tuple(self._completed.messages)

    @property
    def has_unfinished_turn(self) -> bool:
        return self._turn is not None and self._turn.messages != self._completed.messages

    def reason_to_restart(self, prefix: str) -> str | None:
        """Why a request with this prefix would not extend the one before."""
        state = self._turn or self._completed
        if state.prefix is None:
            return "start"
        return "settings" if state.prefix != prefix else "history" if state.rewritten else None

    def begin_turn(self, *, resume: bool) -> None:
        if resume and self._turn:
            self._turn.messages = repair(self._turn.messages)
        else:
            self._turn = self._completed.copy()

    def fork(self) -> "Conversation":
        twin = Conversation()
        twin._completed, twin._turn = self._completed, self._turn and self._turn.copy()
        return twin

    def apply(self, record: Event) -> None:
        if isinstance(record, RunStarted):
            self.begin_turn(resume=record.resumed)
        elif (turn := self._turn) is None:
            return
        elif isinstance(record, MessageAdded | CallFinished):
            turn.messages.append(record.message if isinstance(record, MessageAdded) else record.result)
            turn.rewritten |= record.altered
        elif isinstance(record, PrefixChanged):
            kept = turn.messages if record.history is None else record.history
            self._turn = _State(
                [without_reasoning(message) for message in kept], record.sha256, record.altered
            )
        elif isinstance(record, RunEnded):
            lasting = [m for m in turn.messages if not (isinstance(m, UserMessage) and m.ephemeral)]
            turn.rewritten |= len(lasting) < len(turn.messages)
            turn.messages = lasting
            if record.status == "completed":
                self._completed, self._turn = turn, None


def repair(history: Iterable[Message]) -> list[Message]:
    """A history that every provider accepts: each call is followed by exactly one result, in order.

    A call with no result is never run again: it may have had its effect. A result with no call is dropped.
    """
    repaired: list[Message] = []
    calls: list[ToolCall] = []
    results: dict[str, ToolResult] = {}
    said: list[UserMessage] = []

    def close_exchange() -> None:
        repaired.extend(
            results.get(c.id) or ToolResult(c.id, c.name, INTERRUPTED, is_error=True) for c in calls
        )
        repaired.extend(said)
        results.clear()
        said.clear()

    for message in history:
        if isinstance(message, ToolResult):
            results.setdefault(message.call_id, message)
        elif isinstance(message, UserMessage):
            said.append(message)
        elif isinstance(message, AssistantMessage):
            close_exchange()
            repaired.append(message)
            calls = message.calls
        else:
            raise TypeError(f"A history holds messages, not {type(message).__name__}.")
    close_exchange()
    if repaired and not isinstance(repaired[0], UserMessage):
        repaired.insert(0, UserMessage.of("(The conversation goes on.)", "repair"))
    return repaired


def without_reasoning(message: Message) -> Message:
    if not isinstance(message, AssistantMessage):
        return message
    parts = tuple(part for part in message.parts if not isinstance(part, Reasoning))
    return message if len(parts) == len(message.parts) else structs.replace(message, parts=parts)
