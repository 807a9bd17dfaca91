"""Reading the `*** Begin Patch` format, which OpenAI calls V4A."""

from typing import Literal

from msgspec import Struct

from ...errors import ToolError
from ...util.lazy_regex import lazy_regex
from ...util.text import one_line

MAX_FILES = 100

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_FILE = lazy_regex(r"\*\*\* (Add|Update|Delete) File: *(\S.*?)\s*")
_MOVE = lazy_regex(r"\*\*\* Move to: *(\S.*?)\s*")
_LINE_NUMBERS = lazy_regex(r"-\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")  # of a unified diff, which are not trusted


class Hunk(Struct):
    """One change to a file. Each of its lines starts with a space, `-` or `+`."""

    anchors: list[str] = []  # lines above it, such as a class and a method, which say where it is
    lines: list[str] = []
    at_end: bool = False

    def side(self, sign: Literal["-", "+"]) -> list[str]:
        """Return its lines as they are before the change (`-`), or after it (`+`)."""
        return [line[1:] for line in self.lines if line[0] in (" ", sign)]


class FilePatch(Struct):
    action: str  # Add, Update or Delete
    path: str
    move_to: str | None = None
    hunks: list[Hunk] = []  # a file that is added has one

    def text(self, sign: Literal["-", "+"]) -> str:
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.side(sign))


def parse_patch(patch: str) -> list[FilePatch]:
    """Parse a patch. A fence or a here-document around it is passed over."""
    lines = patch.replace("\r\n", "\n").split("\n")
    marks = [line.rstrip() for line in lines]
    start = next((at for at, line in enumerate(marks) if line.lstrip() == _BEGIN), None)
    if start is None or _END not in marks[start:]:
        raise ToolError(f"A patch starts with the line `{_BEGIN}`, and ends with the line `{_END}`.")
    end = len(marks) - 1 - marks[::-1].index(_END)
    if any(map(_FILE.fullmatch, [*lines[:start], *lines[end:]])):
        raise ToolError(f"A file is named outside `{_BEGIN}` and `{_END}`. Put all files between them.")
    files: list[FilePatch] = []
    for number in range(start + 1, end):
        line = lines[number]
        if header := _FILE.fullmatch(line):
            files.append(FilePatch(header[1], header[2]))
        elif not line and _only_blanks_remain(lines, number):
            continue
        elif not (files and _add_line(files[-1], line)):
            raise ToolError(f"Line {number + 1} of the patch, `{one_line(line)}`: {_expected(files)}")
    if not 0 < len(files) <= MAX_FILES:
        raise ToolError(f"A patch changes from 1 to {MAX_FILES} files, and this one has {len(files)}.")
    for file in files:
        file.hunks = [hunk for hunk in file.hunks if hunk.lines]
        if file.action == "Update" and not (file.hunks or file.move_to):
            raise ToolError(f"The patch has no change for {file.path}.")
    return files


def _only_blanks_remain(lines: list[str], number: int) -> bool:
    """Return whether the empty lines from here on only set off the next header."""
    following = next(lines[at] for at in range(number, len(lines)) if lines[at])
    return following.startswith(("*** ", "@@")) and following.rstrip() != "*** End of File"


def _add_line(file: FilePatch, line: str) -> bool:
    """Add a line to a file's patch, and return whether it belongs there."""
    if file.action != "Update":
        if file.action == "Delete" or line[:1] not in ("+", ""):
            return False
        file.hunks = file.hunks or [Hunk()]
        file.hunks[0].lines.append(line or "+")
        return True
    if (move := _MOVE.fullmatch(line)) and not file.hunks:
        file.move_to = move[1]
        return True
    if not file.hunks or (line.startswith("@@") and file.hunks[-1].lines):
        file.hunks.append(Hunk())
    hunk = file.hunks[-1]
    if line.startswith("@@"):
        if (anchor := line[2:].strip()) and not _LINE_NUMBERS.fullmatch(anchor):
            hunk.anchors.append(anchor.removesuffix(" @@"))
    elif line.rstrip() == "*** End of File":
        hunk.at_end = True
    elif line[:1] in (" ", "-", "+", ""):
        hunk.lines.append(line or " ")  # models leave out the space of an empty line
    else:
        return line.startswith("\\ No newline")
    return True


def _expected(files: list[FilePatch]) -> str:
    if files and files[-1].action == "Add":
        return "each line of a new file starts with +."
    if files and files[-1].action == "Update":
        return "each line of a change starts with @@, a space, - or +."
    return "expected `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`."
