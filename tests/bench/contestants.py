"""The programs that are measured: how each is started, and how it is asked to run a command."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.bench.script import Step
from tests.support.project import BIN
from tests.support.replies import call

TASK = "Run the steps."

_MODELS = {"anthropic": "claude-opus-5-5", "openai": "gpt-5.5", "chat": "bench"}
_NO_LIMIT = "1000000"


@dataclass(frozen=True)
class Launch:
    argv: list
    env: dict = field(default_factory=dict)
    home_files: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Contestant:
    name: str
    api: str
    launch: Callable[[str], Launch]  # given the server's URL
    shell_tool: str = "bash"
    shell_argument: str = "command"

    def shell_step(self, number, first=None, deltas=0):
        """Prints a word of its own, once the command `first` has succeeded."""
        echo = f"echo step-{number}-'done'"  # the quotes keep the command from being its own evidence
        command = f"{first} && {echo}" if first else echo
        return Step(call(self.shell_tool, **{self.shell_argument: command}), f"step-{number}-done", deltas)

    def shell_steps(self, count):
        return [self.shell_step(number) for number in range(1, count + 1)]


def agent(api="chat", *more_options):
    """The installed command. It writes a transcript by default, and fails if it has no sandbox."""

    def launch(url):
        model = ["-m", f"{api}:{_MODELS[api]}", "--base-url", url if api == "anthropic" else f"{url}/v1"]
        guards = ["-p", "coding", "--sandbox-fallback", "deny"]
        limits = ["--max-steps", _NO_LIMIT, "--max-tool-calls", _NO_LIMIT]
        limits += ["--context-limit", _NO_LIMIT]  # a compaction would shorten what is measured
        return Launch([BIN / "agent", "run", TASK, *model, *guards, *limits, *more_options])

    return Contestant(f"agent ({api})", api, launch)


def _launch_bare_loop(url):
    return Launch([sys.executable, "-I", Path(__file__).with_name("bare_loop.py"), f"{url}/v1", TASK])


BARE_LOOP = Contestant("bare loop", "chat", _launch_bare_loop)
