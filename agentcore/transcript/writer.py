"""Appending records to a hash chain."""

import fcntl
import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from ..errors import AgentError, InvalidInput
from ..text import inert_json


class TranscriptError(AgentError):
    def __init__(self, path: str | None, error: OSError) -> None:
        super().__init__(f"Cannot write the transcript {path}: {error.strerror}.", code="transcript")


class Header(msgspec.Struct):
    """What the first line says of the whole file."""

    type: str
    format: int
    session: bool = False


def line_hash(line: bytes) -> str:
    """Of a line without its newline."""
    return hashlib.sha256(line).hexdigest()


class Writer:
    """With no file, it still numbers and chains the lines for whoever mirrors them."""

    def __init__(self, path: str | None = None, descriptor: int = -1) -> None:
        self.path, self._descriptor = path, descriptor
        self.seq = 0
        self.last_hash: str | None = None
        self.mirror: Callable[[bytes], None] | None = None

    @classmethod
    def create(cls, path: str) -> "Writer":
        """Replaces an earlier transcript, but never a session or any other file."""
        descriptor = open_locked(path)
        try:
            with open(descriptor, "rb", closefd=False) as file:
                first = file.readline(1 << 24)
            if first and (header := read_header(first)) is None:
                raise InvalidInput(f"{path} exists and is not a transcript. Name another file.")
            if first and header and header.session:
                raise InvalidInput(f"{path} is a session. Add to it with --session, or name another file.")
            os.ftruncate(descriptor, 0)
            os.fchmod(descriptor, 0o600)
        except BaseException:
            os.close(descriptor)
            raise
        return cls(os.path.abspath(path), descriptor)

    def append(self, record: bytes) -> None:
        """`record` is a JSON object."""
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        prev = f'"{self.last_hash}"' if self.last_hash else "null"
        line = f'{{"seq":{self.seq},"time":"{time}","prev":{prev},'.encode() + inert_json(record)[1:]
        if self.path:
            self._write(self._descriptor, line + b"\n")
        self.seq += 1
        self.last_hash = line_hash(line)
        if self.mirror:
            self.mirror(line + b"\n")

    def sync(self) -> None:
        if self.path is None:
            return
        try:
            os.fsync(self._descriptor)
            folder = os.open(os.path.dirname(self.path), os.O_RDONLY)  # a new file's name must last too
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise TranscriptError(self.path, error) from None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _write(self, descriptor: int, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError as error:
            with suppress(OSError):  # leave no half line for a later record to follow
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            raise TranscriptError(self.path, error) from None


def read_header(first_line: bytes) -> Header | None:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        header = msgspec.json.decode(first_line, type=Header)
        return header if header.type == "run.start" else None
    return None


def open_locked(path: str) -> int:
    """For reading and appending, by this run alone. Makes the file and its folders."""
    try:
        if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
            raise InvalidInput(f"{path} is not a regular file, so it cannot hold a transcript.")
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError as error:
        raise TranscriptError(path, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InvalidInput(f"{path} is in use by another run.", code="in_use") from None
    return descriptor
