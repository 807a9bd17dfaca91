"""What mounts cannot prevent: finding the changes that break the policy, and undoing them."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import PurePath

from msgspec import Struct

from ..policy.engine import Engine
from ..policy.env_files import is_filled_in_template
from ..policy.paths import is_shipped_env_rule
from ..policy.rules import NO_RULE, Decision
from ..util.programs import is_within
from .activity import Activity
from .git.new_repositories import is_inert, own_stores
from .new_files import NewFiles
from .nofollow import is_direct
from .snapshot import Snapshot, Stat, scan, touched_paths, unlock

MAX_BACKUP_BYTES = 512 << 20

_GIT_RULES = ("git-hooks", "git-config")
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})


class Breach(Struct, frozen=True):
    """A file that was changed against the policy."""

    path: str
    decision: Decision
    moved_to: str | None = None  # None where the file was deleted, or was not moved
    undone: bool = False
    is_ours: bool = True  # False where somebody else may have made it, so that it was left alone


class Watch:
    """Remembers one tree that commands can write, and restores what they should not have touched."""

    def __init__(self, before: Snapshot, engine: Engine, activity: Activity, backups: str) -> None:
        self.root, self._before, self._engine = before.root, before, engine
        self._activity, self._backups = activity, backups
        self._links = {
            path: os.readlink(before.locate(path))
            for path, found in before.items()
            if found.is_link and not self._judge(path, found).allowed
        }
        self._copies: dict[str, str] = {}
        self._new_files = NewFiles(before)
        self._stores = own_stores(engine.places.workspace)

    def back_up(self, guarded: Iterable[str]) -> None:
        """Copy these files and folders, which this sandbox cannot keep commands from changing."""
        room = MAX_BACKUP_BYTES
        for top in (os.path.relpath(path, self.root) for path in guarded):
            os.makedirs(self._backups, exist_ok=True)
            below = [os.path.normpath(f"{top}/{path}") for path in scan(f"{self.root}/{top}")]
            for path in (top, *below):
                found = self._before.get(path)
                if found and found.is_file and found.size <= room and not self._judge(path, found).allowed:
                    with suppress(OSError):
                        self._copies[path] = shutil.copy2(
                            f"{self.root}/{path}", f"{self._backups}/{len(self._copies)}"
                        )
                        room -= found.size

    def offences(
        self, now: Snapshot, exposed: Callable[[str], bool], exempt: Collection[str]
    ) -> list[tuple[str, Decision]]:
        """Return the changes that the policy forbids.

        `exposed` says where commands could write: a change anywhere else is somebody else's.
        """
        return [found for found in self._unallowed(now, exposed, exempt) if not self._is_litter(*found)]

    def new_offences(
        self, first: Iterable[str], budget: int, exposed: Callable[[str], bool], exempt: Collection[str]
    ) -> list[tuple[str, Decision]]:
        """Return the forbidden files that the run has made since the last call, as far as `budget` goes."""
        new = self._new_files.find(first, budget)
        if not new:
            return []
        return [
            (path, decision)
            for path, decision in self._unallowed(new, exposed, exempt, sorted(new))
            if not self._is_litter(path, decision) and self._activity.may_have_made(path, new, self._before)
        ]

    def undo(
        self, now: Snapshot, exposed: Callable[[str], bool], exempt: Collection[str], aside: Callable[[], str]
    ) -> list[Breach]:
        """Move aside what the run made, and put back what it changed. Caches are removed without a word."""
        breaches, ours = [], []
        for path, decision in self._unallowed(now, exposed, exempt):
            is_obeyed = decision.rule in _GIT_RULES  # for what git would obey, any doubt counts against it
            if not self._activity.may_have_made(path, now, self._before, by_time_alone=is_obeyed):
                if not self._is_litter(path, decision):
                    breaches.append(Breach(f"{self.root}/{path}", decision, is_ours=False))
            elif self._is_litter(path, decision) and self._remove(now.locate(path)):
                del now[path]
            else:
                ours.append((path, decision))
        # All go before any comes back: a link may stand where a folder has to be.
        moved = {path: self._move_aside(path, now, aside()) for path, _ in ours if path in now}
        for path, decision in ours:
            is_undone = moved.get(path, "") is not None and self._restore(path)
            breaches.append(Breach(f"{self.root}/{path}", decision, moved.get(path), is_undone))
        return breaches

    def _unallowed(
        self,
        now: Snapshot,
        exposed: Callable[[str], bool],
        exempt: Collection[str],
        paths: Iterable[str] | None = None,
    ) -> list[tuple[str, Decision]]:
        offences = []
        for path in touched_paths(self._before, now) if paths is None else paths:
            absolute = f"{self.root}/{path}"
            decision = self._judge(path, now.get(path) or self._before[path])
            if decision.allowed or not exposed(absolute) or self._is_intact(path, now.get(path)):
                continue
            is_exempt = any(is_within(absolute, spared) for spared in exempt)
            if not (is_exempt or self._starts_repository(path) or self._is_local_settings(path, now)):
                offences.append((path, decision))
        return offences

    def _judge(self, path: str, found: Stat) -> Decision:
        return self._engine.paths.judge_entry(f"{self.root}/{path}", is_link=found.is_link)

    def _rules_against(self, path: str) -> set[str]:
        absolute = f"{self.root}/{path}"
        rules = self._engine.paths.matching("write", absolute, absolute)
        return {rule.name for rule in rules if rule.decision != "allow"}

    def _is_litter(self, path: str, decision: Decision) -> bool:
        """Whether this is a new file in a tool's cache, which no rule speaks of."""
        is_cached = not CACHES.isdisjoint(path.split("/")[:-1])
        is_new = path not in self._before
        return is_cached and is_new and decision.rule == NO_RULE and not self._rules_against(path)

    def _is_local_settings(self, path: str, now: Snapshot) -> bool:
        """Whether it is a new `.env` that was made from its template. It stays, but it may hold secrets."""
        if path in self._before or not is_filled_in_template(now.locate(path)):
            return False
        absolute = f"{self.root}/{path}"
        rules = self._engine.paths.matching("write", absolute, absolute)
        template = f"{os.path.dirname(absolute)}/.env.example"
        return (
            all(is_shipped_env_rule(rule) for rule in rules if rule.decision != "allow")
            and any(map(is_shipped_env_rule, rules))
            and self._engine.paths.judge("write", template, template).allowed
        )

    def _starts_repository(self, path: str) -> bool:
        """Whether it is a harmless file of a new repository, in a place where one may be made."""
        above, separator, name = f"/{path}".rpartition("/.git/")
        git_dir = f"{above}/.git"[1:]
        if not separator or git_dir in self._before.folders or git_dir in self._before:
            return False
        head = f"{self.root}/{git_dir}/HEAD"
        return (
            self._rules_against(path) == {"git-config"}
            and self._engine.paths.judge("write", head, head).allowed
            and is_inert(os.path.dirname(head), name, self._stores)
        )

    def _is_intact(self, path: str, found: Stat | None) -> bool:
        """Whether the file is as it was. A new hard link or a `touch` changes only its metadata."""
        if found is None or path not in self._copies:
            return False
        if (found.mode, found.size) != (self._before[path].mode, self._before[path].size):
            return False
        with open(self._copies[path], "rb") as copy, open(f"{self.root}/{path}", "rb") as file:
            return copy.read() == file.read()

    def _move_aside(self, path: str, now: Snapshot, aside: str) -> str | None:
        target = os.path.join(aside, self._engine.places.display(f"{self.root}/{path}").lstrip("/"))
        return target if self._remove(now.locate(path), keep_at=target) else None

    def _remove(self, source: str, keep_at: str | None = None) -> bool:
        with suppress(OSError), ExitStack() as unlocked:
            for folder in map(str, reversed(PurePath(source).parents)):
                if is_within(folder, self.root) and not os.access(folder, os.W_OK | os.X_OK):
                    unlock(folder, unlocked)
            # A pipe or socket holds nothing to keep.
            if keep_at and (os.path.islink(source) or os.path.isfile(source)):
                os.makedirs(os.path.dirname(keep_at), exist_ok=True)
                shutil.move(source, keep_at)
            else:
                os.unlink(source)
        if os.path.lexists(source):
            return False
        self._remove_emptied(os.path.dirname(source))
        return True

    def _remove_emptied(self, folder: str) -> None:
        with suppress(OSError):
            while (
                is_within(folder, self.root)
                and folder != self.root
                and os.path.relpath(folder, self.root) not in self._before.folders
            ):
                os.rmdir(folder)
                folder = os.path.dirname(folder)

    def _restore(self, path: str) -> bool:
        target = f"{self.root}/{path}"
        folder = os.path.dirname(target)
        if path not in self._before:
            return True
        if not is_direct(folder) or os.path.lexists(target):
            return False
        with suppress(OSError, KeyError):
            os.makedirs(folder, exist_ok=True)
            if path in self._links:
                os.symlink(self._links[path], target)
            else:
                shutil.copy2(self._copies[path], target)
            return True
        return False
