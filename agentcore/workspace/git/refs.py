"""Reading and changing refs, stashes and reflogs, through git."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ...util.git import Git, GitError
from ...util.lazy_regex import lazy_regex

Refs = dict[str, str]  # a name, and an object id or "ref: NAME"

STASH = "refs/stash"
REMOTE = "refs/remotes/"
SAVED = "refs/agent/"  # where work goes that cannot take its own place

_SYMBOLIC = "ref: "
_PER_WORKTREE = ("refs/bisect/", "refs/worktree/", "refs/rewritten/")
_LOG_LINE = lazy_regex(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\n\t\0]*> \d+ [-+]\d{4}(?:\t[^\n\0]*)?\n")


class Update(NamedTuple):
    name: str
    old: str | None
    new: str | None


class Stash(NamedTuple):
    commit: str
    message: str


def is_symbolic(value: str | None) -> bool:
    return value is not None and value.startswith(_SYMBOLIC)


def is_per_worktree(name: str) -> bool:
    return name.startswith(_PER_WORKTREE)


def object_ids(values: Iterable[str | None]) -> set[str]:
    return {value for value in values if value and not is_symbolic(value)}


def read_refs(git: Git) -> Refs:
    rows = (
        line.split(" ") for line in git.lines("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
    )
    return {name: _SYMBOLIC + target if target else value for name, value, target in rows}


def resolve(git: Git, names: Collection[str]) -> Refs:
    """Return the object id of each name or id for which the repository has an object."""
    if not names:
        return {}
    answers = git.lines("cat-file", "--batch-check=%(objectname)", feed=names)
    return {name: answer for name, answer in zip(names, answers, strict=True) if " " not in answer}


def differences(old: Refs, new: Refs) -> list[Update]:
    names = sorted({name for name, _ in old.items() ^ new.items()})
    return [Update(name, old.get(name), new.get(name)) for name in names]


def update_refs(git: Git, updates: Sequence[Update], message: str) -> None:
    """Make these updates, each only if the ref still has its old value. Raises `GitError`.

    They are one transaction, but for what git cannot put in one: symbolic refs, and `a` giving way to `a/b`.
    """
    plain = [each for each in updates if not (is_symbolic(each.old) or is_symbolic(each.new))]
    made = [each.name for each in plain if each.old is None]
    first = [each for each in plain if not each.new and any(clash(each.name, name) for name in made)]
    for group in filter(None, (first, [each for each in plain if each not in first])):
        commands = ["start", *map(_command, group), "commit"]
        git.lines("update-ref", "--no-deref", "-m", message, "--stdin", feed=commands)
    for name, _, new in (each for each in updates if is_symbolic(each.old) or is_symbolic(each.new)):
        if new is None:
            git("symbolic-ref", "--delete", name)
        else:
            set_ref(git, name, new, message)


def set_ref(git: Git, name: str, value: str, message: str) -> None:
    """Set a ref that may be symbolic, before or after. Git cannot check the old value of those."""
    if is_symbolic(value):
        git("symbolic-ref", "--", name, value.removeprefix(_SYMBOLIC))
    else:
        git("update-ref", "--no-deref", "-m", message, "--", name, value)


def read_stashes(git: Git) -> list[Stash]:
    """Return the stash list, oldest first."""
    if not git.succeeds("reflog", "exists", STASH):
        return []
    lines = git.lines("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--")
    return [Stash(*line.partition(" ")[::2]) for line in reversed(lines)]


def add_stash(git: Git, stash: Stash) -> None:
    git("update-ref", "--create-reflog", "-m", stash.message or "stash", STASH, stash.commit)


def drop_stash(git: Git, stash: Stash) -> None:
    stashes = read_stashes(git)
    if stashes == [stash]:
        git("update-ref", "-d", STASH, stash.commit)
    elif stash in stashes:
        git("reflog", "delete", "--updateref", "--rewrite", f"{STASH}@{{{stashes[::-1].index(stash)}}}")


def new_log_lines(old: bytes, new: bytes) -> dict[bytes, set[str]]:
    """Return the well-formed lines that a reflog has gained, each with the objects that it names."""
    known = set(old.splitlines(keepends=True))
    found = (_LOG_LINE.fullmatch(line) for line in new.splitlines(keepends=True) if line not in known)
    return {line[0]: {os.fsdecode(id) for id in line.groups() if id.strip(b"0")} for line in found if line}


def is_rewound(git: Git, old: str, new: str) -> bool:
    """Whether a ref's new history lacks its old commit."""
    is_plain = not (is_symbolic(old) or is_symbolic(new))
    return is_plain and not git.succeeds("merge-base", "--is-ancestor", old, new)


def is_contended(error: GitError) -> bool:
    """Whether another git held a lock, or changed a ref first."""
    return bool(re.search(r"(?i)\.lock|(?:cannot|could not|unable to) lock", str(error)))


def _command(update: Update) -> str:
    if update.new is None:
        return f"delete {update.name} {update.old}"
    if update.old is None:
        return f"create {update.name} {update.new}"
    return f"update {update.name} {update.new} {update.old}"


def clash(one: str, other: str) -> bool:
    """Whether two refs cannot both exist, as `a` and `a/b`."""
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")
