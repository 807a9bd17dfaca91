"""Serving an agent on this process's standard streams."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, cast

from mcp.server.stdio import stdio_server

from ..agent import Agent
from .service import Service


async def serve_stdio(
    make_agent: Callable[[], Agent], *, render: Callable[[str], str] = str, parallel: int = 1
) -> None:
    """Until stdin ends, or this is cancelled. Meanwhile, whatever else is written to stdout goes to stderr.

    Each call gets a new agent, and its prompt through `render`. Raise `parallel` only if no two of those
    agents can write the same files.
    """
    service = Service(make_agent, render, parallel)
    try:
        async with stdio_server(cast(Any, _input_lines())) as (incoming, outgoing):
            await service.server.run(incoming, outgoing, service.server.create_initialization_options())
    finally:
        await service.aclose()


async def _input_lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled, so a signal would have to wait for the next line."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(0, encoding="utf-8", errors="replace", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
