"""The operator's own HTTP proxy, as `HTTPS_PROXY`, `NO_PROXY` and their kin choose it."""

import ipaddress
import re
from collections.abc import Mapping

DEFAULT_PORTS = {"http": 80, "https": 443}

# `name:port` and `[address]:port`. A bare IPv6 address has more colons, and so no port.
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]+)")
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1", "0.0.0.0")


def proxy_url(
    scheme: str, host: str, port: int | None, environ: Mapping[str, str], *, skip_loopback: bool = False
) -> str | None:
    """Return the URL of the proxy for this destination, or None to connect directly.

    With `skip_loopback`, this machine is reached directly even if NO_PROXY does not list it.
    """
    proxy = _variable(f"{scheme}_proxy", environ) or _variable("all_proxy", environ)
    entries = _variable("no_proxy", environ).lower().replace(",", " ").split()
    if skip_loopback:
        entries += _LOOPBACK
    host = host.lower().strip("[]").removesuffix(".")
    port = port or (443 if scheme == "https" else 80)
    if not proxy or any(_exempts(entry, host, port) for entry in entries):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str, environ: Mapping[str, str]) -> str:
    """Read a variable in lower case or, if that is unset or empty, in capitals, as curl does."""
    return environ.get(name, "").strip() or environ.get(name.upper(), "").strip()


def _exempts(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY covers the destination.

    An entry is `*`, an address, a CIDR range, or a domain with its subdomains. It may end in `:port`.
    """
    if split := _WITH_PORT.fullmatch(entry):
        if split[2] != str(port):
            return False
        entry = split[1]
    if entry == "*":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith("." + entry.lstrip("*.").removesuffix("."))
    try:
        return address in ipaddress.ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return False
