"""Choosing the address for a connection to an allowed name. The one that is checked is the one dialled."""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct, structs

from ..policy.engine import Engine
from ..policy.hosts import Host
from ..policy.policy import Policy
from ..policy.rules import Decision, Effect
from .upstream import DEFAULT_PORTS, proxy_url

Resolver = Callable[[str], Awaitable[list[str]]]

PRIVATE_ADDRESS = "private-address"

_PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
# Gateways and service meshes that answer DNS themselves take their addresses from these.
_RESERVED_NETWORKS = ("192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4")
_COMPANY_NETWORKS = tuple(map(ipaddress.ip_network, (*_PRIVATE_NETWORKS, *_RESERVED_NETWORKS)))
# Those of Alibaba, AWS and Google that lie in these networks. The usual one is link-local, so it does not.
_METADATA_SERVERS = ("100.100.100.200", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254")


class Route(Struct, frozen=True):
    """The addresses that may be dialled for a host, or the proxy to go through."""

    addresses: list[str]  # empty if the name does not resolve here
    upstream: SplitResult | None  # the operator's proxy, which is given the name


def host_of(url: SplitResult) -> Host:
    """Return the URL's host and port. Raises ValueError unless it is an http or https URL."""
    if url.scheme not in DEFAULT_PORTS or not url.hostname:
        raise ValueError("it is not an http or https URL")
    return Host.parse(str(Host(url.hostname, url.port or DEFAULT_PORTS[url.scheme])))


async def resolve(name: str) -> list[str]:
    """Look up the name's addresses. Returns an empty list if it has none."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def find_route(
    host: Host, scheme: str, engine: Engine, environ: Mapping[str, str], resolver: Resolver = resolve
) -> Route | Decision:
    """Resolve a host, and return its route, or a denial if it leads to a forbidden address.

    Call this only for a host that is allowed: the look-up itself would carry a name out.
    """
    url = proxy_url(scheme, host.name, host.port, environ)
    upstream = urlsplit(url) if url else None
    if host.address:
        return Route([host.name], upstream)
    found = [
        Host.parse(str(Host(address.partition("%")[0], host.port))) for address in await resolver(host.name)
    ]
    refusals = {address: _refusal(host, address, engine) for address in found}
    usable = [address.name for address, refusal in refusals.items() if refusal is None]
    refused = next(filter(None, refusals.values()), None)
    # An upstream proxy picks the address itself, so then all must be fit.
    return refused if refused and (upstream or not usable) else Route(usable, upstream)


def _refusal(host: Host, address: Host, engine: Engine) -> Decision | None:
    decision = engine.judge(Effect("net", str(address)))
    if decision.allowed:
        return None
    if engine.names_address(address):
        return structs.replace(decision, subject=str(host), reason=f"It resolves to {address.name}.")
    if address.is_public or all(_opens(layer, host, address) for layer in engine.policy.layers):
        return None
    reason = f"It resolves to {address.name}, a private address that no rule allows."
    return Decision("deny", "net", str(host), PRIVATE_ADDRESS, reason=reason)


def _opens(layer: Policy, host: Host, address: Host) -> bool:
    """Whether a rule lists the private address, or the very name that leads to it, as for a mirror.

    A wildcard will not do, since strangers may be able to add names under it.
    """
    rules = (rule for rule in layer.rules if (rule.kind, rule.decision) == ("net", "allow"))
    listed = [Host.parse(pattern, pattern=True) for rule in rules for pattern in rule.patterns]
    if any(pattern.covers(address) for pattern in listed):
        return True
    ip = address.address
    if ip is None or not (ip.is_loopback or any(ip in network for network in _COMPANY_NETWORKS)):
        return False
    # This machine has services that trust whatever comes from it, so here the rule must give the port too.
    names = [host] if ip.is_loopback else [host, Host(host.name)]
    return address.name not in _METADATA_SERVERS and any(name in listed for name in names)
