"""An HTTP and CONNECT proxy. It runs outside the sandbox, on a socket that listens inside."""

import asyncio
import base64
import re
import socket
from asyncio import IncompleteReadError, LimitOverrunError, StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import SplitResult, unquote

from ..policy.hosts import Host
from ..policy.rules import Decision
from .request import ProxyRequest
from .route import DEFAULT_PORTS, Route

Router = Callable[[Host, str], Awaitable[Route | Decision]]

MAX_CONNECTIONS = 256
MAX_HEAD_BYTES = 1 << 16
_SETUP_SECONDS = 30
_BROKEN = (OSError, ValueError, IncompleteReadError, LimitOverrunError)


class Proxy:
    def __init__(self, listener: socket.socket, router: Router) -> None:
        self.port: int = listener.getsockname()[1]
        self._router = router
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)
        self._tasks = {asyncio.create_task(self._accept(listener))}

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _accept(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        while True:
            await self._slots.acquire()
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
            task = asyncio.create_task(self._serve(client))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, client: socket.socket) -> None:
        try:
            with suppress(*_BROKEN):
                reader, writer = await asyncio.open_connection(sock=client, limit=MAX_HEAD_BYTES)
                try:
                    await self._answer(reader, writer)
                finally:
                    writer.close()
        finally:
            self._slots.release()

    async def _answer(self, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            request = ProxyRequest.parse(
                await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _SETUP_SECONDS)
            )
        except (ValueError, LimitOverrunError) as error:
            return await _refuse(writer, "400 Bad Request", f"The proxy cannot read this request: {error}.")
        route = await self._router(request.host, "https" if request.is_tunnel else "http")
        if isinstance(route, Decision):
            return await _refuse(writer, "403 Denied by policy", route.explanation)
        try:
            far_reader, far_writer = await asyncio.wait_for(_dial(request.host, route), _SETUP_SECONDS)
        except (OSError, ValueError) as error:
            return await _refuse(
                writer, "502 Bad Gateway", f"Cannot reach {request.host}: {error or 'timed out'}"
            )
        try:
            if route.upstream:  # its answer to CONNECT goes to the client as it is
                far_writer.write(request.head(to_proxy=True, extra=_credentials(route.upstream)))
                if request.is_tunnel and not await _tunnel_opened(far_reader, writer):
                    return None
            elif request.is_tunnel:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                far_writer.write(request.head(to_proxy=False))
            sending = asyncio.create_task(_send(request, reader, far_writer))
            try:
                return await _copy(far_reader, writer)
            finally:
                sending.cancel()
        finally:
            far_writer.close()


async def _dial(host: Host, route: Route) -> tuple[StreamReader, StreamWriter]:
    if proxy := route.upstream:
        if proxy.scheme not in DEFAULT_PORTS:
            raise ValueError(f"the upstream proxy is {proxy.scheme}, and only HTTP proxies are supported")
        port = proxy.port or DEFAULT_PORTS[proxy.scheme]
        return await asyncio.open_connection(proxy.hostname, port, ssl=proxy.scheme == "https" or None)
    failure = OSError("the name does not resolve")
    for address in route.addresses:
        try:
            return await asyncio.open_connection(address, host.port)
        except OSError as error:
            failure = error
    raise failure


def _credentials(proxy: SplitResult) -> tuple[tuple[str, str], ...]:
    if proxy.username is None:
        return ()
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return (("Proxy-Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}"),)


async def _tunnel_opened(upstream: StreamReader, client: StreamWriter) -> bool:
    """Until it is open, the upstream proxy would take the client's bytes for more requests."""
    head = await upstream.readuntil(b"\r\n\r\n")
    if re.match(rb"HTTP/1\.[01] 2", head):
        client.write(head)
        return True
    await _refuse(
        client, "502 Bad Gateway", f"The upstream proxy said: {head.splitlines()[0].decode('latin-1')}"
    )
    return False


async def _send(request: ProxyRequest, reader: StreamReader, writer: StreamWriter) -> None:
    """A tunnel's bytes, or one request's body and nothing after it."""
    try:
        if request.is_tunnel:
            await _copy(reader, writer)
            if writer.can_write_eof():
                writer.write_eof()
        elif request.length is not None:
            await _copy(reader, writer, request.length)
        else:
            while size := _chunk_size(await reader.readuntil(b"\r\n")):
                writer.write(b"%x\r\n" % size)
                await _copy(reader, writer, size)
                await reader.readexactly(2)
                writer.write(b"\r\n")
            writer.write(b"0\r\n\r\n")
    except _BROKEN:
        writer.close()


def _chunk_size(line: bytes) -> int:
    if not (size := re.match(rb"([0-9a-fA-F]{1,12})[;\r]", line)):
        raise ValueError("bad chunk")
    return int(size[1], 16)


async def _copy(reader: StreamReader, writer: StreamWriter, size: int | None = None) -> None:
    while size != 0 and (data := await reader.read(min(size or MAX_HEAD_BYTES, MAX_HEAD_BYTES))):
        writer.write(data)
        await writer.drain()
        size = size and size - len(data)
    if size:
        raise IncompleteReadError(b"", size)


async def _refuse(writer: StreamWriter, status: str, reason: str) -> None:
    body = f"{reason}\n".encode()
    headers = f"Content-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close"
    writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body)
    await writer.drain()
