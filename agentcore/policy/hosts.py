"""Parsing and comparing hosts and host patterns. Each is normalised before it is compared."""

import ipaddress
import re
import socket
from contextlib import suppress

from msgspec import Struct

from ..util.lazy_regex import lazy_regex

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAME = lazy_regex(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_WITH_PORT = lazy_regex(r"(\[[^\]]*\]|[^:]*):([^:]*)")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Python 3.11.7, for one, takes most of this block for global. A cloud's metadata server lies in it.
_PROTOCOL_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")


class Host(Struct, frozen=True):
    """A host name or address with an optional port, or a pattern for such hosts."""

    name: str  # as a pattern, also `*` or `*.name`
    port: int | None = None

    @classmethod
    def parse(cls, text: str, *, pattern: bool = False) -> "Host":
        """Parse and normalise `name` or `name:port`. Raises ValueError with the cause."""
        if "/" in text:
            raise ValueError("give a host and an optional port, with no scheme, path or address range")
        name, port = text.strip(), None
        if split := _WITH_PORT.fullmatch(name):
            name = split[1]
            if not (re.fullmatch("[0-9]{1,5}", split[2]) and 0 < (port := int(split[2])) < 65536):
                raise ValueError(f"'{split[2]}' is not a port")
        if pattern and name == "*":
            return cls(name, port)
        wildcard = "*." if pattern and name.startswith("*.") else ""
        return cls(wildcard + _canonical(name.removeprefix(wildcard)), port)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"

    @property
    def address(self) -> Address | None:
        with suppress(ValueError):
            return ipaddress.ip_address(self.name)
        return None

    @property
    def is_public(self) -> bool:
        """Whether this is a globally routable address, or a name other than `localhost`."""
        if (address := self.address) is None:
            return not f".{self.name}".endswith(".localhost")
        if isinstance(address, ipaddress.IPv6Address):
            address = (
                ipaddress.IPv4Address(address.packed[12:])
                if address in _NAT64
                else address.sixtofour or address
            )
        return address.is_global and not (address.is_multicast or address in _PROTOCOL_ASSIGNMENTS)

    def covers(self, host: "Host") -> bool:
        """Whether this pattern matches the host."""
        if self.port not in (None, host.port):
            return False
        if self.name == "*":
            return host.is_public
        if self.name.startswith("*."):
            return host.name.endswith(self.name[1:]) and host.address is None
        return host.name == self.name


def _canonical(name: str) -> str:
    if ":" in name:
        address = ipaddress.IPv6Address(name.removeprefix("[").removesuffix("]"))
        return str(address.ipv4_mapped or address)
    with suppress(UnicodeError):
        name = name.encode("idna").decode()
    name = name.lower().removesuffix(".")
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError("it is not a host name, an address or `*.name`")
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(name))  # resolvers take 127.1 and 0x7f000001 as addresses
    return name
