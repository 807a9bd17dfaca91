"""The private-address guard, with a resolver of our own: nothing here connects."""

import pytest

from agentcore import Policy
from agentcore.network.route import Route, find_route
from agentcore.policy.engine import Engine
from agentcore.policy.hosts import Host
from agentcore.policy.places import Places

OPEN = Policy().allow("net", "*")


async def route(policy, addresses, environ=None):
    async def resolver(name):
        return addresses

    engine = Engine(policy, Places.imaginary())
    return await find_route(Host("a.example.org", 443), "https", engine, environ or {}, resolver)


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "127.0.0.1",
        "169.254.7.7",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1%eth0",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
async def test_a_name_that_leads_inside_is_refused(address):
    assert (await route(OPEN, [address])).rule == "private-address"


async def test_unless_that_address_is_listed_with_that_port():
    assert await route(OPEN.allow("net", "10.1.2.3:443"), ["10.1.2.3"]) == Route(["10.1.2.3"], None)
    assert (await route(OPEN.allow("net", "10.1.2.3:80"), ["10.1.2.3"])).rule == "private-address"


async def test_only_checked_addresses_are_dialled():
    mixed = ["10.0.0.1", "8.8.8.8"]
    assert (await route(OPEN, mixed)).addresses == ["8.8.8.8"]
    assert (await route(OPEN, mixed, {"https_proxy": "proxy:3128"})).rule == "private-address"
    assert (await route(OPEN.deny("net", "8.8.8.8"), ["8.8.8.8"])).decision == "deny"


@pytest.mark.parametrize(
    ("exempt", "direct"), [("", False), ("ample.org", False), ("x, .example.org", True), ("*", True)]
)
async def test_no_proxy(exempt, direct):
    found = await route(OPEN, [], {"HTTPS_PROXY": "proxy:3128", "NO_PROXY": exempt})
    assert (found.upstream is None) == direct


NAMED = Policy().allow("net", "a.example.org")


@pytest.mark.parametrize(
    ("policy", "address", "is_open"),
    [
        (NAMED, "10.1.2.3", True),
        (NAMED, "fd00::1", True),
        (NAMED, "198.18.0.5", True),
        (NAMED, "240.240.0.1", True),
        (OPEN, "198.18.0.5", False),
        (NAMED, "192.0.0.192", False),
        (NAMED.capped_by(NAMED), "10.1.2.3", True),
        (Policy().allow("net", "a.example.org:443"), "127.0.0.1", True),
        (NAMED, "127.0.0.1", False),
        (NAMED, "169.254.7.7", False),
        (NAMED, "0.0.0.0", False),
        (NAMED, "fd00:ec2::254", False),
        (NAMED.deny("net", "10.1.2.3"), "10.1.2.3", False),
        (NAMED.capped_by(OPEN), "10.1.2.3", False),
        (Policy().allow("net", "*.example.org"), "10.1.2.3", False),
    ],
)
async def test_a_rule_that_gives_the_very_name_opens_a_company_network(policy, address, is_open):
    assert isinstance(await route(policy, [address]), Route) == is_open
