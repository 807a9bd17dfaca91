"""Handing over one repository: its objects, refs, stashes and settings, and then its checkouts.

Each step compares three versions, and makes only the changes that are ours. A step that finds its change made
already does nothing, so an interrupted handover can simply be repeated.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from ...events import RefChange
from ...util.git import Git, GitError
from ...util.text import some_names
from . import refs, settings, shallow
from .checkout import CheckoutHandover, Position
from .config_file import read_config
from .folders import join, read_file
from .locks import Locked, attempts
from .objects import import_lfs_objects
from .refs import REMOTE, SAVED, STASH, Refs, Update
from .versions import Versions
from .work import StoreWork

T = TypeVar("T")


class StoreHandover:
    def __init__(self, versions: Versions, work: StoreWork) -> None:
        self._versions, self._work, self._report = versions, work, versions.report
        self._message = f"agent: run {versions.run_id}"
        self._saved: Refs = {}  # by their names below refs/agent/RUN

    def apply(self) -> None:
        """Change the real repository. What cannot take its own place is saved under refs/agent."""
        real_git = self._versions.real_git(self._work.first)
        try:
            lfs = join(self._work.store, "lfs/objects")
            import_lfs_objects(join(self._versions.private, lfs), self._versions.real(lfs))
            shallow.apply_cuts(
                self._versions.real(self._work.store),
                self._work.start_cuts,
                self._work.cuts,
                self._versions.run_id,
            )
            self._add_stashes(real_git)  # first, since they may hold the only copy of the user's edits
            if self._work.damage:
                self._keep_apart(self._work.updates, self._work.checkouts)
                self._report.fail(
                    "git_damaged",
                    f"Commands damaged their git folder: {self._work.damage}. The repository is as it was.",
                )
            else:
                with ExitStack() as locks:  # before any ref moves: a branch must not get ahead of its index
                    for checkout in filter(self._work.accepts, self._work.checkouts):
                        locks.enter_context(checkout.lock())
                    self._apply_work(real_git)
        except (Locked, GitError, OSError) as error:
            self._keep_apart(self._work.updates, self._work.checkouts)
            self._report.blocked(error)
        self._save(real_git)

    def _add_stashes(self, git: Git) -> None:
        present = refs.read_stashes(git) if self._work.new_stashes else []
        due = [stash for stash in self._work.new_stashes if stash not in present]
        self._saved |= {f"stash/{stash.commit}": stash.commit for stash in due}  # until each is in its place
        for stash in due:
            if stash.commit not in (*self._work.forbidden, *self._work.broken):
                _patiently(partial(refs.add_stash, git, stash))
                self._saved.pop(f"stash/{stash.commit}", None)
                self._note(git, Update(STASH, None, stash.commit))

    def _apply_work(self, git: Git) -> None:
        path = self._versions.real(f"{self._work.store}/config")
        start = read_config(path) if self._work.is_new else self._work.start_config
        changes = {key: value for key, value in self._work.settings.items() if value != start.get(key)}
        _patiently(lambda: settings.apply_changes(git, path, changes, start, read_config(path)))
        collided, moving = _patiently(partial(self._update_refs, git))
        for checkout, real in moving:
            self._append_logs(f"{checkout.checkout.git_dir}/logs/HEAD")
            if staged := checkout.apply(real, self._work.broken, self._message):
                collided.append(f"what is staged for {some_names(staged)}")
                if commit := checkout.commit_index():
                    self._saved[
                        join(os.path.relpath(checkout.checkout.git_dir, self._work.store), "index")
                    ] = commit
        if collided:
            self._report.fail(
                "git_conflict",
                f"Somebody else changed {', '.join(collided)} during the run, and theirs stays.",
            )
        elif not self._work.forbidden:
            for stash in (stash for stash in self._work.start_stashes if stash not in self._work.our_stashes):
                _patiently(partial(refs.drop_stash, git, stash))
                self._note(git, Update(STASH, stash.commit, None))

    def _update_refs(self, git: Git) -> tuple[list[str], list[tuple[CheckoutHandover, Position]]]:
        """Update the refs that only we changed. Returns what collided, and the checkouts that can follow."""
        real = refs.read_refs(git)
        due = [update for update in self._work.updates if real.get(update.name) != update.new]
        theirs = [
            update
            for update in due
            if real.get(update.name) != update.old or self._is_in_the_way(update, real)
        ]
        colliding = [update for update in theirs if not update.name.startswith(REMOTE)]  # a later fetch wins
        apart = [*colliding, *(update for update in due if update.new in self._work.forbidden)]
        collided = [self._shown(update.name) for update in colliding]
        staying, moving = [], []
        for checkout in self._work.checkouts:
            own_git = self._versions.real_git(checkout.checkout)
            position = Position.read(
                own_git, real if checkout.checkout is self._work.first else refs.read_refs(own_git)
            )
            if any(checkout.ours.head == f"ref: {update.name}" for update in apart) or not self._work.accepts(
                checkout
            ):
                staying.append(checkout)
            elif checkout.collides(position, self._work.ours):
                staying.append(checkout)
                collided.append(self._shown("HEAD"))
                # To move the branch that the user stands on, and not the index, would stage its undoing.
                apart += (update for update in due if position.head == f"ref: {update.name}")
            else:
                moving.append((checkout, position))
        # A deletion may be half of a rename, whose other half is not coming back.
        due = [each for each in due if each not in (*theirs, *apart) and (each.new or not (apart or staying))]
        for update in due:
            if update.new:
                self._append_logs(f"{self._work.store}/logs/{update.name}")
        refs.update_refs(git, due, self._message)
        self._keep_apart(apart, staying)
        for update in due:
            self._note(git, update)
        return collided, moving

    def _is_in_the_way(self, update: Update, real: Refs) -> bool:
        """Whether somebody else has made a ref that this new one cannot stand beside, as `a` and `a/b`."""
        return update.old is None and any(
            refs.clash(update.name, name) for name in real.keys() - self._work.start.keys()
        )

    def _append_logs(self, name: str) -> None:
        """Add our entries to a reflog. Git has no command for that, and itself only ever appends."""
        path = self._versions.real(name)
        present = set((read_file(path) or b"").splitlines(keepends=True))
        lines = self._work.log_lines.get(os.path.normpath(name), {})
        if fresh := [
            line for line, ids in lines.items() if line not in present and not ids & self._work.broken
        ]:
            with suppress(
                FileExistsError, NotADirectoryError, IsADirectoryError
            ):  # `a` is giving way to `a/b`
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "ab") as log:
                    log.write(b"".join(fresh))

    def _note(self, git: Git, update: Update) -> None:
        name, old, new = self._shown(update.name), update.old, update.new
        self._report.refs.append(RefChange(name, old, new))
        if old and not new:
            self._report.warn("ref_deleted", f"The run deleted {name}, which was {old}.")
        elif old and new and not update.name.startswith(REMOTE) and refs.is_rewound(git, old, new):
            self._report.warn("ref_rewound", f"The run rewound or rewrote {name}, which was {old}.")

    def _keep_apart(self, updates: Sequence[Update], checkouts: Sequence[CheckoutHandover]) -> None:
        for update in updates:
            if update.new and not refs.is_symbolic(update.new) and not update.name.startswith(REMOTE):
                self._saved[update.name.removeprefix("refs/")] = update.new
        for checkout in checkouts:
            folder = os.path.relpath(checkout.checkout.git_dir, self._work.store)
            for name, commit in checkout.ours.tips.items():
                if commit not in (*self._work.known, *self._saved.values()) and not refs.is_symbolic(commit):
                    self._saved[join(folder, name.removeprefix("refs/"))] = commit
            for commit in self._work.abandoned(checkout, self._saved.values()):
                self._saved[join(folder, f"reflog/{commit}")] = commit

    def _save(self, git: Git) -> None:
        """Make the refs under refs/agent, and remove those of an earlier try that are not needed now."""
        prefix = f"{SAVED}{self._versions.run_id}/"
        saved = {prefix + name: tip for name, tip in self._saved.items() if tip not in self._work.broken}
        if not (saved or self._versions.is_repeat):
            return
        try:
            present = {name: tip for name, tip in refs.read_refs(git).items() if name.startswith(prefix)}
            refs.update_refs(git, refs.differences(present, saved), self._message)
        except GitError:
            self._report.unsaved = True
        else:
            self._report.saved += map(self._shown, saved)

    def _shown(self, name: str) -> str:
        return name if self._work.store == "." else f"{self._work.store}/{name}"


def _patiently(step: Callable[[], T]) -> T:
    """Take a step, and again for a while if another git is in its way."""
    for _ in attempts():
        try:
            return step()
        except GitError as error:
            if not refs.is_contended(error):
                raise
    return step()
