"""The two programs that match a regex for `grep`: ripgrep, and Python where ripgrep cannot.

A searcher first names the files that are worth opening. That is only a hint, for ripgrep opens files
by name, and a folder may be swapped for a link under it. Then it is handed the files as `Tree` opened
them, and gives the place of each match. No text ever comes from a searcher.
"""

import os
import re
import sys
from abc import ABC, abstractmethod
from bisect import insort
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from ..errors import ToolError
from ..util.lazy_regex import lazy_regex
from ..util.programs import find_program
from .path_pattern import PathPattern
from .tree import Entry, Tree, unless_gone
from .worker import TIME_LIMIT, Checkpoint, output_of

_PATHS_PER_PASS = 1_000
_MAX_LISTED_FOLDERS = 300
_MAX_PRUNED = 1_000
# What ripgrep's globs and ours are sure to read alike.
_PLAIN_PATH = lazy_regex(r"[\w./@+-]+", re.ASCII)
_PLAIN_NAME_GLOB = lazy_regex(r"(?:[^!].*/)?((?:\*?[\w.-])+\*?(?:\{\w+(?:,\w+)+\})?)", re.ASCII)

# A process of its own, since nothing else can stop `re` in a regex that backtracks without end.
# The alarm ends it even if we are killed first.
_PYTHON_SEARCH = r"""
import _signal, itertools, re, sys
seconds, limit, flags, pattern, *descriptors = sys.argv[1:]
_signal.alarm(int(seconds))
try:
    search = re.compile(pattern, int(flags)).search
except Exception as error:
    sys.exit(f"Bad regex: {error}. Put \\ before a character that is meant literally")
for descriptor in descriptors:
    with open(int(descriptor), encoding="utf-8-sig", errors="replace", newline="\n") as file:
        lines = (line.removesuffix("\r\n").removesuffix("\n") for line in file)
        hits = ((number, found) for number, line in enumerate(lines, 1) if (found := search(line)))
        for number, found in itertools.islice(hits, int(limit)):
            print(f"/dev/fd/{descriptor}:{number}:{len(found.string[: found.start()].encode()) + 1}:")
"""


class Hit(NamedTuple):
    """Where the first match in a line starts. Both count from 1, and the column in bytes."""

    line: int
    column: int


class Searcher(ABC):
    """A program that matches a regex. Its methods raise `ProgramFailed` for one that it refuses."""

    def __init__(self, program: str, regex: str, ignore_case: bool, checkpoint: Checkpoint) -> None:
        self._program, self._regex, self._ignore_case = program, regex, ignore_case
        self._checkpoint = checkpoint

    @abstractmethod
    def candidates(self, tree: Tree, glob: PathPattern | None) -> Iterator[str]:
        """Yield every file that may match, in the order of `Tree.walk`."""

    @abstractmethod
    def _command(self, descriptors: Sequence[int], limit: int) -> list[str]:
        """Return a command that prints `/dev/fd/DESCRIPTOR:LINE:COLUMN:` for each line that matches."""

    def hits(self, descriptors: Sequence[int], limit: int) -> dict[int, list[Hit]]:
        """Return, for each open file, its first `limit` lines that match."""
        output = output_of(self._command(descriptors, limit), self._checkpoint, descriptors=descriptors)
        hits: dict[int, list[Hit]] = {descriptor: [] for descriptor in descriptors}
        for descriptor, line, column in re.findall(rb"(?m)^/dev/fd/(\d+):(\d+):(\d*)", b"".join(output)):
            hits[int(descriptor)].append(Hit(int(line), int(column or 1)))
        return hits


class PythonSearcher(Searcher):
    def candidates(self, tree: Tree, glob: PathPattern | None) -> Iterator[str]:
        files = (entry for entry in tree.walk(self._checkpoint) if entry.kind == "file")
        return (entry.path for entry in files if not glob or glob.matches(entry))

    def _command(self, descriptors: Sequence[int], limit: int) -> list[str]:
        # `[[:alpha:]]` only draws a warning, and would then mean something else than to ripgrep.
        python = [self._program, "-I", "-S", "-Xutf8", "-Werror::FutureWarning", "-c", _PYTHON_SEARCH]
        flags = re.IGNORECASE.value if self._ignore_case else 0
        return [*python, *map(str, (TIME_LIMIT + 1, limit, flags, self._regex, *descriptors))]


class Ripgrep(Searcher):
    def candidates(self, tree: Tree, glob: PathPattern | None) -> Iterator[str]:
        # Ignore files are left to `Tree`: ripgrep would follow a link to one, and wait on a FIFO.
        command = [*self._common(), "--files-with-matches", "--null", "--no-messages", "--no-ignore"]
        if glob and (name := _PLAIN_NAME_GLOB.fullmatch(glob.text)):
            command.append(f"--glob={name[1]}")
        pruned = islice(filter(_PLAIN_PATH.fullmatch, self._skipped_folders(tree)), _MAX_PRUNED)
        command += ["--hidden", "--glob=!.git", *(f"--glob=!/{folder}/" for folder in pruned), "--", "./"]
        after = ""
        while True:
            keys = self._first_keys(command, tree, glob, after)
            yield from (key.replace("\0", "/") for key in keys)
            if len(keys) < _PATHS_PER_PASS:
                return
            after = keys[-1]

    def _command(self, descriptors: Sequence[int], limit: int) -> list[str]:
        output = ["--line-number", "--column", "--with-filename", "--no-heading", "--max-columns=1"]
        files = [f"/dev/fd/{descriptor}" for descriptor in descriptors]
        return [*self._common(), *output, f"--max-count={limit}", "--no-mmap", "--", *files]

    def _common(self) -> list[str]:
        case = "--ignore-case" if self._ignore_case else "--case-sensitive"
        return [self._program, "--no-config", "--crlf", case, "--regexp", self._regex]

    def _skipped_folders(self, tree: Tree) -> Iterator[str]:
        """Yield the skipped folders near the top, where the large ones are. Missing one costs only time."""
        waiting = deque(entry for entry in tree.entries() if entry.kind == "folder")
        listed = 0
        while waiting:
            self._checkpoint()
            if tree.skipped(folder := waiting.popleft()):
                yield folder.path
            elif (listed := listed + 1) <= _MAX_LISTED_FOLDERS:
                with unless_gone():
                    waiting += (entry for entry in tree.entries(folder.path) if entry.kind == "folder")

    def _first_keys(self, command: list[str], tree: Tree, glob: PathPattern | None, after: str) -> list[str]:
        """Return the first sort keys after `after`, since ripgrep gives paths in any order.

        A key is a path with NUL for /, which sorts in the order of a walk.
        """
        keys: list[str] = []
        unfinished = b""
        with closing(output_of(command, self._checkpoint, cwd=tree.root_on_disk)) as output:
            for chunk in output:
                *paths, unfinished = (unfinished + chunk).split(b"\0")
                for path in (os.fsdecode(path).removeprefix("./") for path in paths):
                    key = path.replace("/", "\0")
                    if key <= after or (len(keys) == _PATHS_PER_PASS and key > keys[-1]):
                        continue
                    entry = Entry(path, "file")
                    if not tree.skipped(entry) and (not glob or glob.matches(entry)):
                        insort(keys, key)
                        del keys[_PATHS_PER_PASS:]
        return keys


def find_python(workspace: str) -> str:
    """Find the Python that we run on. `sys.executable` will not do: it may be a link in the workspace."""
    name = f"python3.{sys.version_info.minor}"
    if python := find_program(name, workspace, f"{sys.base_prefix}/bin"):
        return python
    raise ToolError("This search needs ripgrep to accept the regex, or a Python outside the workspace.")
