"""A nearly full disk that only one run sees."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

_MOUNT = """
cd "$1" && mount -t tmpfs -o size=1m tiny "$1" && cp -a --no-preserve=ownership . "$1" &&
used=$(df -k --output=used "$1" | tail -1) &&
head -c 4096 /dev/zero > "$1/.ballast" && mount -o remount,size=$((used + 4 + 4 * $2))k "$1" &&
echo ready && exec cat
"""


@dataclass(frozen=True)
class View:
    """A way into a mount namespace: for a command, and for our own reading. By default, into ours."""

    prefix: tuple = ()
    root: str = ""

    def __call__(self, path):
        return Path(f"{self.root}{path}")


@contextmanager
def tiny_disk(folder, free_pages, workspace):
    """`folder` keeps its content. The namespace outlives the run, so that what was left can be seen."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, "sh", folder, str(free_pages)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs in a namespace")
        enter = ("nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials")
        yield View((*enter, "env", f"--chdir={workspace}"), f"/proc/{holder.pid}/root")
