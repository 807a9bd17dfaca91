"""Driving one turn from the command line: signals in, progress and the result out."""

import asyncio
import os
import signal
from collections.abc import Callable
from typing import Any

from agentcore import Agent, Result, Turn
from agentcore.folders import state_folder, unique_name

from . import console
from .options import Options
from .progress import Progress
from .results import print_result

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def recording(options: Options) -> dict[str, Any]:
    """The arguments of `Agent` that say where the records go."""
    default = os.path.join(state_folder(os.environ), "transcripts", f"{unique_name()}.jsonl")
    return {
        "transcript": options.transcript or default,
        "on_record": console.write if options.output == "jsonl" else None,
    }


def drive(agent: Agent, start: Callable[[], Turn], options: Options, progress: Progress) -> Result:
    async def to_the_result() -> Result:
        async with agent:
            agent.subscribe(progress)
            turn = start()
            for number in SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                    asyncio.get_running_loop().add_signal_handler(number, _cancel, turn, number)
            with progress.running():
                result = await turn
            progress.summary(result)
            print_result(result, options.output)
            return result

    return asyncio.run(to_the_result())


def _cancel(turn: Turn, number: int) -> None:
    turn.cancel(signal=number)
