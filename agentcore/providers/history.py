"""A request's body, built so that a step costs what it adds.

The history is the body's last field, and a message's encoding depends only on what came before it.
So each body extends the last, and the bytes and their hash can be carried from step to step.
"""

import hashlib
import itertools
import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec.structs import replace

from ..contracts.provider import ModelRequest
from ..messages import AssistantMessage, Image, Message, Reasoning, Text, ToolCall, ToolResult, UserMessage
from ..util.text import valid_unicode
from .adapter import Adapter, Json
from .calls import fresh_id, parse_arguments
from .parameter_names import ParameterAliases

_MEMO_KEY = "providers.body"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_CLOSING = b"]}"
_NO_IMAGE = "[An image is left out: this model cannot see images.]"


def encode_json(value: object) -> bytes:
    return valid_unicode(_ENCODER.encode(value)).encode()


def body_of(request: ModelRequest, model: str, adapter: Adapter) -> "Body":
    """Return the body for this request. The one in its memo is extended, if that is a prefix of it."""
    bare = replace(request, messages=(), memo={})
    # Out of the memo while it changes, so that an exception leaves nothing half done there.
    body: Body | None = request.memo.pop(_MEMO_KEY, None)
    if (
        body is None
        or body.made_for != (adapter, adapter.refusals.changes, model, bare)
        or not body.leads_to(request.messages)
    ):
        body = Body(adapter, model, bare)
    body.extend_to(request.messages)
    request.memo[_MEMO_KEY] = body
    return body


class Body:
    def __init__(self, adapter: Adapter, model: str, bare: ModelRequest) -> None:
        """`bare` is the request without its messages."""
        self.made_for = adapter, adapter.refusals.changes, model, bare
        self.aliases = ParameterAliases(bare.tools if adapter.aliases_parameters else ())
        self.head = adapter.head(replace(bare, tools=tuple(map(self.aliases.on_the_wire, bare.tools))))
        preamble = adapter.preamble(bare)
        opening = encode_json(self.head | {adapter.history_key: preamble}).removesuffix(_CLOSING)
        self._adapter = adapter
        self._repair = _Repair(adapter, model, self.aliases, bare.replay_reasoning)
        self._messages: tuple[Message, ...] = ()
        self._last_item = preamble[-1] if preamble else None
        self._bytes = bytearray(opening)
        self._hash = hashlib.sha256(opening)

    @property
    def call_ids(self) -> set[str]:
        """The ids that are in use, which a new call must not have."""
        return self._repair.call_ids

    def content(self) -> bytes:
        return b"".join((self._bytes, _CLOSING))

    def sha256(self) -> str:
        whole = self._hash.copy()
        whole.update(_CLOSING)
        return whole.hexdigest()

    def leads_to(self, messages: tuple[Message, ...]) -> bool:
        """Whether the body for these messages can be made by appending to this one."""
        done = len(self._messages)
        if messages[:done] != self._messages:  # quick, because tuples compare by identity first
            return False
        # Neighbouring results are encoded together, so a late one cannot be appended.
        seam = messages[done - 1 : done + 1]
        return len(seam) < 2 or not all(isinstance(message, ToolResult) for message in seam)

    def extend_to(self, messages: tuple[Message, ...]) -> None:
        for item in self._items(messages[len(self._messages) :]):
            if self._last_item is not None:
                for filler in self._adapter.between(self._last_item, item):
                    self._append(filler)
            self._append(item)
        self._messages = messages

    def _items(self, messages: Iterable[Message]) -> Iterable[Json]:
        for _, neighbours in itertools.groupby(messages, type):
            results = []
            for message in neighbours:
                if isinstance(message, ToolResult):
                    results.append(self._repair.result(message))
                elif isinstance(message, UserMessage):
                    yield from self._adapter.user(self._repair.user(message))
                elif (reply := self._repair.assistant(message)).parts:
                    yield from self._adapter.assistant(reply)
            if results:
                yield from self._adapter.results(results)

    def _append(self, item: Json) -> None:
        data = encode_json(item) if self._last_item is None else b"," + encode_json(item)
        self._bytes += data
        self._hash.update(data)
        self._last_item = item


class _Repair:
    """Makes messages, taken in order, into ones that every server accepts."""

    def __init__(
        self, adapter: Adapter, model: str, aliases: ParameterAliases, replay_reasoning: bool
    ) -> None:
        self._aliases = aliases
        self._adapter, self._model, self._replay_reasoning = adapter, model, replay_reasoning
        self._unanswered: defaultdict[str, deque[str]] = defaultdict(deque)  # stored id to wire ids
        self.call_ids: set[str] = set()

    def user(self, message: UserMessage) -> UserMessage:
        parts = tuple(
            Text(_NO_IMAGE) if isinstance(part, Image) and not self._adapter.takes_images else part
            for part in message.parts
            if isinstance(part, Image) or part.text.strip()
        )
        return replace(message, parts=parts or (Text("(empty message)"),))

    def assistant(self, message: AssistantMessage) -> AssistantMessage:
        own = message.model == self._model
        replay = own and self._replay_reasoning
        self._unanswered.clear()
        parts: list[Text | Reasoning | ToolCall] = []
        for part in message.parts:
            if isinstance(part, ToolCall):
                parts.append(self._call(self._aliases.to_wire(part), own=own, replay=replay))
            elif isinstance(part, Reasoning):
                if replay and part.payload:
                    parts.append(part)
            elif part.text.strip():
                parts.append(part if own else Text(part.text))
        while parts and isinstance(parts[-1], Reasoning):  # reasoning that led to nothing is refused
            parts.pop()
        return replace(message, parts=tuple(parts))

    def result(self, result: ToolResult) -> ToolResult:
        wire_ids = self._unanswered[result.call_id]
        text = result.text if result.text.strip() else "(no output)"
        if result.images and not self._adapter.takes_images:
            result, text = replace(result, images=()), f"{text}\n{_NO_IMAGE}"
        return replace(result, call_id=wire_ids.popleft() if wire_ids else result.call_id, text=text)

    def _call(self, call: ToolCall, *, own: bool, replay: bool) -> ToolCall:
        # A server takes back its own ids whatever their form, and some models depend on that form.
        legal = call.id and (own or re.fullmatch(self._adapter.vendor.call_id_pattern, call.id))
        unique = call.id not in self.call_ids
        wire_id = call.id if legal and unique else fresh_id(len(self.call_ids), self.call_ids)
        self.call_ids |= {call.id, wire_id}
        self._unanswered[call.id].append(wire_id)
        return ToolCall(
            wire_id,
            re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed",
            "{}" if parse_arguments(call.arguments) is None else call.arguments,
            payload=call.payload if replay else None,
        )
