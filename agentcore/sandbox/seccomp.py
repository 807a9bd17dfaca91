"""The system calls that commands may not make, as a classic BPF program."""

import errno
import socket
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

# Operation, how many to skip if true and if false, operand. The launcher fills in the named operands.
Instruction = tuple[int, int, int, int | str]

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
MACHINES = tuple(_ARCHITECTURES)
_NUMBERS = {  # in the order of MACHINES
    "add_key": (248, 217),
    "bpf": (321, 280),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fcntl": (72, 25),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "io_uring_setup": (425, 425),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "perf_event_open": (298, 241),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setns": (308, 268),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "syslog": (103, 116),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_KILL, _FAIL, _ALLOW = 0x80000000, 0x00050000, 0x7FFF0000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_X32_BIT = 0x40000000
_CLONE_NEWUSER, _MSG_FASTOPEN, _F_SETSIG = 0x10000000, 0x20000000, 10
_AF_NETLINK, _NETLINK_ROUTE, _SOCKET_TYPE = 16, 0, 0xF


class _Is(NamedTuple):
    """Half of an argument is among these values. The kernel reads an `int` from the low half alone."""

    argument: int
    values: tuple[int | str, ...]
    negated: bool = False
    mask: int | None = None
    high: bool = False


class _Refusal(NamedTuple):
    call: str
    when: tuple[_Is, ...] = ()  # all must hold
    error: int = errno.EPERM


@cache  # each job of a batch needs the same
def namespaced_filter(machine: str, *, launcher_is_init: bool) -> list[Instruction]:
    """Return the filter for a sandbox with its own processes, network and IPC."""
    return _compile(machine, [*_everywhere(), *(() if launcher_is_init else _signals_to_launcher())])


def bare_filter(machine: str, *, tcp: bool, unix: bool) -> list[Instruction]:
    """Return the filter for a sandbox with no namespaces. Landlock holds `tcp` and `unix` sockets."""
    return _compile(machine, [*_everywhere(), *_signals_to_launcher(), *_host_ipc(), *_sockets(tcp, unix)])


def _everywhere() -> Iterator[_Refusal]:
    # In a user namespace of its own, a command could shed the mounts that pin protected paths.
    for call in ("clone", "unshare"):
        yield _Refusal(call, (_has_flag(0, _CLONE_NEWUSER),))
    # A filter cannot see what these are asked to do. Programs fall back when a call seems to be missing.
    for call in ("clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"):
        yield _Refusal(call, error=errno.ENOSYS)
    yield from map(_Refusal, ("add_key", "keyctl", "request_key"))
    yield from map(_Refusal, ("setns", "bpf", "perf_event_open", "syslog", "userfaultfd"))
    # Other families, such as vsock, lead out of a network namespace. Netlink lists the interfaces.
    families = (socket.AF_UNIX.value, socket.AF_INET.value, socket.AF_INET6.value, _AF_NETLINK)
    for call in ("socket", "socketpair"):
        yield _Refusal(call, (_Is(0, families, negated=True),), errno.EAFNOSUPPORT)
    yield _Refusal("socket", (_Is(0, (_AF_NETLINK,)), _Is(2, (_NETLINK_ROUTE,), negated=True)))
    # A limit set on another process can kill it, even the first of a namespace.
    for high in (False, True):
        yield _Refusal("prlimit64", (_Is(0, (0,), negated=True), _Is(2, (0,), negated=True, high=high)))


def _signals_to_launcher() -> Iterator[_Refusal]:
    """Process 1 is firejail's own, and ends the sandbox when told to."""
    yield _Refusal("kill", (_Is(0, (1, -1, "launcher", "launcher's group")),))
    for call in ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"):
        yield _Refusal(call, (_Is(0, (1, "launcher")),))
    yield _Refusal("pidfd_send_signal", error=errno.ENOSYS)
    # Any process can be made a file's owner. It then gets SIGIO, which the launcher blocks, or this signal.
    yield _Refusal("fcntl", (_Is(1, (_F_SETSIG,)),))


def _host_ipc() -> Iterator[_Refusal]:
    return (_Refusal(call) for call in _NUMBERS if call.startswith(("mq_", "msg", "sem", "shm")))


def _sockets(tcp: bool, unix: bool) -> Iterator[_Refusal]:
    internet = _Is(0, (socket.AF_INET.value, socket.AF_INET6.value))
    if tcp:
        not_a_stream = _Is(1, (socket.SOCK_STREAM.value,), negated=True, mask=_SOCKET_TYPE)
        yield _Refusal("socket", (internet, not_a_stream), errno.EACCES)
        # Landlock sees neither multipath TCP, nor a connection that a first send opens.
        yield _Refusal("socket", (internet, _Is(2, (0, socket.IPPROTO_TCP), negated=True)), errno.EACCES)
        for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
            yield _Refusal(call, (_has_flag(flags, _MSG_FASTOPEN),), errno.EOPNOTSUPP)
    else:
        yield _Refusal("socket", (internet,), errno.ENETUNREACH)
    if not unix:
        yield _Refusal("socket", (_Is(0, (socket.AF_UNIX.value,)),), errno.EACCES)
        # One of a datagram pair could still send to any address.
        connected = (socket.SOCK_STREAM.value, socket.SOCK_SEQPACKET.value)
        yield _Refusal("socketpair", (_Is(1, connected, negated=True, mask=_SOCKET_TYPE),), errno.EACCES)


def _has_flag(argument: int, flag: int) -> _Is:
    return _Is(argument, (flag,), mask=flag)


def _compile(machine: str, refusals: list[_Refusal]) -> list[Instruction]:
    """Other ABIs number their calls differently, so a process that uses one is killed."""
    program: list[Instruction] = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 0, 2, _ARCHITECTURES[machine]),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_AT_LEAST, 0, 1, _X32_BIT),
        (_RETURN, 0, 0, _KILL),
    ]
    for call, conditions, error in refusals:
        block: list[Instruction] = [(_RETURN, 0, 0, _FAIL | error)]
        for condition in reversed(conditions):
            block = _test(condition, otherwise_skip=len(block)) + block
        if conditions:
            block.append((_LOAD, 0, 0, _NUMBER_AT))
        program += [(_IF_EQUAL, 0, len(block), _NUMBERS[call][MACHINES.index(machine)]), *block]
    return [*program, (_RETURN, 0, 0, _ALLOW)]


def _test(condition: _Is, otherwise_skip: int) -> list[Instruction]:
    code: list[Instruction] = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * condition.argument + 4 * condition.high)]
    if condition.mask is not None:
        code.append((_AND, 0, 0, condition.mask))
    on_match, on_none = (otherwise_skip, 0) if condition.negated else (0, otherwise_skip)
    for done, value in enumerate(condition.values, 1):
        left = len(condition.values) - done
        code.append((_IF_EQUAL, left + on_match, 0 if left else on_none, value))
    return code
