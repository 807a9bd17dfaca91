"""Replies from Chat Completions, in all the dialects of the servers that claim to speak it."""

import json
import re
from collections.abc import Iterable
from typing import Any, ClassVar

from msgspec import Struct, structs

from ..contracts.provider import OnDelta
from ..errors import ProviderError
from ..messages import Reasoning, Text, ToolCall, Usage
from .adapter import Json
from .calls import parse_arguments
from .decoder import Decoder, Ending, Part, Tokens, shaped
from .failures import bad_ending, bad_stream, classify

_SERVER_FAILURES = ("error", "abort", "insufficient_system_resource")
_UPSTREAM_FAILURE = re.compile("error|malformed|unexpected|too_many", re.IGNORECASE)
_INLINE_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _CallFragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Piece(Struct):
    text: str | None = None
    thinking: "list[_Piece] | None" = None
    signature: str | None = None


class _Delta(Struct):
    content: str | list[_Piece] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_CallFragment] | None = None
    extra_content: Json | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None  # OpenRouter reports even a failure upstream as `stop`
    error: Any = None


class _CacheCounts(Struct):
    cached_tokens: Tokens = None
    cache_write_tokens: Tokens = None
    cache_creation_tokens: Tokens = None


class _Counts(Struct):
    prompt_tokens: Tokens = None
    prompt_tokens_details: _CacheCounts | None = None
    prompt_cache_hit_tokens: Tokens = None
    cache_read_input_tokens: Tokens = None  # this and the next are Anthropic's, passed on by a gateway
    cache_creation_input_tokens: Tokens = None
    completion_tokens: Tokens = None
    total_tokens: Tokens = None
    cost: Any = None
    is_byok: bool | None = None

    def usage(self) -> Usage:
        prompt, cache = self.prompt_tokens or 0, self.prompt_tokens_details or _CacheCounts()
        # OpenRouter reports the price, which is the whole of it unless the user brought their own key.
        priced = self.is_byok is False and isinstance(self.cost, int | float) and 0 <= self.cost < 1e9
        return Usage(
            prompt,
            cache.cached_tokens or self.prompt_cache_hit_tokens or self.cache_read_input_tokens or 0,
            cache.cache_write_tokens or cache.cache_creation_tokens or self.cache_creation_input_tokens or 0,
            max(self.completion_tokens or 0, (self.total_tokens or 0) - prompt),  # Gemini omits reasoning
            float(self.cost) if priced else None,
        )


class _GroqExtras(Struct):
    error: Any = None  # why the stream was stopped early


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    x_groq: _GroqExtras | None = None


class _Call:
    def __init__(self) -> None:
        self.id = self.name = ""
        self.arguments: list[str] = []
        self.extra_content: Json | None = None

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether a fragment starts another call. Servers omit and repeat indexes, ids and names."""
        if not name or not self.name:
            return False
        if call_id and self.id and call_id != self.id:
            return True
        looks_closed = bool(self.arguments) and self.arguments[-1].rstrip().endswith("}")
        if not looks_closed or not (name != self.name or arguments.startswith("{")):
            return False
        return parse_arguments("".join(self.arguments)) is not None


class _Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_key: dict[int | str, _Call] = {}
        self.stray_extra_content: Json | None = None  # a signature that came apart from its call

    def add(self, fragment: _CallFragment) -> None:
        function = fragment.function or _Function()
        call_id, name, arguments = fragment.id or "", function.name or "", function.arguments
        if isinstance(arguments, dict):
            arguments = json.dumps(arguments, ensure_ascii=False)
        arguments = arguments or ""
        key = call_id if fragment.index is None else fragment.index
        call = self._by_key.get(key)
        if call is None and fragment.index is None and self._calls:
            call = self._calls[-1]
        if call is None and not (call_id or name or arguments):
            self.stray_extra_content = fragment.extra_content or self.stray_extra_content
            return
        if call is None or call.is_followed_by(call_id, name, arguments):
            call = _Call()
            self._calls.append(call)
        if key != "":
            self._by_key[key] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.extra_content = fragment.extra_content or call.extra_content
        if arguments:
            call.arguments.append(arguments)

    def parts(self) -> Iterable[ToolCall]:
        for position, call in enumerate(self._calls):
            extra = call.extra_content or (self.stray_extra_content if position == 0 else None)
            payload = {"extra_content": extra} if extra else None
            yield ToolCall(call.id, call.name, "".join(call.arguments), payload=payload)


class ChatDecoder(Decoder):
    event_prefixes = ("message",)
    endings: ClassVar[dict[str, Ending]] = {
        **dict.fromkeys(("stop", "end_turn", "stop_sequence", "eos", "eos_token"), "end"),
        **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "calls"),
        **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
        "content_filter": "refusal",
    }

    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._calls = _Calls()
        self._signature: str | None = None
        self._has_choice = False
        self._ends_with_usage = False
        self._ends_with_reason = False

    def read(self, event: dict[str, Any]) -> bool:
        chunk = shaped(event, _Chunk)
        if chunk.x_groq and chunk.x_groq.error:
            raise classify(json.dumps({"error": chunk.x_groq.error}))
        if chunk.choices is None and not chunk.usage and _is_bare_error(event):
            raise classify(json.dumps(event))
        if chunk.usage:
            self.usage = chunk.usage.usage()
            self._ends_with_usage = True
        if not chunk.choices:
            return False
        self._has_choice = True
        choice = chunk.choices[0]
        if choice.error:
            raise classify(json.dumps({"error": choice.error}))
        advanced = choice.delta is not None and self._read_delta(choice.delta)
        if advanced:
            self._ends_with_usage = self._ends_with_reason = False
        if reason := choice.finish_reason:
            if _UPSTREAM_FAILURE.search(str(choice.native_finish_reason)):
                raise bad_ending(f"its stop reason is '{choice.native_finish_reason}'")
            if reason in _SERVER_FAILURES:
                problem = f"The server gave up on the reply ({reason})."
                raise ProviderError(problem, code="server_error", retryable=True)
            self.read_stop_reason(reason)
            self._ends_with_reason = True
        return advanced or bool(reason)

    def read_done_marker(self) -> None:
        if not self._has_choice:
            raise bad_stream("it ended with no reply in it.")
        # Some of OpenRouter's routes give no reason. A closing count, or whole calls, then show the end.
        calls = list(self._calls.parts())
        has_whole_calls = calls and all(parse_arguments(call.arguments) is not None for call in calls)
        if not (self.stop_reason or self._ends_with_usage or has_whole_calls):
            raise bad_ending("it has no stop reason")
        self.done = True

    def is_whole(self) -> bool:
        return self.done or self._ends_with_reason

    def parts(self) -> Iterable[Part]:
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        if self._details:
            yield Reasoning(reasoning, {"details": _merged(self._details)})
        elif self._signature:
            yield Reasoning(reasoning, {"field": "content", "signature": self._signature})
        elif reasoning:
            yield Reasoning(reasoning, {"field": self._reasoning_field})
        elif inline := _INLINE_THINKING.match(text):
            yield Reasoning(inline[1].strip())
            text = text[inline.end() :]
        yield Text(text)
        yield from self._calls.parts()

    def _read_delta(self, delta: _Delta) -> bool:
        if delta.reasoning_content:
            self._think("reasoning_content", delta.reasoning_content)
        elif delta.reasoning:
            self._think("reasoning", delta.reasoning)
        self._details += delta.reasoning_details or ()
        for piece in delta.content if isinstance(delta.content, list) else [_Piece(delta.content)]:
            for thought in piece.thinking or ():
                self._think("content", thought.text or "")
            self._signature = piece.signature or self._signature
            self._say(piece.text)
        if delta.refusal:
            self.stop = "refusal"
            self._say(delta.refusal)
        for fragment in delta.tool_calls or ():
            self._calls.add(fragment)
        if delta.extra_content:
            self._calls.stray_extra_content = delta.extra_content
        # An empty delta is how some servers ping.
        return any(structs.astuple(delta))

    def _say(self, text: str | None) -> None:
        if text:
            self._text.append(text)
            self.show("text", text)

    def _think(self, field: str, text: str) -> None:
        self._reasoning_field = field
        self._reasoning.append(text)
        self.show("reasoning", text)


def _is_bare_error(event: Json) -> bool:
    """Whether an event is a gateway's error without the usual `error` around it."""
    return bool(event.get("detail") or (event.get("message") and event.keys() & {"code", "status"}))


def _merged(fragments: list[Json]) -> list[Json]:
    """Join the fragments of OpenRouter's reasoning details. A signature closes each detail."""
    groups: list[list[Json]] = []
    for fragment in fragments:
        if groups and _continues(groups[-1][-1], fragment):
            groups[-1].append(fragment)
        else:
            groups.append([fragment])
    details = []
    for group in groups:
        detail = {key: value for fragment in group for key, value in fragment.items() if value is not None}
        for key in detail.keys() & {"text", "summary"}:
            detail[key] = "".join(shaped(fragment.get(key) or "", str) for fragment in group)
        details.append(detail)
    return details


def _continues(earlier: Json, later: Json) -> bool:
    same = all(earlier.get(key) == later.get(key) for key in ("type", "index"))
    return same and not earlier.get("signature") and not earlier.get("data")
