"""Server-sent events, from bytes split anywhere.

httpx2's own parser drops a last event that has no blank line after it, which real servers send.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

STRAY = "(stray line)"  # the name of a pseudo-event: JSON that stands outside any `data` field


class Event(NamedTuple):
    name: str
    data: str


class Parser(Protocol):
    """Splits a stream's bytes into events."""

    def feed(self, chunk: bytes) -> Iterator[Event]: ...

    def close(self) -> Iterator[Event]: ...


class EventParser:
    def __init__(self) -> None:
        self._line = bytearray()  # what has come of one that has not ended
        self._after_cr = False
        self._name = ""
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if not chunk:
            return
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        lines = rest.splitlines()  # unlike text, bytes split on CR and LF alone
        unfinished = lines.pop() if rest and not rest.endswith((b"\n", b"\r")) else b""
        if lines and self._line:
            lines[0] = b"".join((self._line, lines[0]))
            self._line.clear()
        self._line += unfinished
        for raw in lines:
            line = raw.decode(errors="replace").removeprefix("\ufeff")
            event = self._read_field(line) if line else self._end_event()
            if event:
                yield event

    def close(self) -> Iterator[Event]:
        return self.feed(b"\r\r")

    def _end_event(self) -> Event | None:
        name, data = self._name, "\n".join(self._data).strip()
        self._name, self._data = "", []
        return Event(name or "message", data) if name or data else None

    def _read_field(self, line: str) -> Event | None:
        field, _, value = line.partition(":")
        if field == "data":
            self._data.append(value.removeprefix(" "))
        elif field == "event":
            self._name = value.strip()
        elif field == "error":  # not in the standard, but llama.cpp and GPUStack report failures this way
            return Event("error", value.strip())
        elif field not in ("", "id", "retry") and "{" in line:
            return Event(STRAY, line)
        return None
