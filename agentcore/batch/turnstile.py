"""Letting jobs start a few at a time.

Jobs that build their sandboxes together also wait for the model together, and the processor has by turns
too much to do and nothing. Once spread out, one job's work fills another's wait.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..extension import CallModel, Extension
from ..provider import ModelRequest, Reply
from ..run import Run

_AT_ONCE = 3
_LONGEST_HOLD = 0.25  # seconds; a start that takes longer waits for something else, such as an MCP server


class Turnstile:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[Extension]:
        """Gives an extension for the job's agent, which lets the next job in at its first request."""
        await self._places.acquire()
        place = _Place(self._places)
        timer = asyncio.get_running_loop().call_later(_LONGEST_HOLD, place.leave)
        try:
            yield place
        finally:
            timer.cancel()
            place.leave()


class _Place(Extension):
    inherited = False

    def __init__(self, places: asyncio.Semaphore) -> None:
        self._places: asyncio.Semaphore | None = places

    def leave(self) -> None:
        places, self._places = self._places, None
        if places:
            places.release()

    async def around_model(self, run: Run, request: ModelRequest, proceed: CallModel) -> Reply:
        self.leave()
        return await proceed(request)
