"""The `edit` tool. It works on bytes, so that all outside the edit stays as it is, in any encoding."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from ..contracts.tool import Arguments, Tool
from ..contracts.tool_context import ToolContext
from ..errors import ToolError
from ..policy.rules import Effect
from ..util.text import count
from .text_file import TextFile
from .worker import in_thread

_ENDING = re.compile(rb"(?:\r\n|(?<!\r)\n)")
_MAX_LISTED = 10


class Replacement(Arguments, frozen=True):
    old_string: str
    new_string: str
    replace_all: bool = False


class EditArguments(Arguments, frozen=True):
    path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: list[Replacement] = []

    def __post_init__(self) -> None:
        given = [text is not None for text in (self.old_string, self.new_string)]
        if self.edits and (self.old_string or self.new_string):
            raise ValueError("Give either edits, or old_string and new_string")
        if not self.edits and not all(given):
            raise ValueError("Give old_string and new_string, or a list of edits")

    @property
    def replacements(self) -> list[Replacement]:
        single = Replacement(self.old_string or "", self.new_string or "")
        return [
            structs.replace(each, replace_all=each.replace_all or self.replace_all)
            for each in self.edits or [single]
        ]


class EditTool(Tool[EditArguments]):
    name = "edit"
    description = (
        "Replace exact text in a file. old_string must occur once, unless replace_all is set. "
        "Or give edits, which apply in order, all or none."
    )
    arguments = EditArguments
    needs = "write"

    def effects(self, args: EditArguments) -> list[Effect]:
        return [Effect("write", args.path)]

    async def run(self, args: EditArguments, context: ToolContext) -> str:
        # Nothing is awaited between the read and the write, so no other agent's edit is lost.
        file = TextFile.load(context.files, args.path)
        content, total, places = file.content, 0, []
        for number, replacement in enumerate(args.replacements, 1):
            try:
                content, times, lines = await _apply(replacement, content, context)
            except ToolError as error:
                which = f"nothing was changed. Edit {number} of {len(args.edits)}: " if args.edits else ""
                raise ToolError(f"{args.path}: {which}{error}") from None
            total += times
            places += lines
        warning = file.save(context.files, content)
        return f"Edited {args.path}: {count(total, 'replacement')}, at {_listed(places)}.{warning}"


async def _apply(edit: Replacement, data: bytes, context: ToolContext) -> tuple[bytes, int, list[int]]:
    """Return the new content, the number of replacements and their first lines. It awaits only to fail."""
    old, new = _ENDING.split(edit.old_string.encode()), _ENDING.split(edit.new_string.encode())
    if not edit.old_string:
        raise ToolError("old_string is empty. To create a file or replace all of it, use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, line endings aside: nothing to change.")
    wanted = re.compile(_ENDING.pattern.join(map(re.escape, old)))
    places = list(islice(_lines_of(wanted, data), _MAX_LISTED + 1))
    if not places:
        from .mismatch import explain_mismatch

        hint = await in_thread(lambda stop: explain_mismatch(data, edit.old_string, context.redact, stop))
        raise ToolError(f"old_string was not found. {hint}")
    if len(places) > 1 and not edit.replace_all:
        raise ToolError(
            f"old_string occurs more than once, at {_listed(places)}. "
            "Add neighbouring text to single one out, or set replace_all."
        )
    return *_replace(wanted, data, old, new), places


def _lines_of(wanted: re.Pattern[bytes], data: bytes) -> Iterator[int]:
    """Yield the line at which each occurrence starts. Overlapping ones count, as either may be meant."""
    position = 0
    while found := wanted.search(data, position):
        yield data.count(b"\n", 0, found.start()) + 1
        position = found.start() + 1


def _listed(places: list[int]) -> str:
    lines = dict.fromkeys(map(str, places[:_MAX_LISTED]))
    more = " and more" if len(places) > _MAX_LISTED else ""
    return f"{'line' if len(lines) == 1 else 'lines'} {', '.join(lines)}{more}"


def _replace(wanted: re.Pattern[bytes], data: bytes, old: list[bytes], new: list[bytes]) -> tuple[bytes, int]:
    """Replace each occurrence. Lines keep their own endings, and added ones take their neighbour's."""
    shared = min(len(old), len(new)) - 1
    same_tail = next((at for at in range(shared) if old[-2 - at] != new[-2 - at]), shared)
    added = len(new) - len(old)

    def replacement(found: re.Match[bytes]) -> bytes:
        endings = _ENDING.findall(found[0])
        split = len(endings) - same_tail
        fresh = [_ending_near(data, found.start())] * added if added > 0 else []
        endings = [*endings[: split + min(added, 0)], *fresh, *endings[split:], b""]
        return b"".join(line + ending for line, ending in zip(new, endings, strict=True))

    return wanted.subn(replacement, data)


def _ending_near(data: bytes, position: int) -> bytes:
    """Return the ending of the line at `position`, or of the line before if it has none."""
    if (newline := data.find(b"\n", position)) < 0:
        newline = data.rfind(b"\n")
    return b"\r\n" if data.endswith(b"\r\n", 0, newline + 1) else b"\n"
