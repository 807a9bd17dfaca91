"""Reading a transcript back. A line that is wrong is reported by its number, never skipped."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from ..errors import InvalidInput
from ..events import FORMAT, Record, RunStarted
from .writer import line_hash

MAX_LINE_BYTES = 256 << 20


class _Link(msgspec.Struct):
    seq: int
    time: str
    prev: str | None


class Entry(NamedTuple):
    line: int  # from 1
    time: str
    record: Record
    sha256: str
    size: int  # with the newline


class Damaged(InvalidInput):
    def __init__(self, name: str, line: int, problem: str, *, torn: bool = False) -> None:
        super().__init__(f"{name}:{line}: {problem}", code="damaged")
        self.line, self.problem = line, problem
        self.torn = torn  # only the last line is at fault, as after a crash


def read_transcript(path: str | os.PathLike[str]) -> Iterator[Entry]:
    """Checks the chain as it goes. Raises `Damaged` at the first bad line."""
    try:
        with open(path, "rb", buffering=1 << 20) as file:
            yield from read_lines(iter(lambda: file.readline(MAX_LINE_BYTES), b""), os.fspath(path))
    except OSError as error:
        raise InvalidInput(f"{os.fspath(path)}: cannot read it: {error.strerror}.") from None


def read_whole_lines(path: str | os.PathLike[str]) -> Iterator[Entry]:
    """Like `read_transcript`, but a run that was killed in mid-line still reads."""
    try:
        yield from read_transcript(path)
    except Damaged as damage:
        if not damage.torn:
            raise


def read_lines(lines: Iterable[bytes], name: str) -> Iterator[Entry]:
    decode_link = msgspec.json.Decoder(_Link).decode
    decode_record = msgspec.json.Decoder(Record).decode
    previous, number = None, 0
    for number, raw in enumerate(lines, 1):
        # An editor's or git's BOM and CRLF are no part of a line.
        line = (raw.removeprefix(b"\xef\xbb\xbf") if number == 1 else raw).rstrip(b"\r\n")
        try:
            link = decode_link(line)
            if number == 1:
                _check_format(line, name)
            record: Record = decode_record(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _unreadable(name, number, raw, error) from None
        if link.seq != number - 1:
            raise Damaged(
                name, number, f"Its seq is {link.seq}, not {number - 1}: lines were removed, added or moved."
            )
        if link.prev != previous:
            raise Damaged(
                name, number, f"Its prev is not the hash of line {number - 1}: one of the two was changed."
            )
        if number == 1 and not isinstance(record, RunStarted):
            raise Damaged(name, 1, "This is not a transcript: it does not open with run.start.")
        previous = line_hash(line)
        yield Entry(number, link.time, record, previous, len(raw))
    if not number:
        raise Damaged(name, 1, "The file is empty.", torn=True)


def _check_format(line: bytes, name: str) -> None:
    found = msgspec.json.decode(line).get("format", FORMAT)
    if found != FORMAT:
        raise InvalidInput(
            f"{name} has format {found}, and this release reads format {FORMAT}. Upgrade agent."
        )


def _unreadable(name: str, number: int, raw: bytes, error: Exception) -> Damaged:
    if len(raw) >= MAX_LINE_BYTES:
        return Damaged(name, number, f"The line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
    if not raw.endswith(b"\n") and b'{"seq":'.startswith(raw[:7].rstrip(b"\0")):
        return Damaged(name, number, "The last line is cut off.", torn=True)
    what = "This is not a transcript" if number == 1 else "This is not a record"
    return Damaged(name, number, f"{what}: {error}.")
