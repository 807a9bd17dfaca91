"""Following `cd`: the folders that the shell may be in, and the paths that redirections name there."""

import posixpath
from typing import NamedTuple, TypeAlias

from ...util.lazy_regex import lazy_regex
from .analysis import Word
from .limits import MAX_FOLDERS, LimitExceeded

_MAX_PATH = 4096
_MAX_STACK = 16
_NOT_A_FILE = lazy_regex(r"/dev/(?:null|stdin|stdout|stderr|fd/[0-9]+)")
_CD_OPTION = lazy_regex(r"-[LPe@]+|--")


class Place(NamedTuple):
    """Each folder starts with `.`, `~` or `/`, and is None if it is known only at run time."""

    folder: str | None
    previous: str | None = None  # for `cd -`
    stack: tuple[str | None, ...] = ()  # for `popd`


Places: TypeAlias = frozenset[Place]

START: Places = frozenset({Place(".")})
NOWHERE: Places = frozenset()


class Outcome(NamedTuple):
    """Where the shell may be after a command. A `cd` is taken to work, unless the line tests for that."""

    succeeded: Places
    failed: Places
    stranded: Places = NOWHERE  # after a `cd` that failed

    @property
    def either(self) -> Places:
        return self.succeeded | self.failed

    @property
    def anywhere(self) -> Places:
        return self.succeeded | self.failed | self.stranded


def at(places: Places) -> Outcome:
    return Outcome(places, places)


def moved(places: Places, words: tuple[Word, ...]) -> Outcome:
    """Return the outcome of `cd`, `pushd` or `popd`."""
    if len(places) > MAX_FOLDERS:
        raise LimitExceeded(f"may be in more than {MAX_FOLDERS} different folders")
    operands = [word for word in words[1:] if not _CD_OPTION.fullmatch(word.text)]
    physical = any("P" in word.text for word in words[1:] if _CD_OPTION.fullmatch(word.text))
    after = frozenset(_move(place, words[0].text, operands, physical) for place in places)
    return Outcome(after, NOWHERE, places)


def inside(places: Places, folder: Word) -> Places:
    """Return where a program runs that changes to this folder itself, as `env -C` does."""
    return frozenset(Place(_resolve(place.folder, folder)) for place in places)


def paths(places: Places, target: Word) -> list[str]:
    """Return the files that a redirection may open. `..` stays, since its meaning depends on links."""
    found = {path for place in places if (path := _resolve(place.folder, target))}
    return sorted(_shortened(path) for path in found if not _NOT_A_FILE.fullmatch(path))


def _move(place: Place, program: str, operands: list[Word], physical: bool) -> Place:
    here, previous, stack = place
    if program == "popd" and not operands:
        return Place(stack[0], here, stack[1:]) if stack else Place(None, here)
    if program != "cd" and (len(operands) != 1 or operands[0].text.startswith(("+", "-"))):
        return Place(None, here)
    if program == "pushd":
        stack = (here, *stack[:_MAX_STACK])
    target = operands[0] if operands else Word("~", home=True)
    if target == Word("-"):
        return Place(previous, here, stack)
    folder = _resolve(here, target if target.text else Word("."))
    return Place(folder if physical or not folder else _normalised(folder), here, stack)


def _resolve(folder: str | None, target: Word) -> str | None:
    if not target.literal or not target.text:
        return None
    if target.home or target.text.startswith("/"):
        return target.text
    if folder is None or len(folder) > _MAX_PATH:
        return None
    return posixpath.join(folder, target.text)


def _normalised(folder: str) -> str:
    """Resolve `..` by the text alone, as `cd` does whatever links there are."""
    root, _, rest = folder.partition("/")
    if not root:
        return posixpath.normpath("/" + rest.lstrip("/"))
    rest = posixpath.normpath(rest.lstrip("/"))
    return root if rest == "." else f"{root}/{rest}"


def _shortened(path: str) -> str:
    if path == "~":
        return "~/"
    return path[2:] if path.startswith("./") and path[2:3] not in ("", "~", "/") else path
