"""The values that variables may have at one point of a line, and words with those values put in.

A variable that is not listed is unknown, so forgetting one is always safe: its words stay unknown.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from ...util.lazy_regex import lazy_regex
from .analysis import Word
from .limits import Quota
from .spelling import MANY, ONE, QUOTED, Spelling, arguments, has_braces, joined, marked, unsplit

MAX_VALUES = 64  # of one variable, and of all the variables in one command combined
MAX_VARIABLES = 64

Values = tuple[Word, ...]
Choice = Mapping[str, Word]  # one value for each variable

_REFERENCE = lazy_regex(r"\$([A-Za-z_]\w*+)|\$\{([A-Za-z_]\w*+)\}|\$\(pwd\)|`pwd`", re.ASCII)
_REFERENCES = lazy_regex(f"(?:{_REFERENCE.pattern})+", re.ASCII)
_EXPANSIONS = lazy_regex(f"{re.escape(ONE)}+|{re.escape(MANY)}+")
_BLANKS = lazy_regex(r"[ \t\n]+")
_SET_BY_BASH = lazy_regex(
    r"_|BASH\w*|COMP\w*|EPOCH\w+|DIRSTACK|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|MAILCHECK|MAPFILE|(?:OLD)?PWD"
    r"|OPTARG|OPTIND|PIPESTATUS|PPID|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL"
)


class Variables(Struct, frozen=True):
    """What is known of the variables. Every method returns a new object."""

    values: Mapping[str, Values] = {}
    tracking: bool = True  # off once an assignment or an expansion may not do what it says

    def assigning(self, name: str, values: Iterable[Word]) -> "Variables":
        """Record that the variable now has one of these values."""
        values = tuple(dict.fromkeys(values))
        others = self.without([name])
        useful = 0 < len(values) <= MAX_VALUES and all(v.literal or v.prefix or v.suffix for v in values)
        if (
            not (useful and others.tracking)
            or _SET_BY_BASH.fullmatch(name)
            or len(others.values) >= MAX_VARIABLES
        ):
            return others
        return Variables({**others.values, name: values})

    def without(self, names: Iterable[str]) -> "Variables":
        """Forget these variables. IFS decides how all others split, so a change of it ends the tracking."""
        names = set(names)
        if "IFS" in names:
            return UNTRACKED
        return Variables(
            {name: each for name, each in self.values.items() if name not in names}, self.tracking
        )

    def merged(self, other: "Variables | None") -> "Variables":
        """Return what holds if either of the two may."""
        if other is None or other is self:
            return self
        both = {
            name: tuple(dict.fromkeys(values + other.values[name]))
            for name, values in self.values.items()
            if name in other.values
        }
        few = {name: values for name, values in both.items() if len(values) <= MAX_VALUES}
        return Variables(few, self.tracking and other.tracking)

    def shared_with(self, other: "Variables") -> "Variables":
        """Keep only the variables that have the same values in both."""
        same = {name: values for name, values in self.values.items() if other.values.get(name) == values}
        return Variables(same, self.tracking and other.tracking)

    def choices(self, spellings: Iterable[Spelling]) -> list[Choice]:
        """List each combination of values for the known variables in these words. There is at least one."""
        used = (name for spelling in spellings for name in _names(spelling))
        names = [name for name in dict.fromkeys(used) if name in self.values]
        if math.prod(len(self.values[name]) for name in names) > MAX_VALUES:
            names = [name for name in names if len(self.values[name]) == 1]
        combinations = itertools.product(*(self.values[name] for name in names))
        return [dict(zip(names, values, strict=True)) for values in combinations]


UNTRACKED = Variables(tracking=False)


def expanded(spelling: Spelling, choice: Choice, quota: Quota) -> list[Word]:
    """Expand a word into arguments, with the chosen values put in and split where they are not quoted."""
    if has_braces(spelling.shape):  # braces come first, and `$x{a,b}` names other variables
        return arguments(spelling, quota)
    return [
        word for field in _fields(spelling, choice, quota, split=True) for word in arguments(field, quota)
    ]


def assigned_value(spelling: Spelling, choice: Choice, quota: Quota) -> Word:
    """Expand what follows the `=` of an assignment, where bash neither splits nor globs."""
    value = joined(_fields(spelling, choice, quota, split=False))
    home = value.shape.partition("/")[0] == "~"
    if "~" in (value.shape[1:] if home else value.shape) or (home and value.expands):
        return Word(value.text, literal=False)
    return Word(value.text, home=True) if home else unsplit(value)


def _names(spelling: Spelling) -> Iterator[str]:
    return (name for name, _ in _pieces(spelling) if name)


def _pieces(spelling: Spelling) -> Iterator[tuple[str, Spelling]]:
    """Cut a word into plain references, each with its variable's name, and the text around them."""
    done = 0
    for run in _EXPANSIONS.finditer(spelling.shape):
        if _REFERENCES.fullmatch(spelling.value, *run.span()):
            for reference in _REFERENCE.finditer(spelling.value, *run.span()):
                yield "", spelling.cut(done, reference.start())
                yield reference[1] or reference[2] or "PWD", spelling.cut(*reference.span())
                done = reference.end()
    yield "", spelling.cut(done)


def _fields(spelling: Spelling, choice: Choice, quota: Quota, *, split: bool) -> list[Spelling]:
    """Put the values in. An unquoted one may split the word into several, or leave nothing of it."""
    if spelling.shape.startswith("~") and not spelling.shape.startswith("~/"):
        return [spelling]  # a value must not become the name in `~name`
    fields: list[list[Spelling]] = [[]]
    at = 0
    for name, piece in _pieces(spelling):
        value, starts_word = choice.get(name), at == 0
        at += len(piece.value)
        if value is None:
            # A `~` after an empty value is not at the start of the word as it was written.
            fields[-1].append(piece if starts_word or not split else _with_plain_tilde(piece))
            continue
        quota.read(len(value.text))
        splits = split and MANY in piece.shape
        if value.home:
            fits = starts_word and spelling.value[at : at + 1] in ("", "/")
            fields[-1].append(_under_home(value) if fits and not (splits and _is_active(value)) else piece)
        elif not splits:
            fields[-1] += _as_quoted(value, piece)
        elif not value.literal or "\\" in value.text:
            fields[-1].append(piece)
        else:
            first, *others = map(_as_unquoted, _BLANKS.split(value.text))
            fields[-1].append(first)
            fields += [[other] for other in others]
    return [_with_plain_first_slash(field) for field in map(joined, fields) if field.value]


def _with_plain_tilde(piece: Spelling) -> Spelling:
    return piece._replace(shape=QUOTED + piece.shape[1:]) if piece.shape.startswith("~") else piece


def _with_plain_first_slash(field: Spelling) -> Spelling:
    """In `"$HOME/x"` the slash is quoted, and after a quoted slash a `~` would not be the home folder."""
    is_home = field.shape.startswith("~") and field.value.startswith("~/")
    return field._replace(shape="~/" + field.shape[2:]) if is_home else field


def _is_active(value: Word) -> bool:
    """Whether the value would be split or taken as a glob."""
    return re.search(r"[ \t\n*?\[]", value.text) is not None


def _under_home(value: Word) -> Spelling:
    """Spell a path under the home folder with an unquoted `~`."""
    return Spelling(value.text, value.text[:2] + QUOTED * len(value.text[2:]))


def _as_quoted(value: Word, reference: Spelling) -> list[Spelling]:
    if value.literal:
        return [marked(value.text, QUOTED)]
    return [marked(value.prefix, QUOTED), marked(reference.value, ONE), marked(value.suffix, QUOTED)]


def _as_unquoted(text: str) -> Spelling:
    """Of the characters in a value, only those of globs mean anything."""
    return Spelling(text, re.sub(r"[^*?\[\]]", QUOTED, text))
