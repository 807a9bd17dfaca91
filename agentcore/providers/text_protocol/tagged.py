"""The strict form: exact JSON between `<tool_call>` and `</tool_call>`."""

import json
import re
from collections.abc import Container

from ...messages import ToolCall
from .syntax import Block, Syntax, malformed, well_formed

_CLOSER = "</tool_call>"
_CLOSING = re.compile(rf"\s*{_CLOSER}")


class Tagged(Syntax):
    opener = "<tool_call>"
    block_pattern = rf"(?<!`){opener}\s*"  # after a backtick, the tag is being spoken of

    def enclose(self, body: str) -> str:
        return f"{self.opener}{body}{_CLOSER}"

    def block(self, opening: re.Match[str], tools: Container[str], cut_short: bool) -> Block:
        text = opening.string
        try:
            call, end = _call_at(text, opening.end())
        except (ValueError, RecursionError) as error:
            body = text[opening.end() :].partition(_CLOSER)[0]
            call, end = malformed(body, error, cut_off=cut_short), len(text)
        return Block(opening.start(), end, (call,))


def _call_at(text: str, start: int) -> tuple[ToolCall, int]:
    # The JSON says where it ends, so a closing tag inside one of its strings ends nothing.
    value, end = json.JSONDecoder().raw_decode(text, start)
    if not (closer := _CLOSING.match(text, end)):
        raise ValueError(f"{_CLOSER} must follow the JSON object")
    match value:
        case {"name": str(name), "arguments": dict(arguments), **others} if not others:
            return well_formed(name, arguments), closer.end()
    raise ValueError('it must have the keys "name", a string, and "arguments", an object, and no others')
