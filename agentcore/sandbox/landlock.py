"""Landlock and seccomp alone: no program and no namespaces, for machines that refuse both.

A right on a folder covers all below it. So nothing inside a writable folder can be protected: granting
only its present entries would leave every new file unusable.
"""

import os
from collections.abc import Iterator

from msgspec import structs

from ..policy.paths import Access
from ..util.programs import is_within
from ..util.text import some_names
from . import diagnosis, ruleset, seccomp
from .backend import Backend, Hardening, Launch, Plan, Unsupported
from .in_place import launch_in_place, layout_in_place
from .layout import Layout
from .ruleset import ABI_SCOPES, ABI_TCP, ABI_TRUNCATE, ABI_UNIX_SOCKETS, READING, USING_FILES, WRITING, Grant

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = "/dev/shm"  # POSIX semaphores live here, and multiprocessing needs them


def _launch(plan: Plan, program: str) -> Launch:
    abi = plan.host.landlock_abi
    if abi < ABI_TRUNCATE:
        raise Unsupported(diagnosis.no_landlock(abi))
    layout = layout_in_place(plan)
    grants = list(_grants(plan, layout))
    planned = [path for path, _, _ in grants if path in plan.layout.mounts]
    hardening = Hardening(
        landlock=ruleset.whole_sandbox(abi, grants, _service_ports(plan)),
        seccomp=seccomp.bare_filter(
            plan.host.machine, tcp=plan.proxied and abi >= ABI_TCP, unix=abi >= ABI_UNIX_SOCKETS
        ),
        mounts=[(path, plan.host.identities.get(path), "shown") for path in planned],
    )
    not_held = (*_rules_not_held(plan, layout), *_other_gaps(plan))
    launch = launch_in_place(plan, [], hardening, not_held, files={}, holds_mounts=False)
    return structs.replace(launch, has_own_network=False)


def _service_ports(plan: Plan) -> list[int]:
    return sorted({service.port for service in plan.services})


def _grants(plan: Plan, layout: Layout) -> Iterator[Grant]:
    hidden = layout.having(Access.NONE)
    for path, mount in layout.in_order():
        if _lies_in_writable(layout, path):
            continue
        if mount.access is Access.WRITE:
            yield path, READING | WRITING, []
        elif mount.access is Access.READ:
            yield path, READING, [other for other in hidden if is_within(other, path)]
    yield "/proc", READING, []
    yield from ((device, USING_FILES, []) for device in _DEVICES)
    if not any(is_within(path, _SHARED_MEMORY) for path in (plan.workspace, plan.folder)):
        yield _SHARED_MEMORY, USING_FILES, []


def _lies_in_writable(layout: Layout, path: str) -> bool:
    while path != "/":
        path = os.path.dirname(path)
        if path in layout.mounts and layout.mounts[path].access is Access.WRITE:
            return True
    return False


def _rules_not_held(plan: Plan, layout: Layout) -> Iterator[str]:
    exposed: dict[tuple[str, str], list[str]] = {}
    for path, denial in plan.host.denials.items():
        if _lies_in_writable(layout, path):
            exposed.setdefault((denial.rule, denial.kind), []).append(denial.subject)
    for (rule, kind), paths in exposed.items():
        names = some_names(paths, 5)
        if kind == "read":
            yield f"Rule {rule} is not held in a writable folder: commands can READ and change {names}."
        else:
            yield f"Rule {rule} is not held, only checked when the run ends: commands can change {names}."
    if plan.git and _lies_in_writable(layout, plan.git.real):
        yield "Commands can damage the real git folder, so that a later git looks for another."
    if plan.git and plan.git.holds_credentials:
        yield "Commands can read the credentials in git's config."


def _other_gaps(plan: Plan) -> Iterator[str]:
    abi = plan.host.landlock_abi
    yield (
        "Commands can change the mode and times of any file that this user owns, see the names of denied "
        "files and the host's processes, and use files in /dev/shm. They have $TMPDIR, but no /tmp, "
        "no pseudo-terminals and no loopback of their own."
    )
    if plan.proxied and abi >= ABI_TCP:
        yield (
            "The `net` rules are held by port, not by address: commands can reach the proxy's port number "
            "on any host, and accept connections on a port that the kernel picks."
        )
        for port in _service_ports(plan):
            yield (
                f"Port {port} is open on every host, not only on this machine's loopback, and connections "
                "to it are not recorded."
            )
    elif plan.proxied:
        yield "This kernel cannot keep commands to the proxy: they have no network despite the `net` rules."
    if abi < ABI_SCOPES:
        yield "On this kernel, commands can signal this user's other processes, the agent included."
    if abi < ABI_UNIX_SOCKETS:
        yield (
            "This kernel cannot tell the host's Unix sockets from the sandbox's, so commands can make none "
            "but pairs. Python's forkserver does not work."
        )


LANDLOCK = Backend("landlock", None, _launch)
