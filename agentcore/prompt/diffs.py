"""A unified diff as its files: which of them are generated, and how to divide it into parts that fit."""

import codecs
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from ..util.lazy_regex import lazy_regex

_HUNK = lazy_regex(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_GIT_HEADER = lazy_regex(r'diff --git (?:"?\w/)?(.+?)"? (?:"?\w/)?\1"?$|diff --(?:cc|combined) (.+)')
_NO_FILE = "/dev/null"

_GENERATED_NAMES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved", "pylock*.toml"),
    *("*.min.js", "*.min.css", "*.js.map", "*.css.map"),
    *("*.pb.go", "*.pb.cc", "*.pb.h", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.generated.*", "*.g.dart"),
)
_GENERATED_MARK = lazy_regex(r"@generated\b|(?i:generated\b.{0,200}\bdo not edit)")
_MARK_WITHIN_LINES = 5


class FileDiff(Struct):
    """One file's part of a diff. What stands between files, as a commit's message, has no path."""

    path: str
    lines: list[str]  # with their endings
    line_ranges: list[tuple[int, int]]  # of each hunk: in the new file, or in the old one if it is deleted

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def is_generated(self) -> bool:
        """Whether its name or its first lines say that a program wrote it."""
        name = self.path.rpartition("/")[2]
        if any(fnmatchcase(name, pattern) for pattern in _GENERATED_NAMES):
            return True
        if not self.line_ranges or self.line_ranges[0][0] > 1:
            return False
        header, *body = self.lines[self.header_length : self.header_length + 1 + _MARK_WITHIN_LINES]
        # A change must not hide a hand-written file from its reviewer by adding the mark to it.
        trusted = "+" if header.startswith("@@ -0,0") else " "
        return any(line.startswith(trusted) and _GENERATED_MARK.search(line[:500]) for line in body)

    @property
    def header_length(self) -> int:
        """The number of lines before the first hunk."""
        return next((at for at, line in enumerate(self.lines) if _HUNK.match(line)), 0)


def split_diff(diff: str) -> list[FileDiff]:
    """Split a diff at each file. The pieces joined are the diff again, whatever it holds."""
    files = [FileDiff("", [], [])]
    lines = re.findall(r"[^\n]*\n|[^\n]+", diff)
    old_left = new_left = 0  # lines that the current hunk still owes, which may look like headers
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        file = files[-1]
        if (old_left > 0 or new_left > 0) and line[0] in " +-\\\r\n":
            old_left -= line[0] not in "+\\"
            new_left -= line[0] not in "-\\"
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = map(int, hunk.groups("1"))
            start, length = (new, new_left) if new else (old, old_left)
            file.line_ranges.append((start, start + max(length, 1) - 1))
        elif line.startswith("diff --"):
            old_left = new_left = 0
            named = _GIT_HEADER.match(line.rstrip("\r\n"))
            files.append(FileDiff((named[1] or named[2]) if named else "", [], []))
        elif line.startswith(("rename to ", "copy to ")) and not file.line_ranges:
            file.path = _unquoted(line.partition(" to ")[2].rstrip("\r\n"))
        elif line.startswith("--- ") and following.startswith("+++ "):
            if file.line_ranges or not (file.lines and file.lines[0].startswith("diff --")):
                files.append(FileDiff("", [], []))
            files[-1].path = _path_in(line, following)
        elif file.line_ranges and line[0] != "\\":
            files.append(FileDiff("", [], []))
        files[-1].lines.append(line)
    return [file for file in files if file.lines]


def divide(files: Iterable[FileDiff], size: int) -> list[str]:
    """Pack files into parts of about `size` bytes at most. Only a file that fits in no part is split."""
    parts = [""]
    used = 0
    for piece in (piece for file in files for piece in _pieces(file, size)):
        length = _bytes(piece)
        if used and used + length > size:
            parts.append("")
            used = 0
        parts[-1] += piece
        used += length
    return parts


def _pieces(file: FileDiff, size: int) -> Iterator[str]:
    """Split one file's diff. Each piece repeats the header, and says at which line it goes on."""
    header = "".join(file.lines[: file.header_length])
    piece, used, number = [header], _bytes(header), 0
    for line in file.lines[file.header_length :]:
        hunk = _HUNK.match(line)
        for start in range(0, len(line), step := max(size // 4, 1)):  # one line may be too long, too
            segment = line[start : start + step]
            if len(piece) > 1 and used + _bytes(segment) > size:
                yield "".join(piece)
                goes_on = "" if hunk or not number else f"@@ goes on at line {number} of the new file @@\n"
                piece, used = [header + goes_on], _bytes(header + goes_on)
            piece.append(segment)
            used += _bytes(segment)
        if hunk:
            number = int(hunk[3])
        elif number and line[0] not in "-\\":
            number += 1
    yield "".join(piece)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _path_in(old_header: str, new_header: str) -> str:
    """Return the path that a `---` and a `+++` line name, without git's `a/` and `b/`."""
    old, new = (_unquoted(line[4:].rstrip("\r\n").partition("\t")[0]) for line in (old_header, new_header))
    path = old if new == _NO_FILE else new
    has_prefix = old[:2] != new[:2] and re.match(r"[abciow]/", path)
    return path[2:] if has_prefix else path


def _unquoted(path: str) -> str:
    """Undo the C-style quoting that git gives a path with unusual characters."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*"', path):
        return path
    unescaped = codecs.decode(path[1:-1].encode(errors="replace"), "unicode_escape")
    return unescaped.encode("latin-1").decode(errors="replace")
