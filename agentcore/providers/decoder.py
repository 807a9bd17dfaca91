"""From a stream's bytes to a reply. Whatever the bytes, the outcome is a reply or a typed error.

Success is a short list: a reply counts only if the server ends it in a way that is known to be good.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ..contracts.provider import OnDelta, Reply
from ..errors import ProviderError
from ..messages import AssistantMessage, Reasoning, Stop, Text, ToolCall, Usage
from ..util.text import valid_unicode
from .calls import fresh_id
from .failures import bad_ending, bad_stream, classify
from .sse import STRAY, Event, EventParser, Parser

T = TypeVar("T")
Part = Text | Reasoning | ToolCall
Ending = Stop | Literal["calls"]  # "calls" is an "end" that promises a tool call
Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None

# Escaped backslashes and whole pairs are matched first, so that the group holds only lone halves.
_LONE_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


class Decoder(ABC):
    """Decodes one reply. A subclass reads its API's events, and gathers parts, a stop reason and usage."""

    event_prefixes: ClassVar[tuple[str, ...]]  # events by other names need not hold JSON
    endings: ClassVar[Mapping[str, Ending]]  # the server's stop reasons that are known; any other fails

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self.parser: Parser = EventParser()
        self.request_id: str | None = None
        self.started = False  # an event has come
        self.done = False  # the terminal marker has come
        self.stop: Stop = "end"
        self.usage = Usage()
        self.stop_reason: str | None = None  # in the server's words
        self._promises_calls = False
        self._stray: str | None = None

    def feed(self, chunk: bytes) -> bool:
        """Read a piece of the stream, and say whether the reply advanced. Pings and comments do not count."""
        return self._take(self.parser.feed(chunk))

    def finish(self, model: str, taken_ids: Collection[str] = ()) -> Reply:
        """Return the reply, once the stream has ended. Each call gets an id that is not yet taken."""
        self._take(self.parser.close())
        if not self.is_whole():
            raise ProviderError("The stream ended before the reply did.", code="connection", retryable=True)
        try:
            parts = [_valid_part(part) for part in self.parts() if part not in (Text(""), Reasoning(""))]
        except RecursionError:
            raise bad_stream("its data is nested too deeply") from None
        message = AssistantMessage(settle_calls(parts, self.stop, taken_ids), model, self.stop)
        if self._promises_calls and not message.calls:
            raise bad_ending(f"its stop reason is '{self.stop_reason}', but it holds no tool call")
        return Reply(message, self.usage)

    @abstractmethod
    def read(self, event: dict[str, Any]) -> bool:
        """Take in one event, and say whether it advanced the reply."""

    @abstractmethod
    def parts(self) -> Iterable[Part]: ...

    def read_done_marker(self) -> None:  # noqa: B027
        """Take in `[DONE]`, which only Chat Completions gives a meaning."""

    def is_whole(self) -> bool:
        return self.done

    def read_stop_reason(self, reason: str) -> None:
        """Take in why the reply ended. Gemini puts a detail after a colon."""
        ending = self.endings.get(reason.partition(":")[0].lower())
        if ending is None:
            raise bad_ending(f"its stop reason is '{reason}'")
        self.stop_reason = reason
        if ending == "calls":
            self._promises_calls = True
        elif ending != "end":  # a refusal that came earlier stands
            self.stop = ending

    def show(self, kind: Literal["text", "reasoning"], text: str) -> None:
        if text:
            self._on_delta(kind, valid_unicode(text))

    def _take(self, events: Iterable[Event]) -> bool:
        advanced = False
        for event in events:
            if self.done:
                break
            if event.name == STRAY:
                self._stray = event.data
            else:
                self.started = True
            # Until an event has come, this may be no stream at all, which the transport explains better.
            if self.started:
                advanced |= self._take_one(event)
        return advanced

    def _take_one(self, event: Event) -> bool:
        if self._stray is not None:
            if '"error"' in self._stray:
                raise classify(self._stray)
            raise bad_stream(f"a line belongs to no event: {self._stray}")
        if event.data == "[DONE]":
            self.read_done_marker()
            return self.done
        if event.name == "error":
            raise classify(event.data)
        try:
            data = _parse_json(event.data)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            if event.name.startswith(self.event_prefixes):
                raise bad_stream(f"an event is not a JSON object: {event.data}")
            return False
        if data.get("error") or "error" in (data.get("type"), data.get("object")):
            raise classify(event.data)
        names_its_type = event.name != "message" and event.name.startswith(self.event_prefixes)
        if names_its_type and data.get("type") != event.name:
            raise bad_stream(f"the event {event.name} holds something else: {event.data}")
        return self.read(data)


def _parse_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # json is slower, but lets half a surrogate pair through. The next delta may hold the rest.
        return json.loads(text)


def shaped(data: object, shape: type[T]) -> T:
    """Convert a part of an event to a type, or raise the error for a garbled stream."""
    try:
        return msgspec.convert(data, shape)
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise bad_stream(f"an event has the wrong shape: {error}") from None


def settle_calls(parts: list[Part], stop: Stop, taken_ids: Collection[str]) -> tuple[Part, ...]:
    """Give each call an id of its own and some arguments, and mark those that must not run."""
    new_ids: set[str] = set()
    settled: list[Part] = []
    for position, part in enumerate(parts, 1):
        if isinstance(part, ToolCall):
            if not part.id or part.id in taken_ids or part.id in new_ids:
                part = replace(part, id=fresh_id(len(taken_ids) + len(new_ids), taken_ids, new_ids))
            new_ids.add(part.id)
            # Arguments that parse prove nothing: some servers close the brackets of a cut-off call.
            if stop == "refusal" or (stop == "length" and position == len(parts)):
                part = replace(part, cut_off=True)
            if not part.cut_off and part.arguments.strip() in ("", "null"):
                part = replace(part, arguments="{}")
        settled.append(part)
    return tuple(settled)


def _valid_part(part: Part) -> Part:
    part = type(part)(*map(_valid, msgspec.structs.astuple(part)))
    if isinstance(part, ToolCall):
        arguments = _LONE_ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], part.arguments)
        return replace(part, arguments=arguments)
    return part


def _valid(value: Any) -> Any:
    """Return the value with split surrogate pairs joined, and lone surrogates replaced."""
    if isinstance(value, str):
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    if isinstance(value, dict):
        return {_valid(key): _valid(item) for key, item in value.items()}
    return [_valid(item) for item in value] if isinstance(value, list) else value
