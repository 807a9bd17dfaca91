"""Comparing two wildcard patterns for one name, without knowing any name."""

import re
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?]|\[!?\]?[^\]]*\]")
_UNKNOWN = "\0"  # stands for whatever a wildcard matched; no pattern spells it out


def is_wild(pattern: str) -> bool:
    return _WILDCARD.search(pattern) is not None


def literal_parts(pattern: str) -> list[str]:
    """The text before, between and after the wildcards."""
    return _WILDCARD.split(pattern)


def stand_in(pattern: str) -> str:
    """A name that a pattern of text and `*` matches only if it matches all that this pattern does."""
    return _WILDCARD.sub(_UNKNOWN, pattern)


def counts_characters(pattern: str) -> bool:
    """Such a pattern could take a stand-in's unknown stretch for one character."""
    return "?" in pattern or "[" in pattern


def covers(outer: str, inner: str) -> bool:
    if outer == inner:
        return True
    return not (is_wild(inner) and counts_characters(outer)) and fnmatchcase(stand_in(inner), outer)


def may_overlap(first: str, second: str) -> bool:
    if not (is_wild(first) and is_wild(second)):
        return fnmatchcase(first, second) or fnmatchcase(second, first)
    (start, *_, end), (other_start, *_, other_end) = literal_parts(first), literal_parts(second)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return starts_agree and (end.endswith(other_end) or other_end.endswith(end))
