"""The head of a request to the proxy. Whatever two servers could read differently is refused."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from ..policy.hosts import Host
from .route import host_of

_REQUEST_LINE = re.compile(r"([A-Z]{1,20}) ([!-~]+) HTTP/1\.[01]")
_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):([\t -~\x80-\xff]*)")
_OURS_TO_SET = frozenset(
    {"host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade"}
)


class ProxyRequest(Struct, frozen=True):
    method: str
    host: Host
    path: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    length: int | None = 0  # of the body; None if it is chunked

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @classmethod
    def parse(cls, head: bytes) -> "ProxyRequest":
        """Raises ValueError."""
        first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        if not (request := _REQUEST_LINE.fullmatch(first)):
            raise ValueError("bad request line")
        method, target = request.groups()
        if method == "CONNECT":
            if (host := Host.parse(target)).port is None:
                raise ValueError("CONNECT needs a port")
            return cls(method, host)
        url = urlsplit(target)
        if url.scheme != "http":
            raise ValueError("a proxy takes an absolute http URL, or CONNECT")
        headers = []
        for line in lines:
            if not (header := _HEADER.fullmatch(line)):
                raise ValueError("bad header")
            if header[1].lower() not in _OURS_TO_SET:
                headers.append((header[1], header[2].strip(" \t")))
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(method, host_of(url), path, tuple(headers), _body_length(headers))

    def head(self, *, to_proxy: bool, extra: tuple[tuple[str, str], ...] = ()) -> bytes:
        """Rebuilt from what was judged. One request a connection, so that no later one goes unjudged."""
        authority = str(self.host) if self.is_tunnel else str(self.host).removesuffix(":80")
        target = authority if self.is_tunnel else f"http://{authority}{self.path}" if to_proxy else self.path
        closing = () if self.is_tunnel else (("Connection", "close"),)
        headers = "".join(f"{k}: {v}\r\n" for k, v in (("Host", authority), *self.headers, *closing, *extra))
        return f"{self.method} {target} HTTP/1.1\r\n{headers}\r\n".encode("latin-1")


def _body_length(headers: list[tuple[str, str]]) -> int | None:
    match [
        (k.lower(), v.lower()) for k, v in headers if k.lower() in ("content-length", "transfer-encoding")
    ]:
        case []:
            return 0
        case [("transfer-encoding", "chunked")]:
            return None
        case [("content-length", length)] if re.fullmatch("[0-9]{1,15}", length):
            return int(length)
    raise ValueError("the body's length is unclear")
