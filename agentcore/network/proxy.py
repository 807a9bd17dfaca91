"""An HTTP and CONNECT proxy. It runs outside the sandbox, on a socket that listens inside."""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11

from ..policy.hosts import Host
from ..policy.rules import Decision
from .connection import Connection, open_tunnel, proxy_credentials
from .request import ProxyRequest
from .route import Route
from .server import Server, connect
from .upstream import DEFAULT_PORTS

Router = Callable[[Host, str], Awaitable[Route | Decision]]

_SETUP_SECONDS = 30
_REASONS = {400: "Bad Request", 403: "Denied by policy", 502: "Bad Gateway"}
_BROKEN = (OSError, ValueError, h11.ProtocolError)


class Proxy(Server):
    """Serves `listener` until it is closed. `router` gives each destination a route or a denial."""

    def __init__(self, listener: socket.socket, router: Router) -> None:
        super().__init__(listener, self._serve_client)
        self._router = router

    async def _serve_client(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(*_BROKEN):
            await self._answer(Connection(h11.SERVER, reader, writer))

    async def _answer(self, client: Connection) -> None:
        try:
            head = await asyncio.wait_for(client.receive(), _SETUP_SECONDS)
            if not isinstance(head, h11.Request):
                return None
            request = ProxyRequest.of(head)
        except (ValueError, h11.RemoteProtocolError) as error:
            return await _refuse(client, 400, f"The proxy cannot read this request: {error}.")
        route = await self._router(request.host, "https" if request.is_tunnel else "http")
        if isinstance(route, Decision):
            return await _refuse(client, 403, route.explanation)
        try:
            server = Connection(
                h11.CLIENT, *await asyncio.wait_for(_dial(request.host, route), _SETUP_SECONDS)
            )
        except (OSError, ValueError) as error:
            return await _refuse(client, 502, f"Cannot reach {request.host}: {str(error) or 'timed out'}")
        try:
            return await _forward(request, route, client, server)
        finally:
            server.writer.close()


async def _forward(request: ProxyRequest, route: Route, client: Connection, server: Connection) -> None:
    """Send the request on or open its tunnel, and pass back whatever the server answers."""
    if request.is_tunnel:
        # Until its tunnel is open, an upstream proxy would take the client's bytes for more requests.
        try:
            if route.upstream:
                await open_tunnel(server, route.upstream, str(request.host))
        except _BROKEN as error:
            return await _refuse(client, 502, f"The upstream proxy opened no tunnel: {error}")
        client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    elif route.upstream:
        await server.send(request.forwarded(to_proxy=True, extra=proxy_credentials(route.upstream)))
    else:
        await server.send(request.forwarded(to_proxy=False))
    uploading = asyncio.create_task(_upload(request, client, server))
    try:
        return await server.pipe_to(client)
    finally:
        uploading.cancel()


async def _dial(host: Host, route: Route) -> tuple[StreamReader, StreamWriter]:
    if proxy := route.upstream:
        if proxy.scheme not in DEFAULT_PORTS:
            raise ValueError(f"the upstream proxy is {proxy.scheme}, and only HTTP proxies are supported")
        port = proxy.port or DEFAULT_PORTS[proxy.scheme]
        return await asyncio.open_connection(proxy.hostname, port, ssl=proxy.scheme == "https" or None)
    return await connect(route.addresses, host.port)


async def _upload(request: ProxyRequest, client: Connection, server: Connection) -> None:
    """Pass on a tunnel's bytes, or one request's body and nothing after it."""
    try:
        if request.is_tunnel:
            await client.pipe_to(server)
            if server.writer.can_write_eof():
                server.writer.write_eof()
        else:
            while isinstance(event := await client.receive(), h11.Data):
                await server.send(event)
            await server.send(h11.EndOfMessage())
    except _BROKEN:
        server.writer.close()


async def _refuse(client: Connection, status: int, explanation: str) -> None:
    body = f"{explanation}\n".encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
    await client.send(h11.Response(status_code=status, reason=_REASONS[status], headers=headers))
    await client.send(h11.Data(body))
