"""A project whose runs use one backend, as one user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentcore import Policy
from agentcore.sandbox.ruleset import ABI_TRUNCATE, kernel_abi
from tests.support.project import BIN, ROOT, Project, bash
from tests.support.server import ModelServer

IN_CI = bool(os.environ.get("CI"))  # read on import, before the environment is cleared
LANDLOCK_ABI = kernel_abi()
UID = 61234
UNCONFINED = "none"


def require(*programs):
    for program in programs:
        if not shutil.which(program, path="/usr/local/bin:/usr/bin:/bin"):
            (pytest.fail if IN_CI else pytest.skip)(f"{program} is not installed: run `make programs`")


async def run_here(project, replies, policy="coding", **arguments):
    """In this process, so that a test can fake the machine. Gives the result and the requests."""
    with ModelServer(replies) as server:
        arguments |= {"policy": Policy.load(policy), "require_sandbox": True}
        async with project.agent(server, **arguments) as agent:
            return await agent.run("Go."), server.requests


class Stage(Project):
    def __init__(self, root, backend, user=None):
        """`user` is "root", "user", or None for whoever runs the tests."""
        super().__init__(root)
        self.backend, self.has_mounts = backend, backend in ("bwrap", "firejail")
        self.uid = UID if user == "user" and os.geteuid() == 0 else None  # to step down to
        if user == "root" and os.geteuid() != 0:
            pytest.skip("the tests do not run as root")
        if self.has_mounts:
            require(backend)
        if backend == "landlock" and LANDLOCK_ABI < ABI_TRUNCATE:
            pytest.skip("this kernel has no Landlock")
        self.options = ["--sandbox", backend]
        if backend == UNCONFINED:
            self.fake("bwrap", "exit 1")
            self.options = ["--sandbox", "bwrap", "--sandbox-fallback", "allow"]

    def fake(self, program, script):
        """Puts a shell script first on PATH."""
        self.outside(f"fakes/{program}", f"#!/bin/sh\n{script}\n", 0o755)
        self.env["PATH"] = f"{self.root}/fakes:{self.env['PATH']}"

    def commands(self, commands, *args, **options):
        """Runs named commands in one run. `.said` has each one's output by name."""
        ran = self.run([[bash(command) for command in commands.values()], "Done."], *args, **options)
        assert ran.json["sandbox"] == (None if self.backend == UNCONFINED else self.backend), ran.stderr
        ran.said = dict(zip(commands, ran.results, strict=True))
        return ran

    def start(self, *args, env=None, **popen):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self._as_user(), BIN / "agent", *map(str, args), *self.options]
        return subprocess.Popen(command, env=self.env | (env or {}), cwd=self.workspace, **pipes | popen)

    def _as_user(self):
        if self.uid is None:
            return []
        # Not $HOME: to show part of an account's home, firejail covers root's, where this Python may live.
        account = os.path.dirname(self.outside("account/.profile"))
        accounts = f"root:x:0:0::/root:/bin/sh\ntester:x:{UID}:{UID}::{account}:/bin/sh\n"
        passwd = self.outside("passwd", accounts, 0o644)
        for path in (self.root, *self.root.rglob("*")):
            if str(path) != passwd:
                os.chown(path, UID, UID, follow_symlinks=False)
        needed = map(os.path.realpath, (sys.base_prefix, sys.prefix, ROOT, self.root))
        helper = [sys.executable, "-I", "-S", Path(__file__).with_name("as_user.py")]
        return ["unshare", "--mount", *helper, str(UID), passwd, *needed, "--"]
