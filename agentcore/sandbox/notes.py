"""Telling the model and the operator what stood in a command's way, as soon as it has ended."""

import os
import re
import time
from collections.abc import Iterator
from itertools import islice

from ..contracts.tool_context import CommandResult
from ..policy.engine import Engine
from ..policy.rules import Effect
from ..workspace.changes import Changes
from .confinement import Confinement
from .link import Process
from .obstacles import Inquiry, Obstacle, obstacle_for
from .supervisor import Supervisor

_MAX_NOTES = 5
# How many folders and files are looked at for new ones: this many, and more for each second of the command.
_LOOKS, _LOOKS_PER_SECOND = 40, 4000
_LIST_THE_ADDRESS = "The operator can allow that address as the name was: by a `net` rule, or --setup-net."
_FOLDER = re.compile(r"(?:[\w.@+-]+/)+|(?<=cd )[\w./@+-]+")


class Notes:
    """The operator hears of each obstacle once in a run, and the model whenever it meets it."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._told: set[str] = set()

    def on_refusals(
        self, confinement: Confinement, process: Process, result: CommandResult, net_option: str
    ) -> list[str]:
        notes = []
        for obstacle in obstacles_of(confinement, process, result):
            notes.append(note := self._supervisor.redact(obstacle.explained(net_option)))
            if self._tell("sandbox_refused", note) and obstacle.denial:
                self._supervisor.count_denial("bash", obstacle.denial)
        return notes

    def on_new_files(self, changes: Changes, engine: Engine, process: Process) -> list[str]:
        budget = _LOOKS + int((time.monotonic() - process.started) * _LOOKS_PER_SECOND)
        start = engine.places.display(engine.places.absolute(process.cwd))
        named = [os.path.normpath(f"{start}/{folder}") for folder in _FOLDER.findall(process.command[:2000])]
        notes = []
        for path, decision in changes.new_offences([start, *named[:20]], budget)[:_MAX_NOTES]:
            cause = f"`{path}` was made against the policy (rule {decision.rule}). {decision.reason or ''}"
            message = f"{cause.rstrip()} Remove it, or the run will fail."
            obstacle = obstacle_for(engine, Effect("write", f"{changes.workspace}/{path}"), message)
            notes.append(note := self._supervisor.redact(obstacle.explained()))
            self._tell("forbidden_file", note)
        return notes

    def _tell(self, code: str, message: str) -> bool:
        is_new = message not in self._told
        if is_new:
            self._told.add(message)
            self._supervisor.warn(code, message)
        return is_new


def obstacles_of(confinement: Confinement, process: Process, result: CommandResult) -> list[Obstacle]:
    """Return what the sandbox kept from a command: the hosts that were refused, and what its output shows."""
    found: dict[str, Obstacle] = {}
    for obstacle in islice(_obstacles(confinement, process, result), 2 * _MAX_NOTES):
        found.setdefault(obstacle.message, obstacle)
    confinement.refusals.clear()
    return list(found.values())[:_MAX_NOTES]


def _obstacles(confinement: Confinement, process: Process, result: CommandResult) -> Iterator[Obstacle]:
    sandbox, engine, environ = confinement.sandbox, confinement.engine, confinement.tree.environ
    for host, decision in confinement.refusals.items():
        obstacle = obstacle_for(engine, Effect("net", host), decision.explanation)
        if obstacle.remedy and not obstacle.remedy.advice():  # the name is allowed, and its address is not
            obstacle = Obstacle(f"{decision.explanation} {_LIST_THE_ADDRESS}")
        yield obstacle
    if sandbox is None or sandbox.name is None:
        return
    if "resource busy" in result.output.lower() and not confinement.tree.copies:
        for folder in (each for each in confinement.tree.layered if os.path.basename(each) in result.output):
            yield Obstacle(
                f"`{folder}` lies under a layer, which keeps it as it was for the check. It can be emptied, "
                "but not removed or renamed. The check can remove it, and so can commands under --isolate."
            )
    lacks_network = bool(confinement.refusals)
    for obstacle in Inquiry(sandbox, engine, environ, process.command, process.cwd, result).obstacles():
        lacks_network |= obstacle.is_about_network
        yield obstacle
    if lacks_network and result.status != 0:
        from ..network.mirrors import Mirrors

        for mirror, tool in Mirrors(engine, environ).unlisted.items():
            if re.search(rf"\b{tool}", f"{process.command}\n{result.output}", re.I):
                message = f"The user's {tool} settings name the mirror {mirror}, which no rule allows."
                yield obstacle_for(engine, Effect("net", str(mirror)), message)
