"""A quick `git status` of the user's workspace, which obeys nothing in its config."""

import os
from contextlib import suppress

from msgspec import Struct

from ..util.dirs import remove_tree
from ..util.git import GitError, Repository, neutral_git, read_repository

Change = tuple[str, str]  # git's short code, and the path from the workspace

MAX_INDEX_BYTES = 1 << 20  # about 10,000 files; beyond that, a status would hold up the first request

_TIMEOUT = 2  # seconds


class Head(Struct, frozen=True):
    commit: str | None  # None in a new repository
    branch: str | None  # None for a detached HEAD


def read_head(repository: Repository) -> Head | None:
    """Return what is checked out, or None if git cannot read the repository."""
    with suppress(GitError):
        answer = read_repository(repository.root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
        commit, ref = os.fsdecode(answer).split("\n")[:2]
        return Head(commit, _branch(ref))
    with suppress(GitError):
        ref = os.fsdecode(read_repository(repository.root, "symbolic-ref", "HEAD")).strip("\n")
        return Head(None, _branch(ref))
    return None


def read_changes(repository: Repository, head: Head, workspace: str, scratch: str) -> list[Change] | None:
    """Return the uncommitted changes, or None if they are unknown. `scratch` is a free path for a folder."""
    with suppress(GitError, OSError):
        index = f"{repository.git_dir}/index"
        if not os.path.exists(index) or os.path.getsize(index) <= MAX_INDEX_BYTES:
            return _changes(repository, head.commit, workspace, scratch)
    return None


def _branch(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/") else None


def _changes(repository: Repository, commit: str | None, workspace: str, scratch: str) -> list[Change]:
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
