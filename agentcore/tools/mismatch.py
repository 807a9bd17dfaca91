"""Why an edit's `old_string` is not in the file, said so that the next try can succeed."""

import io
import unicodedata
from collections import Counter

from ..util.lazy_regex import lazy_regex
from ..util.redaction import MARKER
from .lines import LineReader, Redact, numbered, shared_length
from .worker import Checkpoint

_LINE_NUMBER = lazy_regex(r" *\d+\t")
_NO_WIDTH = lazy_regex("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_PLAIN_NAMES = {"": "the end of the line", " ": "a space", "\t": "a tab", "\r": "a carriage return"}
_MAX_SHOWN_LINES = 30
_SHOWN_WIDTH = 500
_COMPARED_WIDTH = 200
_MIN_LIKENESS = 0.6


def explain_mismatch(data: bytes, old_string: str, redact: Redact, checkpoint: Checkpoint) -> str:
    """Return the likely cause, with the nearest text and the first character in which it differs."""
    text = data.decode("utf-8-sig", errors="replace")
    wanted = old_string.strip("\r\n").split("\n")
    if hidden := [marker for marker in MARKER.findall(old_string) if marker not in text]:
        return f"{hidden[0]} stands for a secret that is hidden from you. Edit only the text around it."
    if all(map(_LINE_NUMBER.match, wanted)):
        return "It has read's line numbers: leave out the number and the tab that start each line."
    if "\ufffd" in old_string and "\ufffd".encode() not in data:
        return "\ufffd stands for bytes that are not UTF-8. Edit only the text around them."

    lines, wanted_lines = ([_squeezed(line) for line in part] for part in (text.split("\n"), wanted))
    if start := _same_but_for_whitespace(lines, wanted_lines):
        lead = f"The text at line {start} differs only in whitespace"
    elif start := _most_lines_alike(lines, wanted_lines) or _nearest_line(lines, wanted_lines, checkpoint):
        lead = f"The nearest text is at line {start}"
    else:
        return "Nothing in the file is like it. Read the file again."

    reader = LineReader(io.BytesIO(data), redact, checkpoint)
    reader.skip_to(start)
    shown = []
    for _ in wanted[:_MAX_SHOWN_LINES]:
        if (line := reader.read(_SHOWN_WIDTH)) is not None:
            shown.append(numbered(reader.number, line))
    if len(wanted) > _MAX_SHOWN_LINES:
        shown.append(f"[Read on from offset={reader.number + 1}]")
    return "\n".join([f"{lead}:", *shown, *_first_difference(shown, wanted)])


def _first_difference(shown: list[str], wanted: list[str]) -> list[str]:
    """Say where the lines first differ, if they do. It reads only what was shown, so no secret is told."""
    for index, (numbered_line, given) in enumerate(zip(shown, wanted, strict=False)):
        number, tab, line = numbered_line.partition("\t")
        given, offset = given.removesuffix("\r"), 0
        if not tab or "[REDACTED:" in line:
            break
        if index == 0:  # the text may start inside its first line
            if line.endswith(given):
                continue
            if not given[:1].isspace():
                offset = max(range(len(line) or 1), key=lambda at: shared_length(line[at:], given))
        if line[offset:] == given or (index == len(wanted) - 1 and line[offset:].startswith(given)):
            continue
        same = shared_length(line[offset:], given)
        if offset + same >= _SHOWN_WIDTH:
            break
        actual, expected = _name(line[offset + same :][:1]), _name(given[same : same + 1])
        return [
            f"At line {number}, column {offset + same + 1}, the file has {actual} where you have {expected}."
        ]
    return []


def _name(character: str) -> str:
    """Name a character so that it cannot be mistaken for one that looks the same."""
    if character in _PLAIN_NAMES:
        return _PLAIN_NAMES[character]
    if character.isascii() and character.isprintable():
        return f"`{character}`"
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _squeezed(line: str) -> str:
    """Remove white space and characters of no width."""
    return "".join(_NO_WIDTH.sub("", line).split())


def _same_but_for_whitespace(lines: list[str], wanted: list[str]) -> int | None:
    """Return the line at which the wanted text starts, if white space is ignored."""
    needle = "".join(wanted)
    if not needle or (position := "".join(lines).find(needle)) < 0:
        return None
    for number, line in enumerate(lines, 1):
        if (position := position - len(line)) < 0:
            return number
    return None


def _most_lines_alike(lines: list[str], wanted: list[str]) -> int | None:
    """Return the start that the lines in common imply. Each counts by its length: a lone `}` says little."""
    offsets = {line: offset for offset, line in enumerate(wanted) if line}
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines, 1):
        if line in offsets:
            votes[max(number - offsets[line], 1)] += len(line)
    return next((start for start, weight in votes.most_common(1) if weight > 3), None)


def _nearest_line(lines: list[str], wanted: list[str], checkpoint: Checkpoint) -> int | None:
    """Return the start implied by the line that is most like the longest one wanted."""
    from difflib import SequenceMatcher

    longest = max(wanted, key=len)
    matcher = SequenceMatcher(b=longest[:_COMPARED_WIDTH], autojunk=False)
    best, start = _MIN_LIKENESS, None
    for number, line in enumerate(lines if longest else (), 1):
        checkpoint()
        matcher.set_seq1(line[:_COMPARED_WIDTH])
        if matcher.real_quick_ratio() > best and matcher.quick_ratio() > best and matcher.ratio() > best:
            best, start = matcher.ratio(), max(number - wanted.index(longest), 1)
    return start
