"""Handing over one checkout: HEAD, the index, and an unfinished operation."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from ...util.git import Git, GitError
from ...util.text import some_names
from .. import nofollow
from . import operations, refs, settings
from .commits import changes_between
from .config_file import read_config
from .folders import Checkout, copy_files, join, read_file, write_file
from .index import GITLINK, Entries, Index, is_valid_path, without_flags, write_entries
from .locks import git_lock
from .operations import MEMO_FILES, MEMO_REFS, OPERATION_REFS
from .refs import Refs, Update
from .versions import Versions


class Position(Struct, frozen=True):
    """Where a checkout stands, apart from its index."""

    head: str | None = None  # an object id, or "ref: NAME"
    commit: str | None = None  # None on a branch with no commit yet
    operation_refs: Refs = {}
    operation_files: operations.Files = {}
    memos: Refs = {}

    @classmethod
    def read(cls, git: Git, all_refs: Refs) -> "Position":
        found = refs.resolve(git, ("HEAD", *OPERATION_REFS, *MEMO_REFS))
        try:
            head: str | None = "ref: " + git.lines("symbolic-ref", "--quiet", "HEAD")[0]
        except GitError:
            head = found.get("HEAD")
        own = {name: value for name, value in all_refs.items() if refs.is_per_worktree(name)}
        own |= {name: found[name] for name in OPERATION_REFS if name in found}
        memos = {name: found[name] for name in MEMO_REFS if name in found}
        return cls(head, found.get("HEAD"), own, operations.read_operation(git.git_dir), memos)

    @property
    def tips(self) -> Refs:
        """The commits that it keeps hold of, by names that can be part of a ref's."""
        head = {"HEAD": self.commit} if self.commit else {}
        return head | self.operation_refs | operations.named_commits(self.operation_files)

    @property
    def parts(self) -> dict[str, object]:
        return {"HEAD": self.head, **self.operation_refs, **self.operation_files}


class CheckoutHandover:
    def __init__(self, versions: Versions, checkout: Checkout, start: Position, ours: Position) -> None:
        self._versions, self.checkout = versions, checkout
        self._real_dir = versions.real(checkout.git_dir)
        harmless = operations.make_harmless(ours.operation_files, start.operation_files)
        self._was_defused = harmless != ours.operation_files
        self.start = start
        self.ours = Position(ours.head, ours.commit, ours.operation_refs, harmless, ours.memos)

    @property
    def has_moved(self) -> bool:
        return (self.ours.commit, self.ours.parts) != (self.start.commit, self.start.parts)

    def collides(self, real: Position, our_refs: Refs) -> bool:
        """Whether both sides moved. After an interrupted handover, parts of `real` are ours already."""
        if not self.has_moved or (self.start.head is None and real.commit is None):
            return False
        start, ours, theirs = self.start.parts, self.ours.parts, real.parts
        branch = (real.head or "").removeprefix("ref: ")
        return real.commit not in (self.start.commit, self.ours.commit, our_refs.get(branch, "")) or any(
            theirs.get(name) not in (start.get(name), ours.get(name)) for name in {*start, *theirs}
        )

    def checked_out(self) -> Iterator[tuple[str, str | None]]:
        """Yield each protected file that differs between the two HEADs, with its new object or None."""
        if self.checkout.tree and self.start.commit and self.ours.commit not in (None, self.start.commit):
            git = self._versions.git(self._versions.ours, self.checkout)
            for _, change in changes_between(git, [(str(self.ours.commit), self.start.commit)]):
                if not self._versions.judge(self.checkout, change.path).allowed:
                    new = change.new[1]
                    yield f"{self.checkout.tree}/{change.path}", new if new.strip("0") else None

    def lock(self) -> AbstractContextManager[None]:
        """Take the real index's lock, if there is anything to change."""
        # One that commands met and left is stale, and has kept them from changing the index.
        is_stale = join(self.checkout.git_dir, "index.lock") in self._versions.stale_locks
        is_needed = self._restaged[0] or (self.has_moved and not is_stale)
        return git_lock(f"{self._real_dir}/index", self._versions.run_id) if is_needed else nullcontext()

    def apply(self, real: Position, broken: Collection[str], message: str) -> list[str]:
        """Move the real checkout to where ours stands. Returns the paths that both sides staged."""
        start, ours, git = self.start, self.ours, self._versions.real_git(self.checkout)
        updates = [
            Update(name, old, new)
            for name, old, new in refs.differences(start.memos, ours.memos)
            if real.memos.get(name) == old and new not in broken
        ]
        if self.has_moved:
            operations.write_operation(self._real_dir, real.operation_files, ours.operation_files)
            updates += refs.differences(real.operation_refs, ours.operation_refs)
            if real.head != ours.head:
                refs.set_ref(git, "HEAD", ours.head or "", message)
        refs.update_refs(git, updates, message)
        for name in (*MEMO_FILES, "info/sparse-checkout"):
            self._copy_if_only_ours_changed(name)
        self._apply_settings(git)
        if self._was_defused:
            note = "The unfinished git operation came back without its steps and options that run programs."
            self._versions.report.warnings.append(("git_operation_defused", note))
        if self.has_moved and (operation := operations.name_of(ours.parts)):
            note = f"The run ended in the middle of a git {operation}. Continue or abort it with git."
            self._versions.report.warn("git_unfinished", note)
        return self._merge_index()

    def commit_index(self) -> str | None:
        """Return a commit of our index, to keep it by. None if it has conflicts, or there is no index."""
        git = self._versions.git(self._versions.ours, self.checkout)
        try:
            tree = git.lines("write-tree")[0]
            parent = ("-p", self.ours.commit) if self.ours.commit else ()
            return git.lines("commit-tree", *parent, "-m", "What the run had staged", tree)[0]
        except GitError:
            return None

    def _copy_if_only_ours_changed(self, name: str) -> None:
        versions = self._versions
        start, ours = (
            read_file(join(copy, self.checkout.git_dir, name)) for copy in (versions.start, versions.ours)
        )
        if ours not in (None, start) and read_file(f"{self._real_dir}/{name}") == start:
            write_file(f"{self._real_dir}/{name}", ours or b"")

    def _apply_settings(self, git: Git) -> None:
        name = join(self.checkout.git_dir, "config.worktree")
        start, ours = (read_config(f"{copy}/{name}") for copy in (self._versions.start, self._versions.ours))
        path = self._versions.real(name)
        settings.apply_changes(git, path, settings.changes_to_keep(start, ours), start, read_config(path))

    @cached_property
    def _restaged(self) -> tuple[dict[str, Entries], dict[str, Entries]]:
        """The entries that commands changed: as they were at the start, and as they are."""
        versions, checkout = self._versions, self.checkout
        start_file, our_file = (
            join(copy, checkout.git_dir, "index") for copy in (versions.start, versions.ours)
        )
        if not os.path.exists(our_file) or read_file(our_file) == read_file(start_file):
            return {}, {}
        git = versions.git(versions.ours, checkout)
        self._lend_shared_indexes(os.path.dirname(start_file), git)
        start, ours = Index(git.using(GIT_INDEX_FILE=start_file)), Index(git)
        paths = set(filter(is_valid_path, ours.paths_unlike(start)))
        return start.entries(paths), ours.entries(paths)

    def _merge_index(self) -> list[str]:
        versions, checkout = self._versions, self.checkout
        old, new = map(dict, self._restaged)
        if not (paths := set(new)):
            return []
        scratch = versions.new_scratch()
        git = self._git_on_real_index(versions.git(versions.ours, checkout), scratch)
        theirs = Index(git).entries(paths)
        if checkout.tree == versions.repository.root:
            for path in paths & versions.masked:  # their flags are ours, and were for the sandbox alone
                old[path], new[path] = without_flags(old[path]), without_flags(new[path])
        wanted = {path: new[path] for path in paths if new[path] not in (old[path], theirs[path])}
        collisions = sorted(path for path in wanted if theirs[path] != old[path])
        for path in (*collisions, *self._unacceptable(wanted, old)):
            wanted.pop(path, None)
        if wanted:
            write_entries(git, wanted, scratch)
            with (
                open(f"{scratch}/index", "rb") as merged,
                nofollow.replacing(f"{self._real_dir}/index") as file,
            ):
                shutil.copyfileobj(merged, file)
                file.flush()
                written = os.fstat(merged.fileno()).st_mtime_ns  # git trusts only files older than its index
                os.utime(file.fileno(), ns=(written, written))
        return collisions

    def _git_on_real_index(self, git: Git, scratch: str) -> Git:
        """Return a git with no config, and so no filter, on a copy of the real index."""
        copy_files(self._real_dir, scratch, ["index"])
        self._lend_shared_indexes(self._real_dir, git)
        return git.using(GIT_INDEX_FILE=f"{scratch}/index", GIT_WORK_TREE=self.checkout.tree or scratch)

    @staticmethod
    def _lend_shared_indexes(folder: str, git: Git) -> None:
        """A split index is only a list of changes to one of these."""
        copy_files(folder, git.git_dir, (path.name for path in Path(folder).glob("sharedindex.*")))

    def _unacceptable(self, wanted: dict[str, Entries], old: dict[str, Entries]) -> list[str]:
        """Return the paths whose staged content is missing, or is protected and is no commit's."""
        versions = self._versions
        git = versions.git(versions.ours, self.checkout)
        restaged = {
            path: new for path, new in wanted.items() if without_flags(new) != without_flags(old[path])
        }
        needed = {
            path: {e.object for e in new if e.mode != GITLINK and not (e.skip_worktree or e.intent_to_add)}
            for path, new in restaged.items()
        }
        present = refs.resolve(git, set().union(*needed.values()))
        refused = []
        for path, new in restaged.items():
            is_link = any(entry.mode == "120000" for entry in new)
            is_allowed = versions.judge(self.checkout, path, is_link).allowed or self._is_committed(
                git, path, new
            )
            if not (is_allowed and needed[path] <= present.keys()):
                refused.append(path)
        if refused:
            names = some_names(sorted(refused), 5)
            message = (
                f"These files are protected or damaged, so they are not staged as the run left them: {names}"
            )
            versions.report.warnings.append(("git_not_staged", message))
        return refused

    def _is_committed(self, git: Git, path: str, entries: Entries) -> bool:
        """Whether HEAD, or the commit that is being merged, has the path like this."""
        tips = self.ours.tips
        for commit in filter(None, map(tips.get, ("HEAD", "MERGE_HEAD"))):
            listed = [
                row.split()[:3:2] for row in git.records("ls-tree", "-z", "--full-tree", commit, "--", path)
            ]
            if listed == [list(entry.content) for entry in entries]:
                return True
        return False
