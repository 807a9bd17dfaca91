"""Noticing new files between commands, at a small part of the cost of a scan.

A new file changes its folder's time stamp, so only folders are looked at, and only changed ones are listed.
"""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from .nofollow import is_direct
from .snapshot import Snapshot, Stat

_CLOCK_SLACK_NS = 20_000_000  # files are stamped by a clock that lags by up to one tick
# These are many, and git obeys nothing in them. The scan at the end of the run still looks.
_GIT_DATA = (".git/objects/", ".git/refs/", ".git/logs/")


class NewFiles:
    def __init__(self, before: Snapshot) -> None:
        self._before = before
        self._listed_ns = dict.fromkeys(before.folders, time.time_ns())
        # The top is looked at each time, and needs no turn.
        in_turn = (each for each in before.folders if each and not f"{each}/".startswith(_GIT_DATA))
        self._queue = deque(sorted(in_turn, key=len))
        self._seen: set[str] = set()

    def find(self, first: Iterable[str], budget: int) -> Snapshot:
        """Return the files that no earlier call has, looking at about `budget` folders and files.

        It starts with the top and the folders in `first`, and then goes on where the last call stopped.
        """
        found = Snapshot(self._before.root)
        pending = [folder for folder in ("", *first) if folder in self._listed_ns]
        turns = len(self._queue)
        while budget > 0 and (pending or turns):
            if not pending:
                pending.append(self._queue[0])
                self._queue.rotate(-1)
                turns -= 1
            budget -= 1
            with suppress(OSError):
                budget -= self._look_at(pending.pop(), found, pending)
        return found

    def _look_at(self, folder: str, found: Snapshot, pending: list[str]) -> int:
        """Add a folder's new files to `found`, and its new folders to `pending`. Returns how many files."""
        path, known = f"{found.root}/{folder}", len(found)
        if os.lstat(path).st_ctime_ns < self._listed_ns[folder] - _CLOCK_SLACK_NS:
            return 0
        self._listed_ns[folder] = time.time_ns()
        if not is_direct(os.path.normpath(path)):  # a command has put a link on the way
            return 0
        with os.scandir(path) as entries:
            for entry in entries:
                name = f"{folder}/{entry.name}" if folder else entry.name
                if name in self._before or name in self._seen or name in self._listed_ns:
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    self._seen.add(name)
                    found[name] = Stat.of(entry.stat(follow_symlinks=False))
                elif name != ".git":
                    self._listed_ns[name] = 0
                    self._queue.append(name)
                    pending.append(name)
        return len(found) - known
