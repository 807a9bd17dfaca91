"""A text file as the tools see it: UTF-8 bytes, whatever its encoding on disk, which a change keeps."""

import codecs
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from msgspec import Struct

from ..errors import ToolError
from ..workspace.files import Files
from .lines import CUT_NOTICE, SNIFFED_BYTES, is_binary
from .syntax import syntax_warning

# UTF-32 goes first, since its little-endian mark starts with that of UTF-16.
_WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CHUNK = 1 << 18


class TextFile(Struct, frozen=True):
    """A file's content before a change. Bytes that are not valid UTF-8 stay in it as they are."""

    path: str
    content: bytes = b""
    wide_encoding: str | None = None
    exists: bool = True

    @classmethod
    def load(cls, files: Files, path: str) -> "TextFile":
        return cls.of(path, files.read(path))

    @classmethod
    def of(cls, path: str, data: bytes) -> "TextFile":
        """Make one of the bytes that are stored. Raises `ToolError` if they are not text."""
        if encoding := _wide_encoding(data):
            try:
                data = data.decode(encoding).encode()
            except UnicodeDecodeError:
                raise binary_file(path) from None
        if is_binary(data):
            raise binary_file(path)
        return cls(path, data, encoding)

    @classmethod
    def load_or_new(cls, files: Files, path: str) -> "TextFile":
        return cls.load(files, path) if files.exists(path) else cls(path, exists=False)

    def styled(self, text: str) -> bytes:
        """Return a whole new content with this file's line endings and byte order mark."""
        old, new = self.content, text.encode()
        if 2 * old.count(b"\r\n") > old.count(b"\n"):
            new = new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        if old.startswith(codecs.BOM_UTF8):
            new = codecs.BOM_UTF8 + new.removeprefix(codecs.BOM_UTF8)
        return new

    def encode(self, new: bytes) -> bytes:
        """Return the bytes to store for a new content. Raises `ToolError` if that would damage the file."""
        self._refuse_cut_notices(new)
        if self.wide_encoding:
            return ("\ufeff" + new.decode().removeprefix("\ufeff")).encode(self.wide_encoding)
        self._refuse_second_encoding(new)
        return new

    def save(self, files: Files, new: bytes) -> str:
        """Store a new content. Returns a warning to end the result with, or an empty string."""
        files.write(self.path, self.encode(new))
        return syntax_warning(self.path, self.content if self.exists else None, new)

    def _refuse_cut_notices(self, new: bytes) -> None:
        if added := Counter(CUT_NOTICE.findall(new)) - Counter(CUT_NOTICE.findall(self.content)):
            notice = next(iter(added)).decode()
            raise ToolError(
                f"{self.path}: not written. `{notice}` is not in the file: it stands for text that you were "
                "not shown, which would be lost. Use edit on the part that you mean to change."
            )

    def _refuse_second_encoding(self, new: bytes) -> None:
        try:
            self.content.decode()
        except UnicodeDecodeError:
            before, after = (_non_ascii(data) for data in (self.content, new))
            if "\ufffd" in (added := after - before):
                problem = "\ufffd stands for bytes that you were not shown, which would be lost"
            elif added:
                problem = (
                    f"adding '{next(iter(added))}' as UTF-8 would mix two encodings, or change the file's"
                )
            else:
                return
            raise ToolError(
                f"{self.path}: not written. The file is not UTF-8, and {problem}. Use edit with ASCII "
                "text only, or change it with a command that knows its encoding."
            ) from None


@contextmanager
def as_utf8(file: BinaryIO) -> Iterator[BinaryIO]:
    """Yield an open file itself, or a UTF-8 copy if its byte order mark names UTF-16 or UTF-32."""
    encoding = _wide_encoding(os.pread(file.fileno(), 4, 0))  # leaves the offset, which searchers share
    if encoding is None:
        yield file
        return
    import tempfile

    with tempfile.TemporaryFile() as copy:
        chunks = iter(lambda: file.read(_CHUNK), b"")
        copy.writelines(text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
        copy.seek(0)
        yield copy


def require_text(file: BinaryIO, path: str) -> None:
    if is_binary(file.read(SNIFFED_BYTES)):
        raise binary_file(path)


def binary_file(path: str) -> ToolError:
    return ToolError(f"{path}: It is a binary file, or text in an encoding that has no byte order mark.")


def _wide_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _WIDE_ENCODINGS.items() if data.startswith(mark)), None)


def _non_ascii(data: bytes) -> Counter[str]:
    """Count the valid UTF-8 characters beyond ASCII."""
    return Counter(character for character in data.decode(errors="ignore") if not character.isascii())
