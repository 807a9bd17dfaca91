"""A request to the proxy: where it is going, and the request that is sent on in its place."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import h11
from msgspec import Struct

from ..policy.hosts import Host
from .connection import Header
from .route import host_of

_SET_BY_PROXY = frozenset(
    {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}
)


class ProxyRequest(Struct, frozen=True):
    method: bytes
    host: Host
    path: str = ""
    headers: tuple[Header, ...] = ()

    @property
    def is_tunnel(self) -> bool:
        return self.method == b"CONNECT"

    @classmethod
    def of(cls, request: h11.Request) -> "ProxyRequest":
        """Find the request's destination. Raises ValueError if two servers could read it differently."""
        target = request.target.decode()
        if request.method == b"CONNECT":
            if (host := Host.parse(target)).port is None:
                raise ValueError("CONNECT needs a port")
            return cls(request.method, host)
        url = urlsplit(target)
        if url.scheme != "http":
            raise ValueError("a proxy takes an absolute http URL, or CONNECT")
        if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
            raise ValueError("it has both Content-Length and Transfer-Encoding")
        headers = (header for header in request.headers.raw_items() if header[0].lower() not in _SET_BY_PROXY)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(request.method, host_of(url), path, tuple(headers))

    def forwarded(self, *, to_proxy: bool, extra: Sequence[Header] = ()) -> h11.Request:
        """Build the plain request to send on, from the host that was judged.

        It asks for the connection to be closed, so that no later request can go unjudged.
        """
        authority = str(self.host).removesuffix(":80")
        target = f"http://{authority}{self.path}" if to_proxy else self.path
        headers = [*self.headers, (b"Connection", b"close"), *extra]
        return h11.Request(
            method=self.method, target=target, headers=[(b"Host", authority.encode()), *headers]
        )
