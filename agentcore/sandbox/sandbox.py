"""One sandbox for a whole run: choosing a backend, proving that it confines, and starting commands."""

import os
import select
import socket
import sys
import sysconfig
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import InvalidInput, NoSandbox
from ..policy.engine import Engine
from ..policy.paths import Access
from ..programs import find_program, is_within
from . import diagnosis
from .backend import Backend, GitMounts, Launch, Plan
from .bwrap import BWRAP
from .diagnosis import Problem
from .layout import Layout, plan_layout
from .link import INTERPRETER, LaunchFailed, Link, Process
from .output import Output

BACKENDS = {backend.name: backend for backend in (BWRAP,)}
AUTO = ("bwrap",)
UNCONFINED = Backend("none", None, lambda plan, _: _unconfined(plan))

_GIT_DEFAULTS = """\
[include]
path = /etc/gitconfig
[user]
name = agent
email = agent@localhost
[safe]
directory = *
[gc]
auto = 0
[maintenance]
auto = false
"""


class Unavailable(NoSandbox):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("No sandbox works here.\n" + "\n".join(f"  {problem}" for problem in problems))
        self.problems = problems


def survey(engine: Engine, git: GitMounts | None) -> Layout:
    """What commands get to see under this policy."""
    layout = plan_layout(engine.paths, {git.real: Access.READ} if git else {})
    if engine.places.scratch:
        layout.mounts.pop(engine.places.scratch, None)  # each backend places this itself
    library = sysconfig.get_config_var("INSTSONAME")
    for path in (INTERPRETER, os.path.dirname(os.__file__), f"{sys.base_prefix}/lib/{library}"):
        layout.show(os.path.realpath(path))  # the launcher runs on this Python
    return layout


class Sandbox:
    def __init__(self, backend: Backend, plan: Plan, launch: Launch, link: Link) -> None:
        self.plan, self.launch, self.link = plan, launch, link
        self.name = None if backend is UNCONFINED else backend.name

    @classmethod
    async def open(cls, choice: str, plan: Plan, engine: Engine, environ: Mapping[str, str]) -> "Sandbox":
        """The first backend of this choice that is proved to confine. Raises `Unavailable`."""
        problems = []
        for name in AUTO if choice == "auto" else (choice,):
            opened = await cls.attempt(BACKENDS[name], plan, engine, environ)
            if isinstance(opened, Sandbox):
                return opened
            problems.append(opened)
        raise Unavailable(problems)

    @classmethod
    async def attempt(
        cls, backend: Backend, plan: Plan, engine: Engine, environ: Mapping[str, str]
    ) -> "Sandbox | Problem":
        confines = backend is not UNCONFINED
        if confines and sys.platform != "linux":
            return diagnosis.not_linux(backend.name, sys.platform)
        search_path = environ.get("PATH", os.defpath)
        program = backend.program and find_program(backend.program, plan.workspace, search_path)
        if backend.program and not program:
            return diagnosis.not_installed(backend.name)
        _furnish(plan)
        setup = _setup(plan, engine, search_path, confines)
        link = None
        try:
            with _Probe(plan).armed() as probe:
                launch = backend.launch(plan, program or "")
                link = Link(launch.argv, setup | {"probe": confines and probe.targets})
                await link.ready()
                if escape := probe.escape():
                    return diagnosis.unconfined(backend.name, escape)
            sandbox, link = cls(backend, plan, launch, link), None
            return sandbox
        except LaunchFailed as failure:
            return diagnosis.failed_to_start(backend.name, str(failure))
        finally:
            if link:
                await link.close()

    def set_environment(self, variables: Mapping[str, str]) -> None:
        launch = self.launch
        own = {"HOME": launch.home, "TMPDIR": launch.tmp, "GIT_CONFIG_SYSTEM": f"{launch.tmp}/.gitconfig"}
        merged = {**own, **variables}
        merged |= {name: value.replace("$PATH", merged["PATH"]) for name, value in launch.variables.items()}
        self.link.send(("environment", 0, merged))

    def start(self, command: str, cwd: str) -> Process:
        """`cwd` is the folder's path on the host."""
        name = f"output-{zlib.crc32(command.encode()):08x}.log"  # so that equal runs give equal results
        if is_within(cwd, self.plan.scratch):
            cwd = self.launch.tmp + cwd.removeprefix(self.plan.scratch)
        return self.link.start(
            command, cwd, Output(f"{self.plan.scratch}/{name}", f"{self.launch.tmp}/{name}")
        )

    def exposes(self, path: str) -> bool:
        """Whether a command could have changed what is at this path."""
        layout = self.plan.layout
        if self.launch.holds_mounts:
            return layout.access(path) is Access.WRITE
        return self.name is None or any(is_within(path, folder) for folder in layout.having(Access.WRITE))

    async def close(self) -> None:
        await self.link.close()


def _unconfined(plan: Plan) -> Launch:
    not_held = ("Commands run with no sandbox: they can read, write and reach all that this user can.",)
    return Launch(argv=[], tmp=plan.scratch, home=plan.home, not_held=not_held, holds_mounts=False)


def _furnish(plan: Plan) -> None:
    for folder in (plan.scratch, plan.private_home):
        os.makedirs(folder, exist_ok=True)
    for path, content in ((plan.empty_file, ""), (f"{plan.scratch}/.gitconfig", _GIT_DEFAULTS)):
        with suppress(FileExistsError), open(path, "x") as file:
            file.write(content)


def _setup(plan: Plan, engine: Engine, search_path: str, confines: bool) -> dict[str, Any]:
    shell = find_program("bash", plan.workspace, f"{os.defpath}:{search_path}")
    if shell is None:
        raise NoSandbox("Commands need bash, which is not installed.", code="no_shell")
    if confines and not plan.layout.access(os.path.realpath(shell)):
        raise InvalidInput(
            f"The policy allows commands, but not reading {shell}. Add `extends: base`, or allow reading "
            "the system's folders."
        )
    limits = engine.policy.limits
    rlimits = {
        "RLIMIT_DATA": limits.memory if sys.platform == "linux" else 0,
        "RLIMIT_FSIZE": limits.file_size,
    }
    return {
        "shell": shell,
        "proxied": plan.proxied and confines,
        "max_processes": limits.processes,
        "limits": {"RLIMIT_CORE": 0} | {name: amount for name, amount in rlimits.items() if amount},
    }


class _Probe:
    """A file and a port of ours that the launcher tries to reach. A clean exit would prove nothing."""

    def __init__(self, plan: Plan) -> None:
        self._path = f"{plan.folder}/escaped"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.targets = (self._path, self._listener.getsockname()[1])

    @contextmanager
    def armed(self) -> Iterator["_Probe"]:
        try:
            yield self
        finally:
            self._listener.close()
            with suppress(FileNotFoundError):
                os.unlink(self._path)

    def escape(self) -> str | None:
        if os.path.exists(self._path):
            return "a file outside was written"
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        return "a port of the host was reached" if waiting.poll(0) else None
