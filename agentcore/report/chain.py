"""A transcript's lines as they are written. Unlike a run, an auditor accepts record types it cannot use."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

import msgspec

from ..errors import InvalidInput
from ..events import Record
from ..transcript.reader import MAX_LINE_BYTES, Damaged, read_lines
from ..transcript.writer import line_hash

MAIN = "main"

_KNOWN_TYPES = frozenset(kind.__struct_config__.tag for kind in get_args(Record))


class Envelope(msgspec.Struct):
    """What every record has."""

    type: str
    seq: int
    time: str
    prev: str | None
    agent: str | None = None


class Line(NamedTuple):
    number: int  # from 1
    time: str
    type: str
    agent: str
    record: Record | None  # None for a type that this release does not know
    raw: bytes
    sha256: str


class Edited(Damaged):
    """An edit shows only on the next line, whose `prev` no longer fits."""

    def __init__(self, name: str, line: int) -> None:
        problem = f"Line {line} was changed, or else line {line + 1}, whose prev is not its hash."
        super().__init__(name, line, problem)


def read_chain(path: str | os.PathLike[str]) -> Iterator[Line]:
    """Raises `Damaged` at the first bad line, after all that came before it."""
    name = os.fspath(path)
    try:
        with open(path, "rb", buffering=1 << 20) as file:
            yield from _linked(iter(lambda: file.readline(MAX_LINE_BYTES), b""), name)
    except OSError as error:
        raise InvalidInput(f"{name}: cannot read it: {error.strerror}.") from None


def _linked(lines: Iterable[bytes], name: str) -> Iterator[Line]:
    decode_envelope = msgspec.json.Decoder(Envelope).decode
    decode_record = msgspec.json.Decoder(Record).decode
    previous, number = None, 0
    for number, written in enumerate(lines, 1):
        raw = written.rstrip(b"\r\n")
        if number == 1:
            next(read_lines([written], name))  # refuses other files and other formats
            raw = raw.removeprefix(b"\xef\xbb\xbf")
        try:
            head = decode_envelope(raw)
            record = decode_record(raw) if head.type in _KNOWN_TYPES else None
            if record is None:
                msgspec.json.decode(raw)  # the envelope's decoder skips the other fields unchecked
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            problem = f"This is not a record: {error}." if written.endswith(b"\n") else "The line is cut off."
            raise Damaged(name, number, problem) from None
        if head.seq != number - 1:
            problem = f"Its seq is {head.seq}, not {number - 1}: lines were removed, added or moved."
            raise Damaged(name, number, problem)
        if head.prev != previous:
            raise Edited(name, number - 1)
        previous = line_hash(raw)
        yield Line(number, head.time, head.type, head.agent or MAIN, record, raw, previous)
    if not number:
        raise Damaged(name, 1, "The file is empty.")
