"""Keeping track of what a run changes, from just before its first change to after its last process."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from functools import cached_property

from ..policy.engine import Engine
from ..programs import is_within
from ..threads import to_the_end
from .baseline import Baseline
from .breaches import Breach, Watch
from .snapshot import Snapshot, Stat, scan


class Changes:
    def __init__(self, workspace: str, folder: str, outputs: Collection[str], aside: str) -> None:
        """`outputs` are files that others write during the run. Breaches are moved to `aside`."""
        self.workspace, self._folder, self._outputs, self._aside = workspace, folder, outputs, aside
        self.keep_originals = False  # for a patch
        self._by_checks: dict[str, Stat] = {}
        self.baseline: Baseline | None = None
        self.written: set[str] = set()  # by file tools, each judged as it happened
        self.approved: set[str] = set()
        self._watches: list[tuple[Watch, Callable[[str], bool]]] = []
        self._now: Snapshot | None = None
        self._lock = asyncio.Lock()

    async def begin(self) -> Baseline:
        """Call before anything that may write. A run that only reads never pays for the scan."""
        async with self._lock:
            if self.baseline is None:
                folder = f"{self._folder}/baseline"
                self.baseline = await to_the_end(
                    lambda: Baseline(self.workspace, folder, keep=self.keep_originals)
                )
            return self.baseline

    async def watch(
        self, engine: Engine, writable: Iterable[str], exposed: Callable[[str], bool], unheld: Collection[str]
    ) -> None:
        """Commands are about to run. They can write in `writable`, even to the protected paths `unheld`."""
        baseline = await self.begin()
        paths = engine.paths
        outside = [path for path in writable if not is_within(path, self.workspace)]
        for root in (self.workspace, *(path for path in outside if paths.root.at(path).pending)):
            before = baseline.files if root == self.workspace else await to_the_end(lambda: self._scan(root))  # noqa: B023
            watch = Watch(root, before, engine, f"{self._folder}/backup-{len(self._watches)}")
            watch.back_up(path for path in unheld if is_within(path, root))
            self._watches.append((watch, exposed))

    @asynccontextmanager
    async def disowning_new_files(self) -> AsyncIterator[None]:
        """What a check leaves behind is no work of the model's."""
        if self.baseline is None:
            yield
            return
        before = await to_the_end(self.baseline.scan)
        try:
            yield
        finally:
            after = await to_the_end(self.baseline.scan)
            self._by_checks |= {
                path: found
                for path, found in after.items()
                if path not in self.baseline.files and before.get(path) in (None, self._by_checks.get(path))
            }

    def undo_breaches(self) -> list[Breach]:
        """Call when no command runs any more."""
        exempt = {*self._outputs, *self.approved}
        breaches = []
        for watch, exposed in self._watches:
            now = self._scan(watch.root)
            found = watch.undo(now, exposed, exempt, lambda: self._place_aside)
            if watch.root == self.workspace and not found:
                self._now = now
            breaches += found
        return breaches

    def changed_files(self, breaches: Collection[Breach] = ()) -> list[str]:
        if self.baseline is None:
            return []
        written = {os.path.relpath(path, self.workspace) for path in self.written}
        now = self._now or self.baseline.scan()
        changed = [
            path
            for path in self.baseline.changed(now, written)
            if self._by_checks.get(path, ()) != now.get(path)
        ]
        left_out = {*self._outputs, *(breach.path for breach in breaches)}
        return [path for path in changed if f"{self.workspace}/{path}" not in left_out]

    def _scan(self, root: str) -> Snapshot:
        if self.baseline and root == self.workspace:
            return self.baseline.scan()
        return scan(root, lambda folder: os.path.join(root, folder) not in (self.workspace, self._folder))

    @cached_property
    def _place_aside(self) -> str:
        """The user's state folder, or where there is none to write, beside the run's temporary one."""
        try:
            os.makedirs(self._aside, 0o700)
        except OSError:
            os.makedirs(fallback := f"{self._folder}-aside", 0o700)
            return fallback
        return self._aside
