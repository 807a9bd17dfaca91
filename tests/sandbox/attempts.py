"""Runs as a command: tries things on what the test has set up, and prints which of them worked."""

import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import suppress

NUMBERS = {
    "x86_64": {"keyctl": 250, "tkill": 200, "tgkill": 234, "io_uring_setup": 425},
    "aarch64": {"keyctl": 219, "tkill": 130, "tgkill": 131, "io_uring_setup": 425},
}[os.uname().machine] | {"pidfd_open": 434, "pidfd_send_signal": 424}  # which not every Python wraps
libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result


def syscall(name, *arguments):
    return checked(libc.syscall(NUMBERS[name], *arguments))


def works(action, *arguments):
    with suppress(OSError):
        action(*arguments)
        return True
    return False


def as_file_owner(process, number=None):
    ours, theirs = socket.socketpair()
    fcntl.fcntl(ours, fcntl.F_SETOWN, process)
    if number:
        fcntl.fcntl(ours, fcntl.F_SETSIG, number)
    fcntl.fcntl(ours, fcntl.F_SETFL, os.O_ASYNC)
    theirs.send(b"x")


def by_descriptor(process):
    syscall("pidfd_send_signal", syscall("pidfd_open", process, 0), signal.SIGKILL, None, 0)


ROUTES = {
    "kill": lambda process: os.kill(process, signal.SIGKILL),
    "stop": lambda process: os.kill(process, signal.SIGSTOP),
    "group": lambda process: os.killpg(process, signal.SIGKILL),
    "tkill": lambda process: syscall("tkill", process, signal.SIGKILL),
    "tgkill": lambda process: syscall("tgkill", process, process, signal.SIGKILL),
    "sigqueue": lambda process: checked(libc.sigqueue(process, signal.SIGKILL, None)),
    "pidfd": by_descriptor,
    "owner": as_file_owner,
    "owner's signal": lambda process: as_file_owner(process, signal.SIGKILL),
    "trace": lambda process: checked(libc.ptrace(16, process, None, None)),
}


def hit_launcher(process):
    return {name: works(route, int(process)) for name, route in ROUTES.items()}


def hit_decoys():
    """Each route ends or stops a process that nothing protects."""
    hit = {}
    for name, route in ROUTES.items():
        decoy = subprocess.Popen(["sleep", "60"], start_new_session=True)
        route(decoy.pid)
        hit[name] = os.waitpid(decoy.pid, os.WUNTRACED)[1] != 0
        works(os.kill, decoy.pid, signal.SIGKILL)
    return hit


def send(family, kind, address):
    with socket.socket(family, kind) as connection:
        connection.connect(address)
        connection.send(b"x")


def reach(targets):
    kinds = {"udp": socket.SOCK_DGRAM}
    for name, address in json.loads(targets).items():
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        address = address if family == socket.AF_UNIX else tuple(address)
        works(send, family, kinds.get(name, socket.SOCK_STREAM), address)
    return {}


def use_kernel(launcher):
    own_thread = ctypes.c_long(-1)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    actions = {
        "keyring": lambda: syscall("keyctl", 0, own_thread, 1),
        "io_uring": lambda: syscall("io_uring_setup", 1, ctypes.create_string_buffer(120)),
        "odd socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15).close(),
        "prlimit": lambda: resource.prlimit(int(launcher), resource.RLIMIT_NOFILE, limit),
        "user namespace": lambda: checked(libc.unshare(0x10000000)),
    }
    return {name: works(action) for name, action in actions.items()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
