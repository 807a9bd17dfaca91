"""Named places, other than the sandbox, where commands can run. The policy judges them as any other."""

import asyncio
import os
import shlex
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from ..errors import InvalidInput, ToolError
from ..extension import Extension
from ..programs import find_program
from ..run import Run
from ..sandbox.output import Output
from ..text import did_you_mean
from ..tooling import Tool
from ..tools.bash import BashArguments, BashTool


class Executor(Protocol):
    async def run(self, command: str, cwd: str | None, write: Callable[[bytes], None], run: Run) -> int:
        """Pass output to `write`, and give the exit status. When cancelled, stop the command."""
        ...


class CommandExecutor:
    """Runs `PREFIX SHELL -c COMMAND` on the host, as in `docker exec app`, or `ssh build-host`.

    With `requote`, all after the prefix is one quoted word, since the far side hands it to a shell. That is
    the default for ssh.
    """

    def __init__(self, prefix: Sequence[str], *, shell: str = "bash", requote: bool | None = None) -> None:
        if isinstance(prefix, str) or not prefix:
            raise InvalidInput("An executor's prefix is a list of words, as in [docker, exec, app].")
        self._prefix, self._shell = list(prefix), shell
        self._requote = (
            any(os.path.basename(word) == "ssh" for word in prefix) if requote is None else requote
        )

    async def run(self, command: str, cwd: str | None, write: Callable[[bytes], None], run: Run) -> int:
        environ = {
            name: value
            for name, value in run.commons.environ.items()
            if value.strip() not in run.commons.keys
        }
        folder, name = os.path.split(self._prefix[0])
        if not (program := find_program(name, run.engine.places.workspace, folder or environ["PATH"])):
            raise ToolError(
                f"The executor's program {self._prefix[0]} is not installed outside the workspace."
            )
        words = [self._shell, "-c", "--", f"cd -- {shlex.quote(cwd)} || exit\n{command}" if cwd else command]
        process = await asyncio.create_subprocess_exec(
            program,
            *self._prefix[1:],
            *([shlex.join(words)] if self._requote else words),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd="/",
            env=environ,
            start_new_session=True,
        )
        try:
            while process.stdout and (data := await process.stdout.read(1 << 16)):
                write(data)
            return await process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


class _Remote:
    """A command on an executor, in the shape of one in the sandbox."""

    crowded = False

    def __init__(self, executor: Executor, command: str, cwd: str | None, run: Run) -> None:
        self.output = Output()
        self.task = asyncio.create_task(executor.run(command, cwd, self.output.add, run))

    async def wait(self) -> int:
        await asyncio.wait([self.task])
        return 128 + signal.SIGKILL if self.task.cancelled() else self.task.result()

    def kill(self) -> None:
        self.task.cancel()


class Executors(Extension):
    def __init__(self, executors: Mapping[str, Executor]) -> None:
        self._executors = dict(executors)
        self._tools = (TargetedBashTool(list(executors)),)

    def tools(self, run: Run) -> Sequence[Tool[Any]]:
        return self._tools if any(tool.name == "bash" for tool in run.settings.tools) else ()

    @asynccontextmanager
    async def lifetime(self, run: Run) -> AsyncIterator[None]:
        started: list[_Remote] = []

        def start(target: str, command: str, cwd: str | None) -> _Remote:
            if target not in self._executors:
                raise ToolError(
                    f"Not run: there is no such target. {did_you_mean(target[:100], self._executors)}"
                )
            started.append(_Remote(self._executors[target], command, cwd, run))
            return started[-1]

        run.services["executors"] = lambda context: start
        try:
            yield
        finally:
            for remote in started:
                remote.kill()
            await asyncio.gather(*(remote.task for remote in started), return_exceptions=True)


class TargetedArguments(BashArguments, frozen=True):
    target: str | None = None


class TargetedBashTool(BashTool):
    arguments = TargetedArguments

    def __init__(self, names: list[str]) -> None:
        self.description = f"{BashTool.description} With target, it runs there instead: {', '.join(names)}."

    def target(self, args: BashArguments) -> str | None:
        return args.target if isinstance(args, TargetedArguments) else None
