"""The response to a request of `Client`: its head, and its body part by part."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import h11

from .connection import Connection


class Response:
    """A response whose head has come. Header names are in lower case."""

    def __init__(
        self, head: h11.Response, connection: Connection, release: Callable[[Connection], None]
    ) -> None:
        self.status = head.status_code
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode(errors="replace")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._connection, self._release = connection, release
        encoding = self.headers.get("content-encoding")
        self._decoded = _decompressed(self._raw_parts(), encoding) if encoding else None

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    async def read(self) -> bytes:
        """Wait for the next part of the body. It is empty at the end."""
        return await (anext(self._decoded, b"") if self._decoded else self._read_raw())

    async def aclose(self) -> None:
        """Give the connection back if the body was read to its end, or else drop it."""
        self._release(self._connection)
        if self._decoded:
            await self._decoded.aclose()

    async def _read_raw(self) -> bytes:
        if self._connection.http.their_state is not h11.SEND_BODY:
            return b""
        event = await self._connection.receive()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def _raw_parts(self) -> AsyncGenerator[bytes]:
        while part := await self._read_raw():
            yield part


async def _decompressed(parts: AsyncGenerator[bytes], encoding: str) -> AsyncGenerator[bytes]:
    """Undo a `Content-Encoding`. Some gateways compress even what was asked for as it is."""
    import httpx2

    response = httpx2.Response(200, headers={b"content-encoding": encoding.encode()}, content=parts)
    try:
        async with aclosing(parts), aclosing(response.aiter_bytes()) as decoded:
            async for part in decoded:
                yield part
    except httpx2.DecodingError as error:
        raise ConnectionError(f"the reply cannot be decompressed: {error}") from None
