"""Turning a word as it is written into the arguments that it becomes: braces, tildes and globs."""

import itertools
import math
import re
from typing import NamedTuple

from ...util.lazy_regex import lazy_regex
from .analysis import Word
from .limits import Quota

# The marks in a shape. None of these characters can stand unquoted for itself.
QUOTED = '"'
DOLLAR = "'"  # a `$` that starts no expansion
ONE = "$"  # an expansion that stays within its word
MANY = " "  # an expansion that may split into any words

# Stands for `""` in a value, so that the shape has a place for its mark. No command line holds a NUL.
NOTHING = "\0"

_MAX_BRACE_WORDS = 256
_SPECIAL = lazy_regex(r"[$ *?\[{~]")
_EXPANDED = lazy_regex(r"[$ ]")
_BRACES = lazy_regex(
    r"\{(?:(?P<list>[^{},]*+,[^{}]*+)"
    r"|(?P<numbers>(?:0|[1-9][0-9]{0,8})\.\.(?:0|[1-9][0-9]{0,8}))"
    r"|[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])\}"
)
_ANSI_ESCAPE = lazy_regex(
    r"\\(?:([0-7]{1,3})|(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})|(.))", re.DOTALL
)
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class Spelling(NamedTuple):
    """A word's characters, and beside each the same character if it is unquoted, or else a mark."""

    value: str
    shape: str

    def cut(self, start: int, end: int | None = None) -> "Spelling":
        return Spelling(self.value[start:end], self.shape[start:end])

    @property
    def text(self) -> str:
        return self.value.replace(NOTHING, "")

    @property
    def expands(self) -> bool:
        return ONE in self.shape or MANY in self.shape


def marked(text: str, mark: str) -> Spelling:
    text = text or NOTHING
    return Spelling(text, mark * len(text))


def joined(pieces: list[Spelling] | tuple[Spelling, ...]) -> Spelling:
    if len(pieces) == 1:
        return pieces[0]
    return Spelling("".join(piece.value for piece in pieces), "".join(piece.shape for piece in pieces))


def ansi_c(body: str) -> Spelling:
    """Decode the inside of `$'...'`. Escapes that depend on the locale or end the text are left unknown."""
    pieces = []
    done = 0
    for escape in _ANSI_ESCAPE.finditer(body):
        octal, hexadecimal, letter = escape.groups()
        code = 0 if letter else int(octal, 8) if octal else int(hexadecimal[1:], 16)
        if letter in ("c", "x") or not (letter or 0 < code < 128):
            return marked(body, ONE)
        pieces += [body[done : escape.start()], _ANSI_LETTERS.get(letter, escape[0]) if letter else chr(code)]
        done = escape.end()
    return marked("".join(pieces) + body[done:], QUOTED)


def arguments(spelling: Spelling, quota: Quota) -> list[Word]:
    """Expand a word into the arguments that a command would get."""
    if not _SPECIAL.search(spelling.shape):
        return [Word(spelling.text)]
    if not has_braces(spelling.shape):
        return [_argument(spelling)]
    choices = _brace_choices(spelling)
    count = math.prod(map(len, choices))
    if not choices or count > _MAX_BRACE_WORDS:
        start = _argument(spelling.cut(0, spelling.shape.index("{")))
        prefix = start.text if start.literal and not start.home and MANY not in spelling.shape else ""
        return [Word(spelling.text, literal=False, many=True, prefix=prefix)]
    quota.read(count * len(spelling.value))
    return [_argument(word) for word in map(joined, list(itertools.product(*choices))) if word.value]


def unsplit(spelling: Spelling) -> Word:
    """Expand a word where bash neither splits nor globs, such as the value in an assignment."""
    expansion = _EXPANDED.search(spelling.shape)
    if not expansion:
        return Word(spelling.text)
    return Word(spelling.text, literal=False, prefix=spelling.cut(0, expansion.start()).text)


def has_braces(shape: str) -> bool:
    inside = shape.partition("{")[2].rpartition("}")[0]
    return "," in inside or ".." in inside


def _brace_choices(spelling: Spelling) -> list[list[Spelling]]:
    """List the alternatives for each stretch of the word. Empty for nested, odd or many braces."""
    remainder, groups = _BRACES.subn("", spelling.shape)
    if has_braces(remainder) or 2**groups > _MAX_BRACE_WORDS:
        return []
    choices = []
    done = 0
    for braces in _BRACES.finditer(spelling.shape):
        choices += [[spelling.cut(done, braces.start())], _alternatives(spelling, braces)]
        done = braces.end()
    return [*choices, [spelling.cut(done)]]


def _alternatives(spelling: Spelling, braces: re.Match[str]) -> list[Spelling]:
    if braces["list"]:
        commas = [at for at in range(*braces.span()) if spelling.shape[at] in "{,}"]
        return [spelling.cut(start + 1, end) for start, end in itertools.pairwise(commas)]
    ends = braces[0][1:-1].split("..")
    first, last = map(int, ends) if braces["numbers"] else map(ord, ends)
    step = 1 if first <= last else -1
    codes = range(first, last + step, step)[: _MAX_BRACE_WORDS + 1]
    return [marked(str(code) if braces["numbers"] else chr(code), QUOTED) for code in codes]


def _argument(spelling: Spelling) -> Word:
    shape = spelling.shape
    if MANY in shape:
        return Word(spelling.text, literal=False, many=True)
    glob = "*" in shape or "?" in shape or "]" in shape.partition("[")[2]
    if glob and ONE in shape and "[" in shape:
        return Word(spelling.text, literal=False, many=True)
    tilde = shape.partition("/")[0] if shape.startswith("~") else ""
    varying = "$*?[]" if glob else ONE
    starts = [at for at in map(shape.find, varying) if at >= 0]
    if not starts and (tilde in ("", "~") or QUOTED in tilde):
        return Word(spelling.text, home=tilde == "~")
    end = max(len(tilde), *(shape.rfind(mark) + 1 for mark in varying))
    prefix = "/" if tilde == "~" else "" if tilde else spelling.cut(0, min(starts)).text
    return Word(spelling.text, literal=False, many=glob, prefix=prefix, suffix=spelling.cut(end).text)
