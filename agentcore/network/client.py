"""An HTTP client for one origin, which keeps its connections. It follows no redirect and keeps no cookie.

Model requests use it in place of httpx2, which is slow to import. The rare URL that needs escaping, and the
rare reply that is compressed, are still left to httpx2.
"""

import asyncio
import select
import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

import h11

from ..policy.hosts import Host
from ..util.lazy_regex import lazy_regex
from .connection import Connection, open_tunnel, proxy_credentials
from .response import Response
from .upstream import DEFAULT_PORTS

HTTP_ERRORS = (OSError, h11.ProtocolError)

_CONNECT_SECONDS = 30
_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305's wait before a host's next address is tried as well
_KEEP_ALIVE_SECONDS = 120  # outlasts most tool calls
_UNUSUAL_IN_TARGET = lazy_regex(r"[^A-Za-z0-9/?&=%:@,._~-]|/\.")


class _Reader(asyncio.StreamReader):
    """A reader that knows how many bytes have come and are still unread."""

    unread = 0

    def feed_data(self, data: Any) -> None:
        self.unread += len(data)
        super().feed_data(data)

    async def read(self, n: int = -1) -> bytes:
        data = await super().read(n)
        self.unread -= len(data)
        return data


class Client:
    def __init__(self, origin: str, proxy: str | None = None) -> None:
        """Raises ValueError for a bad proxy, UnicodeError for a bad host, OSError for bad certificates."""
        self._origin = urlsplit(origin)
        self._host, self._port = _address(self._origin)
        self._authority = str(Host(self._host, self._port))
        self._proxy = urlsplit(proxy) if proxy else None
        self._first_hop = _address(self._proxy or self._origin)
        uses_tls = any(url.scheme == "https" for url in (self._origin, self._proxy) if url)
        self._tls = _tls_context() if uses_tls else None  # loading certificates is slow
        self._idle: list[tuple[Connection, float]] = []  # each with the time until which it is kept
        self._relays: set[asyncio.Task[None]] = set()

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response:
        """Send a request once, and wait for the head of its response. Raises one of `HTTP_ERRORS`."""
        head = self._head(method, urlsplit(url), headers, len(body))
        connection = self._take_idle() or await self._connect()
        try:
            # This does not wait for the upload, since a server may refuse before it has read all.
            connection.write(head, h11.Data(body), h11.EndOfMessage())
            return Response(await connection.receive_response(), connection, self._release)
        except BaseException:
            connection.abort()
            raise

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop()[0].abort()
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)
        await asyncio.sleep(0)  # the sockets are closed in the loop's next round

    def _head(self, method: str, url: SplitResult, headers: Mapping[str, str], length: int) -> h11.Request:
        host = self._authority.removesuffix(f":{DEFAULT_PORTS[self._origin.scheme]}")
        target = _target(url)
        fields = [] if "host" in map(str.lower, headers) else [(b"Host", host.encode())]
        fields += ((name.encode(), value.encode()) for name, value in headers.items())
        if length or method != "GET":
            fields.append((b"Content-Length", b"%d" % length))
        if self._proxy and self._origin.scheme == "http":
            target = f"http://{host}{target}"
            fields += proxy_credentials(self._proxy)
        return h11.Request(method=method, target=target, headers=fields)

    async def _connect(self) -> Connection:
        async with asyncio.timeout(_CONNECT_SECONDS):
            host, port = self._first_hop
            tls = self._tls if (self._proxy or self._origin).scheme == "https" else None
            connection = await _open(
                host=host, port=port, ssl=tls, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
            )
            if self._proxy and self._origin.scheme == "https":
                return await self._tunnel(await self._relayed(connection) if tls else connection, self._proxy)
            return connection

    async def _tunnel(self, connection: Connection, proxy: SplitResult) -> Connection:
        """Turn a connection to the proxy into one to the origin, under TLS."""
        assert self._tls
        try:
            await open_tunnel(connection, proxy, self._authority)
            await connection.writer.start_tls(self._tls, server_hostname=self._host)
        except BaseException:
            connection.abort()
            raise
        return Connection(h11.CLIENT, connection.reader, connection.writer)

    async def _relayed(self, connection: Connection) -> Connection:
        """Return a plain connection that leads into one under TLS.

        Before Python 3.13, asyncio can run TLS within TLS, but may crash when the inner one fails.
        """
        near, far = socket.socketpair()
        self._relays.add(relay := asyncio.create_task(_relay(far, connection)))
        relay.add_done_callback(self._relays.discard)
        return await _open(sock=near)

    def _take_idle(self) -> Connection | None:
        while self._idle:
            connection, kept_until = self._idle.pop()
            if time.monotonic() < kept_until and _is_quiet(connection):
                return connection
            connection.abort()
        return None

    def _release(self, connection: Connection) -> None:
        http, transport = connection.http, connection.writer.transport
        is_finished = http.our_state is http.their_state is h11.DONE and not http.trailing_data[0]
        if is_finished and not transport.is_closing() and not transport.get_write_buffer_size():
            http.start_next_cycle()
            self._idle.append((connection, time.monotonic() + _KEEP_ALIVE_SECONDS))
        else:
            connection.abort()


async def _open(**where: Any) -> Connection:
    """Connect as `asyncio.open_connection` does, but with our own reader."""
    loop, reader = asyncio.get_running_loop(), _Reader()
    transport, protocol = await loop.create_connection(lambda: asyncio.StreamReaderProtocol(reader), **where)
    return Connection(h11.CLIENT, reader, asyncio.StreamWriter(transport, protocol, reader, loop))


async def _relay(plain: socket.socket, secure: Connection) -> None:
    """Pass bytes both ways, until one side ends."""

    async def copy(source: Connection, target: Connection) -> None:
        with suppress(OSError), closing(target.writer):
            await source.pipe_to(target)

    try:
        local = await _open(sock=plain)
        try:
            await asyncio.gather(copy(local, secure), copy(secure, local))
        finally:
            local.abort()
    finally:
        secure.abort()


def _address(url: SplitResult) -> tuple[str, int]:
    """Return a URL's host, in ASCII, and its port."""
    if url.scheme not in DEFAULT_PORTS or not (host := url.hostname):
        raise ValueError("it is not an http or https URL")
    if not host.isascii():
        import idna  # Python's own codec follows the rules of 2003, by which some names are other hosts

        host = idna.encode(host).decode()
    return host, url.port or DEFAULT_PORTS[url.scheme]


def _target(url: SplitResult) -> str:
    """Return a URL's path and query, as a request line has them."""
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if not _UNUSUAL_IN_TARGET.search(target):
        return target
    import httpx2

    return httpx2.URL(f"http://host{target}").raw_path.decode()


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates in SSL_CERT_FILE or SSL_CERT_DIR, or else the system's."""
    from httpcore2 import default_ssl_context

    context = default_ssl_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def _is_quiet(connection: Connection) -> bool:
    """Whether nothing has come on an idle connection, not even its end. The loop may not have seen it yet."""
    assert isinstance(connection.reader, _Reader)
    if connection.reader.unread or connection.writer.is_closing():
        return False
    if (channel := connection.writer.get_extra_info("socket")) is None:
        return False
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return not poller.poll(0)
