"""Running a reply's calls. Each gets exactly one result, in order, however the step ends."""

import asyncio
import os
import time
import zlib
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from msgspec import structs

from ..contracts.tool import Tool, ToolOutput
from ..errors import AgentError, InvalidInput, ToolError
from ..events import CallFinished
from ..messages import ToolCall, ToolResult
from ..policy.rules import Decision, Effect, strictest
from ..transcript.conversation import INTERRUPTED
from ..typecheck import check
from ..util.text import did_you_mean
from ..workspace import nofollow
from ..workspace.files import Denied
from .arguments import normalise, parse
from .run import RunState
from .tool_context import CallState
from .wrapping import wrap

MAX_RESULT_CHARACTERS = 100_000  # the built-in tools keep far below; this is for everyone else's

_NOT_RUN = "Not run: the turn ended first."
_CUT_OFF = "Not run: your reply was cut off inside this call. Send it again, in smaller pieces."


async def dispatch(run: RunState, calls: Sequence[ToolCall]) -> list[ToolResult]:
    """Run the calls of one reply, and record a result for each."""
    given, calls = calls, [_normalised(run, call) for call in calls]
    results: dict[int, CallFinished] = {}
    begun: set[int] = set()
    reported = 0

    async def answer(index: int) -> None:
        run.shared.budget.take_call()
        begun.add(index)
        started = time.monotonic()
        output = await _call(run, calls[index])
        results[index] = _finished(run, given[index], output, time.monotonic() - started)

    def report(end: int) -> None:
        nonlocal reported
        while reported < end:
            index, reported = reported, reported + 1
            if index not in results:
                text = INTERRUPTED if index in begun else _NOT_RUN
                if printed := run.interrupted_output.pop(calls[index].id, None):
                    text += f" Its output until then:\n{printed}"
                results[index] = _finished(run, given[index], ToolOutput(text, is_error=True), 0)
            run.emit(results[index])

    try:
        for group in _groups(run, calls):
            if run.ending or run.answer_from_tool is not None:
                break
            await (answer(group[0]) if len(group) == 1 else _together([answer(index) for index in group]))
            report(group[-1] + 1)
    finally:
        report(len(calls))
    return [results[index].result for index in range(len(calls))]


def _normalised(run: RunState, call: ToolCall) -> ToolCall:
    tool = run.tool_registry.find(call.name)
    return normalise(tool, call) if tool else call


def _groups(run: RunState, calls: Sequence[ToolCall]) -> Iterator[list[int]]:
    """Yield the indices of calls that may run together: consecutive reads, or else single calls."""

    def kind(index: int) -> str | None:
        with suppress(Exception):  # running the call will report what is wrong with it
            if len(calls) > 1 and (tool := run.tool_registry.find(calls[index].name)):
                effects = _effects(tool, tool.parse(calls[index].arguments))
                # One that names no effects, as a subagent, may yet write: it overlaps only with its like.
                return ("reading" if effects else tool.name) if tool.overlaps(effects) else None
        return None

    for together, indices in groupby(range(len(calls)), kind):
        neighbours = list(indices)
        yield from [neighbours] if together else ([index] for index in neighbours)


async def _together(work: Sequence[Awaitable[None]]) -> None:
    """Run calls in parallel. All finish before an error is raised, so a limit cuts off none."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def _call(run: RunState, call: ToolCall) -> ToolOutput:
    if call.cut_off:
        return ToolOutput(_CUT_OFF, is_error=True)
    try:
        return await wrap(run, "around_tool", partial(_judge_and_run, run))(call)
    except ToolError as error:
        return ToolOutput(str(error), is_error=True)


async def _judge_and_run(run: RunState, call: ToolCall) -> ToolOutput:
    tool_registry = run.tool_registry
    tool = tool_registry.find(call.name)
    effects = None
    try:
        if tool and (barred := tool_registry.barred.get(tool.name)):
            with suppress(ToolError):
                effects = _effects(tool, tool.parse(call.arguments))
            raise run.permissions.refuse(
                call,
                strictest([_naming_the_effect(barred, effects), *map(run.engine.judge, effects or ())]),
                effects,
            )
        if tool is None or tool.name in tool_registry.hidden:
            names = (spec.name for spec in tool_registry.specs)
            raise ToolError(
                f"There is no tool '{call.name[:100]}' in this run. {did_you_mean(call.name[:100], names)}"
            )
        args = parse(tool, call.arguments)
        effects = _effects(tool, args)
        state = CallState(run, call)
        await state.admit(effects)
        output = await tool.run(args, state.context)
    except ToolError as error:
        if isinstance(error, Denied) and not error.recorded:  # the path changed, or was never declared
            run.permissions.refuse(call, error.decision, effects)
        return ToolOutput(str(error), is_error=True)
    except AgentError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():  # otherwise it is only the tool's own
            raise
        run.warn("tool_crashed", f"The tool {call.name} raised {error!r}")
        return ToolOutput(f"The tool failed: {error!r}", is_error=True)
    return ToolOutput(output) if isinstance(output, str) else output


def _effects(tool: Tool[Any], args: Any) -> Sequence[Effect] | None:
    """Return a call's effects. If they are malformed, the policy cannot judge them, so the call fails."""
    effects = tool.effects(args)
    if type(effects) is list and all(type(effect) is Effect for effect in effects):
        return effects
    if isinstance(effects, Iterator):
        effects = list(effects)
    try:
        check(effects, Sequence[Effect] | None, f"the effects of {tool.name}")
    except InvalidInput as error:
        raise ToolError(f"Not run: {error.message}") from None
    return effects


def _naming_the_effect(barred: Decision, effects: Sequence[Effect] | None) -> Decision:
    """Put the call's first effect in a denial that no rule made: it says more than a tool's name."""
    if barred.source or not effects:
        return barred
    return structs.replace(barred, kind=effects[0].kind, subject=effects[0].target)


def _finished(run: RunState, call: ToolCall, output: ToolOutput, seconds: float) -> CallFinished:
    text = run.redact(output.text)
    if len(text) > MAX_RESULT_CHARACTERS:
        text = _cut(text, run.engine.places.absolute("$TMPDIR"))
    tool = run.tool_registry.find(call.name)
    result = ToolResult(call.id, call.name, text, output.is_error, output.images)
    name = tool.name if tool else call.name
    return CallFinished(tool=name, result=result, seconds=round(seconds, 4), full_text=output.full_text)


def _cut(text: str, tmpdir: str) -> str:
    """Return both ends of a long result, and leave the whole in a file that the model can read."""
    half, data = MAX_RESULT_CHARACTERS // 2, text.encode()
    name = f"result-{zlib.crc32(data):08x}.txt"
    rest = f"All of it is in $TMPDIR/{name}."
    try:
        nofollow.replace_file(os.path.join(tmpdir, name), data)
    except OSError:
        rest = "Ask for less at a time."
    line = text.count("\n", 0, half) + 1
    note = f"[... {len(text) - 2 * half:,} characters cut, from line {line} on. {rest} ...]"
    return f"{text[:half]}\n{note}\n{text[-half:]}"
