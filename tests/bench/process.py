"""Running a command to its end, while watching the memory of all that it starts."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.bench import BenchError

_SAMPLE_SECONDS = 0.025
_SAMPLING_SHARE = 0.02  # of a core: with many processes, a sample takes from what is being measured
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Finished:
    started: float  # by the monotonic clock
    seconds: float
    peak_mib: float
    stdout: str


def run_to_end(argv, *, cwd, env):
    """Raises `BenchError` unless the command succeeds."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        started = time.monotonic()
        with subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True, **streams) as process:
            try:
                peak_mib = _watch(process.pid)
                seconds = time.monotonic() - started
            finally:
                os.killpg(process.pid, signal.SIGKILL)  # not reaped yet, so the id is still ours
        if process.returncode:
            output = f"{_text(stdout)[-1000:]}\n{_text(stderr)[-1000:]}".strip()
            raise BenchError(f"{Path(argv[0]).name} ended with status {process.returncode}:\n{output}")
        return Finished(started, seconds, peak_mib, _text(stdout))


def _text(file):
    file.seek(0)
    return file.read().decode(errors="replace")


def _watch(pid):
    """Waits for the process to end, and gives its tree's peak memory in MiB."""
    tree, peak_kib = _Tree(pid), 0
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    pause = _SAMPLE_SECONDS
    waiter = threading.Thread(target=os.waitid, args=(os.P_PID, pid, os.WEXITED | os.WNOWAIT), daemon=True)
    waiter.start()
    while True:
        waiter.join(pause)
        if not waiter.is_alive():
            return peak_kib / 1024
        if time.monotonic() > deadline:
            raise BenchError(f"A run was still going after {_TIMEOUT_SECONDS} seconds.")
        before = time.thread_time()
        peak_kib = max(peak_kib, tree.sample_kib())
        pause = max(_SAMPLE_SECONDS, (time.thread_time() - before) / _SAMPLING_SHARE)


class _Tree:
    def __init__(self, root):
        self._members = {root}
        self._seen = set()

    def sample_kib(self):
        """Sums the members' resident high-water marks, so that a spike between samples counts too."""
        alive = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._members &= alive
        # Newcomers wait for the next sample: between fork and exec they show their parent's memory.
        total = sum(_status(pid, "VmHWM") for pid in self._members)
        parents = {pid: _status(pid, "PPid") for pid in alive - self._seen}
        while children := {pid for pid in parents.keys() - self._members if parents[pid] in self._members}:
            self._members |= children
        self._seen = alive
        return total


def _status(pid, field):
    """Zero for a process that has ended."""
    with suppress(OSError):
        if found := re.search(rf"(?m)^{field}:\s*(\d+)".encode(), Path(f"/proc/{pid}/status").read_bytes()):
            return int(found[1])
    return 0
