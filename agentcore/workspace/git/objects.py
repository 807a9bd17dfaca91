"""Moving objects into the real repository. Each is hashed again on the way, so none can pose as another."""

import hashlib
import os
import shutil
from collections.abc import Collection

from ...util.git import Git, GitError
from ...util.lazy_regex import lazy_regex
from .. import nofollow
from ..snapshot import scan
from .refs import resolve

_LOOSE = lazy_regex(r"[0-9a-f]{2}/[0-9a-f]{38,62}")
_PACK = lazy_regex(r"pack/[\w-]+\.pack")
_LFS_OBJECT = lazy_regex(r"([0-9a-f]{2})/([0-9a-f]{2})/(\1\2[0-9a-f]{60})")
_UNPACK_LIMIT = 100  # as for a fetch: fewer objects than this are stored loose


def import_objects(source: str, git: Git, scratch: str, *, is_partial: bool) -> list[GitError]:
    """Store all objects of the folder `source` where `git` keeps its own. Returns what went wrong."""
    errors = []
    names = _regular_files(source)
    for name in filter(_PACK.fullmatch, names):
        is_promised = is_partial and f"{name.removesuffix('.pack')}.promisor" in names
        try:
            with nofollow.open_file(f"{source}/{name}") as pack:
                git("index-pack", "--stdin", *(["--promisor"] if is_promised else []), stdin=pack)
        except GitError as error:
            errors.append(error)
    if loose := list(filter(_LOOSE.fullmatch, names)):
        try:
            _import_loose(source, loose, git, scratch)
        except GitError as error:
            errors.append(error)
    return errors


def import_lfs_objects(source: str, target: str) -> None:
    """Copy each file of Git LFS that the real store lacks, if its content is what its name says."""
    for name in _regular_files(source):
        if (found := _LFS_OBJECT.fullmatch(name)) and not os.path.exists(f"{target}/{name}"):
            with nofollow.open_file(f"{source}/{name}") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == found[3]:
                    file.seek(0)
                    with nofollow.replacing(f"{target}/{name}") as copy:
                        shutil.copyfileobj(file, copy)


def incomplete(git: Git, tips: Collection[str], known: Collection[str]) -> set[str]:
    """Return the tips that lack an object. The history of the `known` ones is not looked at."""

    def lacking(group: list[str]) -> set[str]:
        walk = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
        if not group or git.succeeds(*walk, feed=[*group, *(f"^{tip}" for tip in known)]):
            return set()
        half = len(group) // 2
        return lacking(group[:half]) | lacking(group[half:]) if half else set(group)

    present = resolve(git, tips)
    return lacking(list(present)) | {tip for tip in tips if tip not in present}


def _import_loose(source: str, names: list[str], git: Git, scratch: str) -> None:
    """Git reads them from a folder of ours, since the source's list of alternates is not to be trusted."""
    for name in names:
        os.makedirs(os.path.dirname(copy := f"{scratch}/objects/{name}"), exist_ok=True)
        with nofollow.open_file(f"{source}/{name}") as file, open(copy, "wb") as target:
            shutil.copyfileobj(file, target)
    listing = "".join(f"{name.replace('/', '')}\n" for name in names).encode()
    with open(f"{scratch}/loose.pack", "w+b") as pack:
        packer = git.using(GIT_OBJECT_DIRECTORY=f"{scratch}/objects")
        packer("pack-objects", "--stdout", "--quiet", "--window=0", stdin=listing, stdout=pack)
        pack.seek(0)
        git(
            *(("unpack-objects", "-q") if len(names) < _UNPACK_LIMIT else ("index-pack", "--stdin")),
            stdin=pack,
        )


def _regular_files(folder: str) -> set[str]:
    if not nofollow.is_direct(folder):
        return set()
    return {name for name, found in scan(folder).items() if found.is_file}
