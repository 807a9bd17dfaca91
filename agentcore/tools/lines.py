"""A stream of bytes as lines for the model, in flat memory. Only `\\n` ends a line."""

import codecs
import os
import re
import sys
from collections.abc import Callable
from typing import BinaryIO

from ..errors import ToolError
from ..util.lazy_regex import lazy_regex
from ..util.redaction import MAX_KEY_LENGTH, redact_key_line
from ..util.text import count
from .worker import Checkpoint

MAX_LINES = 2_000
MAX_RESULT_BYTES = 40_000
MAX_LINE_CHARS = 2_000
SNIFFED_BYTES = 8_000  # a NUL among these makes a file binary, as it does to git

_CHUNK = 1 << 16
_LONGEST_SECRET = 8_000
_MAX_COUNTED_BYTES = 16 << 20  # a larger file is not read to its end only to count its lines

# What stands in a result for text that is not shown. It must never be written to a file.
CUT_NOTICE = lazy_regex(
    rb"\[line cut: it has [\d,]+ bytes[^]\n]*\](?=\r?$)|^\[Lines \d+-\d+ of [^]\n]+ Next: offset=\d+\]"
    rb"|^\[\.\.\. (?:lines? [\d-]+ left out \.\.\.\]|output cut: [\d,]+ bytes)",
    re.MULTILINE,
)

Redact = Callable[[str], str]


class LineReader:
    """Reads a seekable stream from its start, forwards only."""

    def __init__(self, stream: BinaryIO, redact: Redact, checkpoint: Checkpoint) -> None:
        self._stream, self._redact, self._checkpoint = stream, redact, checkpoint
        self.number = 0  # of the last line that was read or skipped
        stream.seek(0)
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)

    def skip_to(self, number: int) -> None:
        """Advance until that line is the next one, or to the end if there is no such line."""
        inside_line = False
        while (wanted := number - 1 - self.number) > 0:
            self._checkpoint()
            if not (chunk := self._stream.read(_CHUNK)):
                self.number += inside_line
                return
            if (found := chunk.count(b"\n")) >= wanted:
                self._stream.seek(-len(chunk.split(b"\n", wanted)[-1]), os.SEEK_CUR)
            self.number += min(found, wanted)
            inside_line = not chunk.endswith(b"\n")

    def read(self, width: int = MAX_LINE_CHARS, column: int = 1) -> str | None:
        """Return the next line without its ending, or None at the end.

        Of a line that is longer than `width`, that many characters are shown, from the byte `column` on.
        """
        if not (head := self._stream.readline(_CHUNK)):
            return None
        self.number += 1
        size, piece = len(head), head
        while piece and not piece.endswith(b"\n"):
            self._checkpoint()
            piece = self._stream.readline(_CHUNK)
            size += len(piece)
        text = self._decode(head, size)
        if len(text) <= width:
            return text
        skipped = max(min(column, size) - 1, 0)
        start = max(skipped - _LONGEST_SECRET, 0)
        data = self._slice(size - start, min(size - start, _CHUNK)) if start else head
        # Redaction comes first, since half of a secret would no longer be recognised.
        text = self._redact(self._decode(data, size))
        if start + len(data) < size:
            text = text[:-_LONGEST_SECRET]  # the end of `data` is a cut as well
        before = self._redact(self._decode(data[: skipped - start], size))
        text = text[shared_length(before, text) :]
        lead = f"[from column {skipped + 1}] …" if skipped else ""
        if len(text) <= width and start + len(data) == size:
            return lead + text
        following = skipped + len(text[:width].encode()) + 1
        return f"{lead}{text[:width]}… [line cut: it has {count(size, 'byte')}. Next: column={following}]"

    def _decode(self, data: bytes, line_size: int) -> str:
        text = data.removesuffix(b"\r\n").removesuffix(b"\n").decode(errors="replace")
        return redact_key_line(text, lambda: self._text_before(line_size))

    def _slice(self, back: int, length: int) -> bytes:
        """Return bytes that start `back` bytes before the stream's position, which stays as it is."""
        position = self._stream.tell()
        self._stream.seek(position - back)
        data = self._stream.read(length)
        self._stream.seek(position)
        return data

    def _text_before(self, line_size: int) -> str:
        """Return the text before the line that was just read, as far back as a private key can reach."""
        length = min(self._stream.tell() - line_size, MAX_KEY_LENGTH)
        return self._slice(line_size + length, length).decode(errors="replace")


def window_around(column: int, width: int) -> int:
    """Return the column from which a long line is shown, so that a match at `column` is in view."""
    return 1 if column <= width * 3 // 4 else column - width // 4


def shared_length(one: str, other: str) -> int:
    """Return the length of the start that two texts have in common."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:SNIFFED_BYTES]


def numbered(number: int, line: str) -> str:
    return f"{number}\t{line}"


def numbered_lines(
    stream: BinaryIO,
    redact: Redact,
    offset: int = 1,
    limit: int = MAX_LINES,
    *,
    column: int = 1,
    label: Callable[[int, str], str] = numbered,
    checkpoint: Checkpoint = lambda: None,
) -> str:
    """Return one page of a seekable stream, and how to get the next. `column` is for its first line."""
    reader = LineReader(stream, redact, checkpoint)
    reader.skip_to(offset)
    page: list[str] = []
    room = MAX_RESULT_BYTES
    while (line := reader.read(column=1 if page else column)) is not None:
        line = label(reader.number, line)
        room -= len(line.encode()) + 1
        if room < 0 or len(page) == min(limit, MAX_LINES):
            following = reader.number
            page.append(f"[Lines {offset}-{following - 1}{_total(reader, stream)}. Next: offset={following}]")
            break
        page.append(line)
    if not reader.number:
        return "[The file is empty.]"
    if not page:
        raise ToolError(f"offset {offset} is past the end: the file has {count(reader.number, 'line')}.")
    return "\n".join(page)


def is_whole_file(page: str) -> bool:
    """Return whether a page of `numbered_lines` goes from the first line to the last."""
    return page.startswith("1\t") and not page.rpartition("\n")[2].startswith("[")


def _total(reader: LineReader, stream: BinaryIO) -> str:
    """Describe the size of the whole stream, to follow the numbers of a page's lines."""
    position = stream.tell()
    if (size := stream.seek(0, os.SEEK_END)) > _MAX_COUNTED_BYTES:
        return f" of a file of {count(size, 'byte')}"
    stream.seek(position)
    reader.skip_to(sys.maxsize)
    return f" of {reader.number}"
