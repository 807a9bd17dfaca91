"""A network namespace that holds only loopback, so that other people's programs reach only our server."""

import os
import shutil
import sys

from tests.bench import BenchError

_LEFT_BEHIND = "BENCH_OUTER_NETWORK"


def is_confined():
    return os.environ.get(_LEFT_BEHIND) not in (None, _namespace())


def confine():
    """Starts this program again in a new namespace, unless it is there already."""
    if is_confined():
        return
    if not (bwrap := shutil.which("bwrap")):
        raise BenchError("Peers run only in a network namespace. Install bubblewrap, or unset PEERS_DIR.")
    command = [bwrap, "--dev-bind", "/", "/", "--unshare-net", "--", sys.executable, *sys.orig_argv[1:]]
    os.execve(bwrap, command, os.environ | {_LEFT_BEHIND: _namespace()})


def _namespace():
    return os.readlink("/proc/self/ns/net")
