"""A quick `git status` of the user's workspace, which obeys nothing in its config."""

import os
from contextlib import suppress

from msgspec import Struct

from ..util.dirs import remove_tree
from ..util.git import GitError, Repository, neutral_git, read_repository

MAX_INDEX_BYTES = 1 << 20  # about 10,000 files; beyond that, a status would hold up the first request

_TIMEOUT = 2  # seconds


class Head(Struct, frozen=True):
    commit: str | None  # None in a new repository
    branch: str | None  # None for a detached HEAD


class Status(Struct, frozen=True):
    branch: str | None
    changes: list[tuple[str, str]] | None  # git's short code and the path from the workspace; None if unknown


def read_head(repository: Repository) -> Head | None:
    """Return what is checked out, or None if git cannot read the repository."""
    try:
        answer = read_repository(repository.root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
        commit, name = os.fsdecode(answer).split("\n")[:2]
    except GitError:
        try:
            commit, name = (
                "",
                os.fsdecode(read_repository(repository.root, "symbolic-ref", "HEAD")).strip("\n"),
            )
        except GitError:
            return None
    return Head(commit or None, name.removeprefix("refs/heads/") if name.startswith("refs/") else None)


def read_status(repository: Repository, head: Head, workspace: str, scratch: str) -> Status:
    """Return the branch and the uncommitted changes. `scratch` is a free path for a folder."""
    changes = None
    with suppress(GitError, OSError):
        index = f"{repository.git_dir}/index"
        if not os.path.exists(index) or os.path.getsize(index) <= MAX_INDEX_BYTES:
            changes = _changes(repository, head.commit, workspace, scratch)
    return Status(head.branch, changes)


def _changes(
    repository: Repository, commit: str | None, workspace: str, scratch: str
) -> list[tuple[str, str]]:
    prefix = os.path.relpath(workspace, repository.root)
    os.mkdir(scratch, 0o700)
    try:
        git = neutral_git(f"{scratch}/git", repository.root, repository)
        if commit:
            with open(f"{git.git_dir}/HEAD", "w") as head:
                head.write(f"{commit}\n")
        # Modes are left out, since only the config says whether this file system keeps them.
        settings = (
            "-c",
            "core.fileMode=false",
            "-c",
            f"core.excludesFile={repository.common_dir}/info/exclude",
        )
        status = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--", prefix)
        output = git.using(GIT_INDEX_FILE=f"{repository.git_dir}/index")(*settings, *status, timeout=_TIMEOUT)
    finally:
        remove_tree(scratch)
    rows = os.fsdecode(output).split("\0")[:-1]
    return [(row[:2].strip(), row[3:].removeprefix(f"{prefix}/") or "./") for row in rows]
