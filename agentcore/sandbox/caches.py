"""Showing the package managers' caches to commands: under throwaway layers, or else as well as can be."""

import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec import structs

from ..policy import globs
from ..policy.engine import SANDBOX_TMP, Engine
from ..policy.installations import resolve_outside
from ..policy.paths import Access
from ..policy.policy import Policy
from ..policy.toolchains import ToolFolders
from ..util.programs import find_program, interpreter_environment, is_within
from ..workspace import nofollow
from ..workspace.layers import NoLayer
from ..workspace.work_tree import WorkTree
from .backend import Plan
from .layout import Layout, plan_below

# Programs and libraries in these run outside the sandbox, where the layers are seen.
_SYSTEM = ("/bin", "/sbin", "/etc", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local/lib")


class Caches:
    """The caches that one plan shows."""

    def __init__(self, plan: Plan, engine: Engine, tree: WorkTree) -> None:
        self.plan, self._engine, self._tree = plan, engine, tree
        self._tools = ToolFolders(plan.home, tree.environ)
        self._caches = {*map(os.path.realpath, engine.paths.caches())}
        # Where a rule shows a tool's whole folder, as /usr/local/cargo, the tool writes locks there too.
        listed = [path for path in self._tools.moved.values() if self._is_around(path, self._tools.caches)]
        self._tool_homes = list(filter(engine.places.is_apart, listed))
        candidates = sorted({*self._caches, *map(os.path.realpath, self._tool_homes)})
        self.folders = [
            path
            for path in candidates
            if os.path.isdir(path) and plan.layout.access(path) is Access.READ and not self._is_denied(path)
        ]
        self.refused: dict[str, str] = {}  # the caches that got no layer, and why

    def under_layers(self) -> Plan:
        """Put a layer over each cache that can have one, and return the plan that shows them."""
        layout, covered = self.plan.layout.copy(), list[str]()
        for folder in self.folders:
            if not any(is_within(folder, other) for other in covered):
                try:
                    self._check_can_be_covered(folder)
                    self._tree.layers.add(folder)
                    covered.append(folder)
                except NoLayer as problem:
                    self._refuse(folder, str(problem))
        if covered:  # planned as if a rule allowed writing them, so that each denial in them still holds
            engine = self._engine
            policy = _allowing(engine.policy, [globs.escape(folder) for folder in covered])
            plan_below(layout, Engine(policy, engine.places, engine.guards), covered)
        plan = self._without_unusable(layout)
        self._write_settings(layout)
        return structs.replace(
            plan,
            enter=tuple(self._tree.layers.enter),
            throwaway=(*plan.throwaway, *covered),
            private_folders=dict(self._private_folders(layout)),
        )

    def read_only(self, backend: str) -> Plan:
        """Return the plan for a backend that cannot show a layer."""
        for folder in self.folders:
            self._refuse(folder, f"{backend} cannot show one")
        return self._without_unusable(self.plan.layout.copy())

    def unusable_variables(self, plan: Plan, *, has_own_folders: bool) -> list[str]:
        """Return the variables that would send a tool to a cache that it must write, and cannot."""

        def can_write(path: str) -> bool:
            real = os.path.realpath(path)
            if access := plan.layout.access(self._tree.places.relocated(real) if has_own_folders else real):
                return access is Access.WRITE
            own = (plan.home, SANDBOX_TMP, *plan.private_folders) if has_own_folders else ()
            return plan.layout.holder(path) is None and any(is_within(path, folder) for folder in own)

        moved = self._tools.moved
        work = (path for path in self._tools.work if any(is_within(path, each) for each in moved.values()))
        to_be_made = (path for path in moved.values() if not os.path.exists(path))
        stuck = [path for path in (*work, *to_be_made) if not can_write(path)]
        return [name for name, path in moved.items() if self._is_around(path, stuck)]

    def _refuse(self, folder: str, reason: str) -> None:
        if folder in self._caches and os.access(folder, os.W_OK):  # or else it is read-only outside too
            self.refused[folder] = reason

    def _is_denied(self, folder: str) -> bool:
        return any(rule.decision != "allow" for rule in self._engine.paths.matching("write", folder, folder))

    def _check_can_be_covered(self, folder: str) -> None:
        if any(is_within(path, folder) for path in self.plan.layout.having(Access.WRITE)):
            raise NoLayer("a rule allows writing a part of it, and that must last")
        bwrap = find_program("bwrap", self.plan.workspace, self._tree.environ.get("PATH", os.defpath)) or ""
        libraries = interpreter_environment().get("LD_LIBRARY_PATH", "").split(":")
        needed = filter(None, (bwrap, *libraries, *_SYSTEM))
        if (
            any(resolve_outside(path, folder) is None for path in needed)
            or os.path.dirname(folder) in _SYSTEM
        ):
            raise NoLayer("the sandbox's own programs lie in it")

    def _without_unusable(self, layout: Layout) -> Plan:
        """A tool that would fail on a read-only cache does not see it, and starts a new one."""
        for folder in map(os.path.realpath, self._tools.work):
            if layout.access(folder) is Access.READ and layout.holder(os.path.dirname(folder)) is None:
                layout.mounts = {
                    at: mount for at, mount in layout.mounts.items() if not is_within(at, folder)
                }
        return structs.replace(self.plan, layout=layout)

    def _private_folders(self, layout: Layout) -> Iterator[tuple[str, str]]:
        """A tool's folder that a variable has moved out of the home folder is as private as the home."""
        around = [self.plan.home, SANDBOX_TMP]
        for path in sorted({*self._tool_homes, *self._tools.caches}):
            if layout.holder(path) or any(is_within(path, folder) for folder in around):
                continue
            if os.path.realpath(path) == path and self._engine.places.is_apart(path):
                around.append(path)
                os.makedirs(own := f"{self.plan.folder}/{zlib.crc32(os.fsencode(path)):08x}", exist_ok=True)
                yield path, own

    def _write_settings(self, layout: Layout) -> None:
        for name, text, folders in self._tools.settings():
            if all(layout.access(os.path.realpath(folder)) is Access.WRITE for folder in folders):
                with suppress(OSError):  # an earlier command has put something in the way
                    nofollow.replace_file(f"{self.plan.private_home}/{name}", os.fsencode(f"{text}\n"))

    @staticmethod
    def _is_around(folder: str, paths: Collection[str]) -> bool:
        return any(is_within(path, folder) for path in paths)


def _allowing(policy: Policy, patterns: list[str]) -> Policy:
    """Allow writing these under every ceiling too, since nothing that is written there is kept."""
    ceiling = policy.ceiling and _allowing(policy.ceiling, patterns)
    return structs.replace(policy.allow("write", *patterns, source="built-in"), ceiling=ceiling)
