"""Making untrusted text safe to store, send and show."""

import codecs
from collections.abc import Iterable, Sequence

from .lazy_regex import lazy_regex

_SURROGATES = lazy_regex("[\ud800-\udfff]")
_ESCAPE_SEQUENCES = lazy_regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = lazy_regex(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# In UTF-8: controls that JSON lets stand, what many readers take for line ends, and CI log commands.
_ACTIVE_IN_JSON = lazy_regex(rb"\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|#(?=#(?:vso)?\[)")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode an operator's file: UTF-8, or UTF-16 with a byte order mark, as PowerShell saves it."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors)


def valid_unicode(text: str) -> str:
    """Replace the lone surrogates that undecodable file names and arguments arrive as."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def plain(text: str) -> str:
    """Remove escape sequences and all control characters but newline and tab."""
    text = _ESCAPE_SEQUENCES.sub("", valid_unicode(text))
    return _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def inert_json(encoded: bytes) -> bytes:
    """Re-escape JSON so that it stays one line and does nothing in a terminal or a CI log."""
    if encoded.isascii() and b"##" not in encoded:
        return encoded
    return _ACTIVE_IN_JSON.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), encoded)


def one_line(text: str, width: int = 120) -> str:
    """Shorten a text to one line for a person to read. Whatever is left out leaves a visible mark."""
    head = " ".join(text[: width * 100].split())
    line = _CONTROLS.sub("\ufffd", valid_unicode(head))
    return line if len(line) <= width and len(text) <= width * 100 else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 file" and "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_names(names: Sequence[str], limit: int = 10) -> str:
    """Join the first names with commas, and say how many are left out."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to end an error with: the nearest choice, or else all of them."""
    import difflib

    known = sorted(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."
