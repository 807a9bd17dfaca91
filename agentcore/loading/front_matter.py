"""Splitting off front matter: YAML between two `---` lines at the top of a text."""

import re

from ..util.lazy_regex import lazy_regex
from .yaml_nodes import DocumentError, Node, parse_document

_OPENING = lazy_regex(r"\s*---[ \t]*\n")
_CLOSING = lazy_regex(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)


def split_front_matter(text: str, file: str) -> tuple[Node, str]:
    """Return the front matter (an empty mapping if there is none) and the text after it."""
    opening = _OPENING.match(text)
    if opening is None:
        return Node({}, file, 1), text
    first_line = opening[0].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise DocumentError(
            file, first_line - 1, "The front matter never ends.", "Close it with a `---` line."
        )
    front = parse_document(text[opening.end() : closing.start()], file, first_line)
    if not isinstance(front.value, dict):
        raise front.error("Front matter is a mapping.", "Write it as `key: value` lines.")
    return front, text[closing.end() :]
