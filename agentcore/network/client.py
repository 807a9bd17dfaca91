"""An HTTP client for one origin, which keeps its connections. It follows no redirect and keeps no cookie.

Model requests use it in place of httpx2, whose imports would add a half to the time before the first request.
"""

import asyncio
import select
import ssl
import time
import zlib
from collections.abc import Callable, Mapping
from urllib.parse import SplitResult, quote, urlsplit

import h11

from .connection import Connection, open_tunnel, proxy_credentials
from .upstream import DEFAULT_PORTS

HTTP_ERRORS = (OSError, h11.ProtocolError, zlib.error)

_CONNECT_SECONDS = 30
_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305's wait before a host's next address is tried as well
_KEEP_ALIVE_SECONDS = 120  # outlasts most tool calls
_SAFE_IN_TARGET = "!$%&'()*+,/:;=?@[]|"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Response:
    """A response whose head has come. Header names are in lower case."""

    def __init__(
        self, head: h11.Response, connection: Connection, release: Callable[[Connection], None]
    ) -> None:
        self.status = head.status_code
        self.headers = {name.decode(): value.decode(errors="replace") for name, value in head.headers}
        self._connection, self._release = connection, release
        # Some gateways compress even what was asked for as it is.
        is_compressed = self.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        self._decompressor = zlib.decompressobj(_GZIP_OR_ZLIB) if is_compressed else None

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    async def read(self) -> bytes:
        """Wait for the next part of the body. It is empty at the end."""
        while self._connection.http.their_state is h11.SEND_BODY:
            if isinstance(event := await self._connection.receive(), h11.Data):
                data = self._decompressor.decompress(event.data) if self._decompressor else bytes(event.data)
                if data:
                    return data
        return b""

    def close(self) -> None:
        """Give the connection back if the body was read to its end, or else drop it."""
        self._release(self._connection)


class Client:
    def __init__(self, origin: str, proxy: str | None = None) -> None:
        """Raises ValueError for a bad proxy, UnicodeError for a bad host, OSError for bad certificates."""
        self._origin = urlsplit(origin)
        self._host, self._port = _address(self._origin)
        self._proxy = urlsplit(proxy) if proxy else None
        self._first_hop = _address(self._proxy or self._origin)
        uses_tls = any(url.scheme == "https" for url in (self._origin, self._proxy) if url)
        self._tls = _tls_context() if uses_tls else None  # loading certificates is slow
        self._idle: list[tuple[Connection, float]] = []  # each with the time until which it is kept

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
        await asyncio.sleep(0)  # the sockets are closed in the loop's next round

    def _authority(self) -> str:
        return f"[{self._host}]:{self._port}" if ":" in self._host else f"{self._host}:{self._port}"

    def _head(self, method: str, url: SplitResult, headers: Mapping[str, str], length: int) -> h11.Request:
        host = self._authority().removesuffix(f":{DEFAULT_PORTS[self._origin.scheme]}")
        target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), _SAFE_IN_TARGET)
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
            reader, writer = await asyncio.open_connection(
                *self._first_hop,
                ssl=self._tls if (self._proxy or self._origin).scheme == "https" else None,
                happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
            )
            if self._proxy and self._origin.scheme == "https":
                await self._tunnel(Connection(h11.CLIENT, reader, writer), self._proxy)
            return Connection(h11.CLIENT, reader, writer)

    async def _tunnel(self, connection: Connection, proxy: SplitResult) -> None:
        """Turn a connection to the proxy into one to the origin, under TLS."""
        assert self._tls
        try:
            await open_tunnel(connection, proxy, self._authority())
            await connection.writer.start_tls(self._tls, server_hostname=self._host)
        except BaseException as error:
            connection.abort()
            if isinstance(error, TypeError) and isinstance(error.__context__, OSError):
                raise error.__context__ from None  # how Python 3.11.7, for one, fails in TLS within TLS
            raise

    def _take_idle(self) -> Connection | None:
        while self._idle:
            connection, kept_until = self._idle.pop()
            if time.monotonic() < kept_until and not _has_ended(connection):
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


def _address(url: SplitResult) -> tuple[str, int]:
    """Return a URL's host, in ASCII, and its port."""
    if url.scheme not in DEFAULT_PORTS or not (host := url.hostname):
        raise ValueError("it is not an http or https URL")
    if not host.isascii():
        import idna  # Python's own codec follows the rules of 2003, by which some names are other hosts

        host = idna.encode(host).decode()
    return host, url.port or DEFAULT_PORTS[url.scheme]


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates in SSL_CERT_FILE or SSL_CERT_DIR, or else the system's."""
    from httpcore2 import default_ssl_context

    context = default_ssl_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def _has_ended(connection: Connection) -> bool:
    """Whether the server has closed an idle connection, even if the event loop has not seen that yet."""
    if connection.writer.is_closing() or (socket := connection.writer.get_extra_info("socket")) is None:
        return True
    poller = select.poll()
    poller.register(socket, select.POLLIN)
    return bool(poller.poll(0))
