"""An HTTP/1.1 connection: h11 on asyncio's streams. The sandbox's proxy and the model's client share it."""

import base64
from asyncio import StreamReader, StreamWriter
from urllib.parse import SplitResult, unquote

import h11

from .server import READ_BYTES

Header = tuple[bytes, bytes]

MAX_HEAD_BYTES = 64 << 10


class Connection:
    def __init__(
        self, role: type[h11.CLIENT | h11.SERVER], reader: StreamReader, writer: StreamWriter
    ) -> None:
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)
        self.reader, self.writer = reader, writer

    def write(self, *events: h11.Event) -> None:
        """Queue these events, without waiting for the other side to take them."""
        self.writer.write(b"".join(self.http.send(event) or b"" for event in events))

    async def send(self, event: h11.Event) -> None:
        self.write(event)
        await self.writer.drain()

    async def receive(self) -> object:
        """Wait for h11's next event."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(READ_BYTES))
        return event

    async def receive_response(self) -> h11.Response:
        """Wait for the head of the final response. Raises OSError or h11's error if none comes."""
        while not isinstance(event := self.http.next_event(), h11.Response):
            if isinstance(event, h11.InformationalResponse):
                continue
            # h11 would word an early end as a fault in its own state.
            if event is not h11.NEED_DATA or not (data := await self.reader.read(READ_BYTES)):
                raise ConnectionError("the connection was closed before any answer")
            self.http.receive_data(data)
        return event

    def abort(self) -> None:
        """Close at once, with no wait for unsent bytes or for the other side's end of TLS."""
        self.writer.transport.abort()

    async def pipe_to(self, other: "Connection") -> None:
        """Pass on all further bytes unread, starting with those that h11 has buffered."""
        other.writer.write(self.http.trailing_data[0])
        while data := await self.reader.read(READ_BYTES):
            other.writer.write(data)
            await other.writer.drain()


def proxy_credentials(proxy: SplitResult) -> list[Header]:
    """Return the header for the login in a proxy's URL, if it has one."""
    if proxy.username is None:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair.encode()))]


async def open_tunnel(connection: Connection, proxy: SplitResult, authority: str) -> None:
    """Ask a proxy for a tunnel to `HOST:PORT`. Raises OSError or h11's error unless it opens one."""
    headers = [(b"Host", authority.encode()), *proxy_credentials(proxy)]
    connection.write(h11.Request(method="CONNECT", target=authority, headers=headers), h11.EndOfMessage())
    answer = await connection.receive_response()
    if not 200 <= answer.status_code < 300:
        raise ConnectionError(f"the proxy said: {answer.status_code} {answer.reason.decode('latin-1')}")
