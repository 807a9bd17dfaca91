"""The folder that a run works in, and the run's own files beside it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..errors import InvalidInput
from ..policy import globs
from ..policy.places import Places
from ..policy.policy import Policy
from ..policy.rules import Kind, Rule
from ..util.dirs import config_folder, state_folder, temporary_path, unique_name
from ..util.git import Repository
from ..util.programs import is_within
from ..util.text import count
from . import run_folder
from .baseline import Originals
from .breaches import CACHES
from .changes import Changes
from .copying import large_ignored_folders
from .git.guards import git_guards
from .git.recovery import recover
from .ignore import Ignores
from .installation import installation_paths
from .mirror import Sources, is_same, mirror, source_in
from .snapshot import Snapshot
from .turn_store import TurnStore
from .work_tree import WorkTree

if TYPE_CHECKING:  # only runs with a patch or a check load these
    from .patch import PatchFile
    from .start_tree import Delivery, StartTree

# Ignored folders are copied up to this many files. In place it is more, since there a folder under a layer
# is a mount point, which commands cannot remove.
_FILES_TO_COPY, _FILES_TO_COPY_IN_PLACE = 300, 3000
_MAX_RESCUED_IGNORED, _MAX_RESCUED_BYTES = 500, 1 << 20  # files that git ignores, and the size of each


class Workspace:
    """Shared by a run and its children. Nothing is written until `open`, so a preview has one too."""

    def __init__(
        self,
        path: str,
        environ: Mapping[str, str],
        *,
        inputs: Iterable[str] = (),
        secrets: Sequence[str] = (),
        outputs: Iterable[str] = (),
        records: Iterable[str] = (),
        patch: str | None = None,
        isolate: bool = False,
    ) -> None:
        """The run may not change `inputs`, nor see `secrets`, `outputs`, its `records` or its patch."""
        self.original, self._environ = path, environ
        self._places = Places.find(path, environ)
        self.folder = temporary_path(environ, self._places.workspace)  # the run's own
        self._folders = 0
        self.tree = self.new_tree(is_copy=isolate, is_kept=not isolate)
        self.path, self.places, self.environ = self.tree.path, self.tree.places, self.tree.environ
        self.start: StartTree | None = None
        self.checked: Delivery | None = None  # the patch that a check has judged, until the model goes on
        self.patch: PatchFile | None = None
        self._patch_path, self._records = patch, [os.path.realpath(path) for path in records]
        self._outputs = [os.path.realpath(path) for path in (*outputs, patch, *self._records) if path]
        self._claim: int | None = None
        self.warnings: list[tuple[str, str]] = []  # codes and messages, from `open`
        state = state_folder(environ)
        self.changes = Changes(self.tree, self.folder, self._outputs, f"{state}/breaches/{unique_name()}")
        self.guards = (
            self._guard("read", [*secrets, *self._outputs, state]),
            self._guard("write", [*secrets, *inputs, config_folder(environ), *installation_paths()]),
        )

    def open(self, *, turn_store: TurnStore, resume: bool, keep_start: bool, layers: bool) -> None:
        """Make the run's folder, empty the patch file, and copy the workspace if it is isolated.

        `turn_store` outlasts this run, and keeps the turn's start for a `resume`. With `keep_start`, the tree
        is kept as it is now. With `layers`, large ignored folders get layers instead of being copied.
        """
        run_folder.remove_abandoned(os.path.dirname(self.folder))
        self._claim = run_folder.claim(self.folder)
        if repository := Repository.around(self.original):
            notes = recover(repository.common_dir, self.original, self.environ)
            self.warnings += (("git_recovered", note) for note in notes)
        if self._patch_path:
            from .patch import PatchFile

            if os.path.realpath(self._patch_path) in self._records:
                raise InvalidInput(f"{self._patch_path} cannot be the patch: it holds this run's records.")
            self.patch = PatchFile(self._patch_path, self.original, is_resumed=resume)
            self.changes.keep_originals = True
        self.changes.store = turn_store
        if self.places.original or not resume:
            turn_store.clear()
        large = []
        if keep_start or (self.tree.copies and layers):
            files_to_copy = _FILES_TO_COPY if self.tree.copies else _FILES_TO_COPY_IN_PLACE
            large = large_ignored_folders(self.original, self.new_folder(), files_to_copy)
        # A resumed turn must find out what its earlier runs did to the ignored files, and a layer hides that.
        covered = large if layers and not (resume and keep_start) else []
        if self.tree.copies:
            self.tree.fill(self.original, self.original, covered, self._outputs)
        else:
            self.tree.cover(self.original, covered)
        if keep_start or (resume and not self.tree.copies):  # earlier changes count, even if it makes no more
            self.changes.take_baseline()
        if keep_start:
            self._keep_start(large, resume)

    def new_tree(self, *, is_copy: bool, is_kept: bool = False) -> WorkTree:
        copies = f"{self.folder}-copy" if is_copy else None
        return WorkTree(self._places, self._environ, self.new_folder(), copies=copies, is_kept=is_kept)

    def new_folder(self) -> str:
        """Return a new name inside the run's folder."""
        self._folders += 1
        return f"{self.folder}/{self._folders}"

    def guards_for(self, sandbox_folder: str, policy: Policy) -> tuple[Rule, ...]:
        """Return the run's own denials. Of its folder, a sandbox sees only its own $TMPDIR."""
        own = self._guard("read", [self.folder], f"{sandbox_folder}/tmp")
        return (*self.guards, own, *git_guards(policy, self._places))

    def do_without_layers(self) -> None:
        """Copy what the layers held, since the sandbox that is about to start cannot show them."""
        if self.start:
            self.start.take_over(self.tree.layered)
        was_layered = bool(self.tree.layered)
        self.tree.uncover()
        if was_layered and self.changes.baseline:
            self.changes.retake_baseline()

    def deliverable(self) -> tuple[Snapshot, list[str]]:
        """Return the workspace as it is now, and the paths that a patch would have."""
        now, git = self.changes.scan(), self.tree.git
        changed = self.changes.changed_files(now, git.git_dir if git else None)
        return now, [path for path in changed if not self.changes.is_forbidden(path, now)]

    def take_mends(self, tried: "Delivery", mends: Sources) -> None:
        """Make in the workspace the changes that a check made to the `tried` tree."""
        assert self.start
        view = self.tree.layers.view(self.path)
        sources = {
            path: source
            for path, source in mends.items()  # but for a file that somebody has edited meanwhile
            if self.changes.was_disowned(path)
            or is_same(self.start.source_of(path, tried), source_in(view, path))
        }
        period = self.changes.activity.begin()
        mirror(sources, view, as_patch=True)
        self.changes.activity.end(period)

    def start_again(self) -> str | None:
        """Undo all that the run has done. Returns the folder that has a copy of its changed files, if any."""
        assert self.start
        now = self.changes.scan()
        undone = self.start.made_by_the_run(now)
        kept = self.rescue(now, undone)
        with self.tree.resetting():
            self.start.restore(now, undone)
        self.changes.start_again()
        self.checked = None
        return kept

    def rescue(self, now: Snapshot, paths: Iterable[str]) -> str | None:
        """Copy files that are about to go from the user's own tree, since they may hold the user's work.

        Of ignored files, the small ones nearest the top are taken. Returns the folder, if there were any.
        """
        ignores = Ignores(self.path)
        present = [
            path
            for path in paths
            if path in now and now[path].has_content and CACHES.isdisjoint(path.split("/"))
        ]
        ignored = {path for path in present if ignores.ignored(path)}
        small = sorted(
            (path for path in ignored if now[path].size <= _MAX_RESCUED_BYTES),
            key=lambda path: path.count("/"),
        )
        rescued = [*(path for path in present if path not in ignored), *small[:_MAX_RESCUED_IGNORED]]
        if self.tree.copies or not rescued:
            return None
        folder = os.path.realpath(f"{self.changes.place_aside}/{os.urandom(4).hex()}")
        mirror({path: now.locate(path) for path in rescued}, folder, as_patch=False)
        return folder

    def keep_ignored_changes(self, *, may_be_resumed: bool) -> None:
        """Let what the run made of the ignored folders under layers end in the user's own."""
        if self.tree.copies:
            return
        if may_be_resumed and self.start and self.changes.store.folder:
            with suppress(OSError):  # the resumed run says which it lacks
                self.changes.store.keep_ignored(self.start.ignored_originals(self.changes.scan()))
        self.tree.uncover()

    def close(self, *, is_complete: bool = False) -> None:
        """Remove the run's own files, and with `is_complete`, those that only a resume would need."""
        if is_complete:
            self.changes.store.clear()
        self.tree.close()
        if self._claim is not None:
            run_folder.remove(self.folder)
            os.close(self._claim)
            self._claim = None

    def _keep_start(self, large: list[str], resume: bool) -> None:
        from .start_tree import StartTree

        changes = self.changes
        changes.counts_written = False  # a fresh clone has no ignored file for a patch to change
        self.start = StartTree(self.tree, changes, self.new_folder(), large, self._outputs)
        if resume and changes.baseline and not self.tree.copies:
            now, earlier = self.deliverable()
            self.start.leave_out(earlier, self._ignored_originals(now, earlier, changes.baseline.originals))

    def _ignored_originals(self, now: Snapshot, earlier: list[str], known: Originals) -> Sources:
        """Return the ignored files that a resumed turn has touched, as they were at its start."""
        ignores, kept = Ignores(self.path), self.changes.store.kept_ignored()
        newer = {path for path, found in now.items() if found.changed_ns >= known.started_ns}
        tainted = {path for path in newer - known.tracked - {*earlier} if ignores.ignored(path)}
        if lost := sorted((known.ignored & tainted | known.ignored - now.keys()) - kept.keys()):
            message = (
                f"{count(len(lost), 'ignored file')} changed since the turn began, such as {lost[0]}, and "
                "the originals were not kept. The check runs without them."
            )
            self.warnings.append(("start_incomplete", message))
        return {**dict.fromkeys(tainted), **kept}

    def _guard(self, kind: Kind, paths: Sequence[str], *exceptions: str) -> Rule:
        """Return a rule that denies these paths, less any that holds the whole workspace."""
        guarded = [os.path.abspath(path) for path in paths if not is_within(self.original, path)]
        patterns, spared = (tuple(map(globs.escape, group)) for group in (guarded, exceptions))
        return Rule(
            "deny", kind, patterns, spared, "run-files", "It belongs to the agent's own run.", "built-in"
        )
