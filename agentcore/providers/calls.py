"""The ids and arguments of tool calls, which servers and models get wrong in many ways."""

import hashlib
from collections.abc import Container
from typing import Any

import msgspec


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is one whole JSON object."""
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def fresh_id(position: int, *taken: Container[str]) -> str:
    """An id for the call at this position in its conversation. Nine alphanumerics are legal everywhere."""
    candidate = str(position)
    while True:
        candidate = hashlib.sha256(candidate.encode()).hexdigest()[:9]
        if not any(candidate in ids for ids in taken):
            return candidate
