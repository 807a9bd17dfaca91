"""Runs one turn for the command line: takes signals, and prints progress and the result."""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from agentcore import Agent, AgentError, Result, Turn
from agentcore.util.dirs import state_folder, unique_name

from . import signals
from .config.resolve import RunConfig
from .output import console
from .output.progress import Progress
from .output.results import print_result, with_warnings

if TYPE_CHECKING:
    from .output.out_folder import OutFolder

_FLUSH_SECONDS = 2  # how long an interrupted run waits for a slow reader of stdout


class Runner:
    def __init__(self, config: RunConfig, out: "OutFolder | None" = None) -> None:
        self._options, self._warnings, self._out = config.options, config.warnings, out
        self.progress = _progress_for_stderr(quiet=bool(config.options.quiet))
        # Records leave through a thread: a reader that stalls must not stop the deadline or a signal.
        self._records: SimpleQueue[bytes] = SimpleQueue()
        self._mirror = threading.Thread(target=self._copy_records, daemon=True)

    @property
    def recording(self) -> dict[str, Any]:
        """The arguments of `Agent` that say where the records go."""
        options = self._options
        default = os.path.join(state_folder(os.environ), "transcripts", f"{unique_name()}.jsonl")
        mirror = self._records.put if options.output == "jsonl" else None
        if self._out:
            return {"transcript": self._out.transcript, "on_record": mirror, "outputs": [self._out.path]}
        return {
            "transcript": options.transcript or (None if options.session else default),
            "on_record": mirror,
        }

    def drive(self, agent: Agent, start: Callable[[], Turn], **more: object) -> Result:
        """Run the turn that `start` submits, and print its result with `more` as further JSON fields."""

        async def run_turn() -> Result:
            async with agent:
                agent.subscribe(self.progress)
                turn = start()
                on_signals(lambda number: turn.cancel(signal=number))
                with self.progress.running():
                    return await turn

        if self._options.output == "jsonl":
            self._mirror.start()
        gc.freeze()  # what start-up made lives to the end, so no collection need look at it
        signals.hold()  # for the turn, which can end in good order
        result = with_warnings(asyncio.run(run_turn()), self._warnings)
        gc.freeze()  # the process is about to end, and need not tidy its memory first
        self.progress.summary(result)
        began = result.transcript is not None
        if self._out:
            result = self._out.finish(result)
        if self._options.output == "jsonl":
            self._records.put(b"")
            interrupted = result.error and result.error.code in ("cancelled", "timeout")
            self._mirror.join(_FLUSH_SECONDS if interrupted else None)
        print_result(result, self._options.output, began=began, structured=bool(self._options.schema), **more)
        return result

    def _copy_records(self) -> None:
        with suppress(AgentError):
            while line := self._records.get():
                console.write(line)


def _progress_for_stderr(*, quiet: bool) -> Progress:
    if console.is_live_terminal() and not quiet:
        from .output.live import LiveProgress

        return LiveProgress()
    return Progress(quiet=quiet)


def on_signals(handler: Callable[[int], object]) -> None:
    """Call `handler` in the running loop on each signal.

    With the loop's own handlers, closing it would restore the defaults before the result is printed.
    """
    loop = asyncio.get_running_loop()
    woken, wake = os.pipe()
    for descriptor in (woken, wake):
        os.set_blocking(descriptor, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    loop.add_reader(woken, os.read, woken, 1)
    signals.set_action(
        lambda number: (
            signals.exit_soon(number) if loop.is_closed() else loop.call_soon_threadsafe(handler, number)
        )
    )
