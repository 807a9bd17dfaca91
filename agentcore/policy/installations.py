"""Finding the installations behind PATH and behind the workspace's virtual environments."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from ..util.lazy_regex import lazy_regex
from ..util.programs import is_within

_SYSTEM = ("/usr/", "/bin/", "/sbin/")
_ALTERNATIVES = "/etc/alternatives/"
_MAX_LINKS = 40
_MAX_SHIM_BYTES = 4096
_SHIM_TARGET = lazy_regex(r"""(?:^|[\s"'])(/|\$\{?basedir\}?/|\$\(dirname "?\$0"?\)"?/)([^\s"'$;`]+)""")


def resolve_outside(path: str, untrusted: str) -> str | None:
    """Follow the links in an absolute path. Returns None if the way leads through the folder `untrusted`."""
    resolved, ahead, links = "/", path.split("/")[::-1], 0
    while ahead:
        resolved = os.path.normpath(os.path.join(resolved, ahead.pop()))
        if is_within(resolved, untrusted) or links > _MAX_LINKS:
            return None
        with suppress(OSError):
            target = os.readlink(resolved)
            resolved = "/" if target.startswith("/") else os.path.dirname(resolved)
            ahead, links = ahead + target.split("/")[::-1], links + 1
    return resolved


def behind_path(search_path: str, workspace: str, checkout: str, home: str) -> Iterator[str]:
    """Give the folders on PATH, and the packages that their links and shims lead to.

    A link or shim in `checkout`, which is the workspace or the repository around it, opens nothing.
    """
    seen = set()
    for written in set(filter(os.path.isabs, search_path.split(":"))):
        folder = resolve_outside(written, workspace)
        if folder is None or not os.path.isdir(folder):
            continue
        is_trusted = resolve_outside(written, checkout) is not None
        if not (is_trusted or is_within(folder, checkout)):
            continue
        if not _is_system(folder):
            yield from (written, _installation(folder, workspace, home))
        if is_trusted and folder not in seen:
            seen.add(folder)
            targets = set(_link_targets(folder, as_of=(_changed_at(folder), _changed_at(_ALTERNATIVES))))
            if _installation(folder, workspace, home) == folder and not _is_packaged(folder):
                targets.update(_shim_targets(folder))
            for target in targets:
                yield from _package(target, checkout, home)


def behind_venvs(folder: str, checkout: str) -> Iterator[str]:
    """Give the Pythons of the virtual environments in a folder of the checkout."""
    for marker in glob.glob(f"{glob.escape(folder)}/*/pyvenv.cfg", include_hidden=True):
        yield from _python_of(os.path.dirname(marker), checkout)


def _python_of(venv: str, checkout: str) -> Iterator[str]:
    """The workspace may have chosen this link, so it counts only if a real Python lies at its end."""
    link = f"{venv}/bin/python"
    for _ in range(4):
        if not os.path.islink(link):
            break
        link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        prefix = os.path.dirname(os.path.dirname(link))
        outside = not (is_within(prefix, checkout) or _is_system(prefix))
        if outside and glob.glob(f"{glob.escape(prefix)}/lib/python3*/os.py"):
            yield from (f"{prefix}/{part}" for part in ("bin", "include", "lib"))


def _changed_at(folder: str) -> int | None:
    with suppress(OSError):
        return os.stat(folder).st_ctime_ns
    return None


@lru_cache(maxsize=64)  # /usr/bin has a thousand entries or more, and each job of a batch would read them
def _link_targets(folder: str, as_of: object) -> frozenset[str]:
    """Return what a folder's links lead to, outside the system's folders. `as_of` is for the cache."""
    targets = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in filter(os.DirEntry.is_symlink, entries):
            with suppress(OSError):
                link = os.readlink(entry.path)
                target = link if link.startswith("/") else f"{folder.rstrip('/')}/{link}"
                if target.startswith(_ALTERNATIVES):
                    target = os.readlink(target)
                if target.startswith("/") and not _is_system(os.path.normpath(target)):
                    targets.append(target)
    return frozenset(targets)


def _shim_targets(folder: str) -> Iterator[str]:
    """Give what the small scripts in a folder hand over to."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False) and entry.stat().st_size <= _MAX_SHIM_BYTES:
                    yield from _run_by_shim(entry.path)


def _run_by_shim(path: str) -> Iterator[str]:
    """Give a script's interpreter, and the paths on its `exec` lines."""
    with open(path, "rb") as file:
        text = os.fsdecode(file.read())
    if text.startswith("#!") and "\0" not in text:
        for line in re.findall(r"(?m)(?:\A#!|^(?:'''|\s*)exec\b)(.*)", text):
            for start, rest in _SHIM_TARGET.findall(line):
                yield f"/{rest}" if start == "/" else f"{os.path.dirname(path)}/{rest}"


def _package(target: str, checkout: str, home: str) -> Iterator[str]:
    """Give the package of a program: its `node_modules`, its prefix, or else the program alone."""
    program = resolve_outside(target, checkout)
    if program is None or not os.path.isfile(program):
        return
    # A virtual environment's Python is a link, so the folder that holds the link counts too.
    written = os.path.join(
        resolve_outside(os.path.dirname(target), checkout) or "/", os.path.basename(target)
    )
    for path in {written, program}:
        folder = os.path.dirname(path)
        if _is_system(path) or not (os.access(path, os.X_OK) or "/node_modules/" in path):
            continue
        prefix = _installation(folder, checkout, home)
        yield path if prefix == folder and not folder.endswith("/node_modules") else prefix
        if os.path.isfile(f"{prefix}/pyvenv.cfg"):
            yield from _python_of(prefix, checkout)


def _installation(folder: str, workspace: str, home: str) -> str:
    """The `node_modules` around a folder, or the prefix above a `bin` that holds only an installation."""
    above, modules, _ = f"{folder}/".partition("/node_modules/")
    if modules:
        return f"{above}/node_modules"
    prefix, name = os.path.split(folder)
    shared = prefix.count("/") < 2 or prefix == f"{home}/.local"
    if name != "bin" or shared or is_within(workspace, prefix) or is_within(home, prefix):
        return folder
    has_library = os.path.isdir(f"{prefix}/lib") or os.path.isdir(f"{prefix}/libexec")
    return prefix if has_library and not os.path.exists(f"{prefix}/.git") else folder


def _is_system(path: str) -> bool:
    return f"{path}/".startswith(_SYSTEM)


def _is_packaged(folder: str) -> bool:
    """Whether only the system's package manager writes there, so that no script in it leads elsewhere."""
    return _is_system(folder) and not is_within(folder, "/usr/local")
