"""What a tree holds at one moment, by the file system's own marks."""

import os
import stat
from collections.abc import Callable
from contextlib import ExitStack, suppress

from msgspec import Struct


class Stat(Struct, frozen=True, gc=False):  # there is one for each file, and none can be part of a cycle
    mode: int
    size: int
    changed_ns: int  # ctime, which unlike mtime no command can set back
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stat":
        return cls(status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Snapshot(dict[str, Stat]):
    """All but folders, by relative path."""

    def __init__(self) -> None:
        self.folders: set[str] = set()

    def touched(self, now: "Snapshot") -> list[str]:
        """Every path whose marks differ."""
        return sorted({path for path, _ in self.items() ^ now.items()})


def scan(root: str, descend: Callable[[str], bool] = lambda folder: True) -> Snapshot:
    """No link is followed."""
    found = Snapshot()
    folders = [""]
    with ExitStack() as unlocked:
        while folders:
            prefix = folders.pop()
            found.folders.add(prefix[:-1])
            with suppress(OSError):
                descriptor = _open_folder(f"{root}/{prefix}", unlocked)
                try:
                    for entry in os.scandir(descriptor):
                        if entry.is_dir(follow_symlinks=False):
                            if descend(prefix + entry.name):
                                folders.append(f"{prefix}{entry.name}/")
                            continue
                        try:
                            status = entry.stat(follow_symlinks=False)
                        except FileNotFoundError:
                            continue
                        found[prefix + entry.name] = Stat(
                            status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino
                        )
                finally:
                    os.close(descriptor)
    return found


def unlock(folder: str, until: ExitStack) -> None:
    """A command may close a folder to us, to hide what is in it. It is ours, so we can open it again."""
    mode = stat.S_IMODE(os.lstat(folder).st_mode)
    os.chmod(folder, mode | stat.S_IRWXU)
    until.callback(os.chmod, folder, mode)


def _open_folder(folder: str, unlocked: ExitStack) -> int:
    try:
        return os.open(f"{folder}.", os.O_RDONLY | os.O_DIRECTORY)  # the dot needs the right to search
    except PermissionError:
        unlock(folder, unlocked)
        return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
