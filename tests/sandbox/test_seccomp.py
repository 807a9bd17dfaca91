"""The filter's verdicts, on both processors, for calls that are not safe or possible to make for real."""

import socket
import struct

import pytest

from agentcore.sandbox.seccomp import bare_filter, namespaced_filter

X86_64, AARCH64, I386 = 0xC000003E, 0xC00000B7, 0x40000003
LAUNCHER, OTHER, AF_VSOCK, MPTCP, FAST_OPEN = 4321, 5000, 40, 262, 0x20000000
NUMBERS = {
    "clone": (56, 220),
    "kill": (62, 129),
    "prlimit64": (302, 261),
    "read": (0, 63),
    "sendto": (44, 206),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
}
FILTERS = {
    "init": lambda machine: namespaced_filter(machine, launcher_is_init=True),
    "not init": lambda machine: namespaced_filter(machine, launcher_is_init=False),
    "closed": lambda machine: bare_filter(machine, tcp=False, unix=False),
    "proxied": lambda machine: bare_filter(machine, tcp=True, unix=True),
}


def verdict(program, architecture, number, *arguments):
    words = [argument % 2**64 for argument in (*arguments, *[0] * 6)[:6]]
    data = struct.pack("<IIQ6Q", number, architecture, 0, *words)
    at = value = 0
    while True:
        operation, if_true, if_false, operand = program[at]
        operand = {"launcher": LAUNCHER, "launcher's group": -LAUNCHER}.get(operand, operand) % 2**32
        at += 1
        if operation == 0x06:
            return {0x7FFF: "allowed", 0x0005: "refused", 0x8000: "killed"}[operand >> 16]
        if operation == 0x20:
            [value] = struct.unpack_from("<I", data, operand)
        elif operation == 0x54:
            value &= operand
        else:
            at += if_true if {0x15: value == operand, 0x35: value >= operand}[operation] else if_false


@pytest.mark.parametrize(
    ("call", "arguments", "allowed_by"),
    [
        ("read", [], FILTERS),
        ("clone", [0x11], FILTERS),
        ("clone", [0x10000011], []),
        ("kill", [OTHER, 9], FILTERS),
        ("kill", [-OTHER, 9], FILTERS),
        *(("kill", [target, 9], ["init"]) for target in (1, -1, LAUNCHER, -LAUNCHER, LAUNCHER + 2**32)),
        ("prlimit64", [0, 7, 0x1000], FILTERS),
        ("prlimit64", [OTHER, 7, 0], FILTERS),
        ("prlimit64", [OTHER, 7, 2**32], []),
        ("socket", [AF_VSOCK, socket.SOCK_STREAM], []),
        (
            "socket",
            [socket.AF_INET6, socket.SOCK_STREAM | socket.SOCK_CLOEXEC],
            ["init", "not init", "proxied"],
        ),
        ("socket", [socket.AF_INET, socket.SOCK_DGRAM], ["init", "not init"]),
        ("socket", [socket.AF_INET, socket.SOCK_STREAM, MPTCP], ["init", "not init"]),
        ("sendto", [3, 0, 0, FAST_OPEN], ["init", "not init", "closed"]),
        ("socketpair", [socket.AF_UNIX, socket.SOCK_STREAM], FILTERS),
        ("socketpair", [socket.AF_UNIX, socket.SOCK_DGRAM], ["init", "not init", "proxied"]),
        ("shmget", [], ["init", "not init"]),
    ],
)
def test_verdicts(call, arguments, allowed_by):
    expected = {name: "allowed" if name in allowed_by else "refused" for name in FILTERS}
    for machine, architecture, number in zip(
        ("x86_64", "aarch64"), (X86_64, AARCH64), NUMBERS[call], strict=True
    ):
        found = {
            name: verdict(make(machine), architecture, number, *arguments) for name, make in FILTERS.items()
        }
        assert found == expected


@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_other_abis_are_killed(make):
    assert verdict(make("x86_64"), I386, 3) == verdict(make("x86_64"), X86_64, 0x40000000) == "killed"
    assert verdict(make("aarch64"), X86_64, 0) == "killed"
