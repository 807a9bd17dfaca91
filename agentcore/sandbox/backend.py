"""A backend is a pure function from a plan to the command line that starts the launcher."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from .layout import Layout


class GitMounts(Struct, frozen=True):
    """The private git folder that commands use in place of the repository's."""

    real: str  # the repository's common folder
    private: str
    git_dir: str  # inside `private`: differs from it in a linked worktree
    writable: bool
    borrowed: dict[str, str]  # a name in `private`, and the real folder that stands there read-only


class Plan(Struct, frozen=True):
    layout: Layout
    workspace: str
    home: str
    folder: str  # this sandbox's own, on the host
    git: GitMounts | None
    proxied: bool  # commands reach listed hosts through our proxy

    @property
    def scratch(self) -> str:
        return f"{self.folder}/tmp"

    @property
    def private_home(self) -> str:
        return f"{self.folder}/home"

    @property
    def empty_file(self) -> str:
        return f"{self.folder}/empty"


class Launch(Struct, frozen=True, kw_only=True):
    argv: list[str]  # goes in front of the launcher's own command line
    tmp: str  # where commands find `Plan.scratch`
    home: str
    variables: dict[str, str] = {}
    hardening: dict[str, Any] = {}  # what the launcher applies to itself before any command
    not_held: tuple[str, ...] = ()  # what this backend cannot prevent under this plan
    holds_mounts: bool = True  # whether a mount can take away from the one around it


class Backend(Struct, frozen=True):
    name: str
    program: str | None  # looked for on PATH
    launch: Callable[[Plan, str], Launch]  # given the program's path
