"""Finding out whether the sandbox is why a command failed.

The kernel does not report what a mount or a namespace refused. So a command's error messages give the
suspects, and each is then checked against the sandbox's plan and the host. No file is ever opened.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from msgspec import Struct

from ..contracts.tool_context import CommandResult
from ..network.route import host_of
from ..network.services import listening_ports
from ..policy.engine import Engine, path_problem
from ..policy.hosts import Host
from ..policy.paths import Access
from ..policy.policy import CommandLimits
from ..policy.remedy import Remedy, find_remedy
from ..policy.rules import Decision, Effect, Kind
from ..util.lazy_regex import lazy_regex
from ..util.programs import is_within
from .sandbox import Sandbox

_MAX_LINES, _MAX_LINE_LENGTH = 40, 1000
_LINES_OF_CONTEXT = 3  # cargo names the path, and gives the cause some lines further down

_READ_ONLY = lazy_regex(r"Read-only file system|EROFS|resource busy|EBUSY", re.I)
_REFUSED = lazy_regex(r"Permission denied|EACCES|AccessDenied|Operation not permitted", re.I)
_MISSING = lazy_regex(
    r"No ?such ?file|ENOENT|not ?found|(?:cannot|can't|could not|unable to) (?:find|open|read)|not exist",
    re.I,
)
_FILE_ERROR = lazy_regex("|".join(sign.pattern for sign in (_READ_ONLY, _REFUSED, _MISSING)), re.I)
_CREATING = lazy_regex(r"\b(?:create|touch|mkdir|write|tee)\b", re.I)
_QUOTED = lazy_regex(r"""(?<!\w)['"`‘]([^'"`‘’]+)['"`’]""")  # noqa: RUF001 - coreutils' quotes
_IN_PATH = r"[^\s'\"`:,;()]"
_WORD = lazy_regex(r"""[^\s'"`=;|&<>()]+""")
_READER = r"(?:^|[;&|(\n])\s*(?:cat|head|tail|source|\.|wc|cp)\s(?:[^;&|>\n]*[\s/'\"])?"

_NO_NETWORK = lazy_regex(
    r"Network is unreachable|name resolution|Could(?: not|n't) resolve host|EAI_AGAIN|ENETUNREACH"
    r"|UnknownHostException|dial (?:tcp|udp).*lookup|failed to lookup address",
    re.I,
)
_NAMED_HOST = lazy_regex(
    r"(?:resolve host(?:name)?:? |host='|EAI_AGAIN |UnknownHostException: |lookup )([\w-]+(?:\.[\w-]+)+)"
)
_URL = lazy_regex(r"https?://[\w.:@%-]+")
_NO_CONNECTION = lazy_regex(r"refused|(?:failed to|could not|couldn't|can't|cannot|unable to) connect", re.I)
_LOOPBACK_PORT = lazy_regex(r"(?:127\.0\.0\.1|localhost|::1)\W{1,4}(?:port )?(\d{2,5})\b")
_PORT = lazy_regex(r"(?:\bport\W{1,2}|\s-p ?)(\d{2,5})\b", re.I)
_UNSET = lazy_regex(r"KeyError|unbound variable|not (?:set|defined)|must be set|is required|missing", re.I)
_VARIABLE = lazy_regex(r"\b[A-Z][A-Z0-9_]{2,}\b")


class Obstacle(Struct, frozen=True):
    """Something that the sandbox kept from a command."""

    message: str
    remedy: Remedy | None = None
    denial: Decision | None = None  # one that nothing has recorded yet

    @property
    def is_about_network(self) -> bool:
        return "net:" in self.explained()

    def explained(self, net_option: str = "--allow net:") -> str:
        advice = self.remedy.advice(net_option) if self.remedy else ""
        return f"{self.message} To allow it, the operator can {advice}." if advice else self.message


def obstacle_for(engine: Engine, effect: Effect, message: str, denial: Decision | None = None) -> Obstacle:
    """Return an obstacle with its remedy, or with the reason why it has none."""
    remedy = find_remedy(engine, effect)
    if remedy is None and engine.policy.ceilings:
        message += " Only a change to the ceiling could allow it."
    return Obstacle(message, remedy, denial)


class Inquiry:
    """Looks into one command that has ended."""

    def __init__(
        self,
        sandbox: Sandbox,
        engine: Engine,
        environ: Mapping[str, str],
        command: str,
        cwd: str,
        result: CommandResult,
    ) -> None:
        self._sandbox, self._engine, self._environ = sandbox, engine, environ
        self._command, self._cwd, self._status, self._output = command, cwd, result.status, result.output

    def obstacles(self) -> Iterator[Obstacle]:
        yield from self._hidden_files()
        # After a pipe or a list, status 0 speaks only for the last part.
        if self._status == 0 and not any(mark in self._command.strip() for mark in "|;\n"):
            return
        yield from self._paths()
        yield from self._hosts()
        yield from self._ports()
        if self._status != 0:
            yield from self._variables()
            yield from self._limits()

    def _hidden_files(self) -> Iterator[Obstacle]:
        """Find the hidden files that a command may have wanted.

        A hidden file reads as empty, so no error message leads to it.
        """
        for path in self._sandbox.hidden_files:
            name = os.path.basename(path)
            if name not in self._command and (self._status == 0 or name not in self._output):
                continue
            word = rf"{re.escape(name)}(?![\w.-])"
            text = f"{self._command}\n{self._output}"
            is_meant = re.search(_READER + word, self._command) or (
                self._status != 0 and re.search(rf"(?<![\w.-]){word}", text)
            )
            named = (
                self._on_host(each.rstrip(":,"), at)
                for each in _WORD.findall(text)
                for at in self._folders
                if name in each
            )
            if is_meant and path in named:
                yield from self._refused("read", path)

    def _paths(self) -> Iterator[Obstacle]:
        found: dict[tuple[Kind, str], None] = {}
        for line, before in self._lines_with(_FILE_ERROR):
            names = _paths_in(line, self._with_slash) or self._with_slash.findall("\n".join(before))
            for name in (name for name in names if not path_problem(name)):
                paths = [self._on_host(name, folder) for folder in self._folders]
                refused = ((kind, path) for path in paths if (kind := self._refusal(path, line)))
                if first := next(refused, None):
                    found[first] = None
        for kind, path in found:
            yield from self._refused(kind, path)
        if not found and self._status and "Read-only file system" in self._output:
            yield Obstacle("If that write was outside the writable paths, the sandbox refused it by policy.")

    def _refusal(self, path: str, line: str) -> Kind | None:
        """Return what the sandbox refused at this path, if the host would have allowed it."""
        plan, holds_mounts = self._sandbox.plan, self._sandbox.launch.holds_mounts
        if any(is_within(path, own) for own in ("/proc", "/dev", "/sys", plan.folder)):
            return None
        access, on_disk = plan.layout.access(path), self._engine.places.on_disk(path)
        is_write = bool(_READ_ONLY.search(line))
        if access is Access.READ and not holds_mounts and self._status != 126:  # 126: it is not executable
            is_write |= bool(_REFUSED.search(line))
        if access is Access.NONE and not is_write:
            if os.access(on_disk, os.R_OK):
                return None if any(is_within(shown, path) for shown in plan.layout.outermost()) else "read"
            is_write = bool(_CREATING.search(line)) and os.path.isdir(os.path.dirname(on_disk))
        return "write" if is_write and access is not Access.WRITE and _host_could_write(on_disk) else None

    def _refused(self, kind: Kind, path: str) -> Iterator[Obstacle]:
        effect = Effect(kind, path)
        if not (decision := self._engine.judge(effect)).allowed:
            message = f"{kind} `{decision.subject}`: the sandbox refused it by policy (rule {decision.rule})."
            yield obstacle_for(self._engine, effect, f"{message} {decision.reason or ''}".rstrip())

    def _hosts(self) -> Iterator[Obstacle]:
        if not (lines := "\n".join(line for line, _ in self._lines_with(_NO_NETWORK))):
            return
        hosts = _hosts_in(lines) or _hosts_in(self._command)
        for host in hosts:
            effect = Effect("net", str(host))
            if not (decision := self._engine.judge(effect)).allowed:
                yield obstacle_for(self._engine, effect, decision.explanation)
            else:
                yield Obstacle(
                    f"{host} is allowed, but only through $HTTPS_PROXY, which this program ignores."
                )
        if not hosts:
            yield Obstacle(
                "The sandbox closes the network by policy, but for listed hosts through $HTTPS_PROXY. "
                "The operator can list one with --allow net:HOST."
            )

    def _ports(self) -> Iterator[Obstacle]:
        lines = "\n".join(line for line, _ in self._lines_with(_NO_CONNECTION))
        named = _LOOPBACK_PORT.findall(lines) + _PORT.findall(lines)
        is_blocked = lines or not self._output.strip() or not self._sandbox.launch.has_own_network
        if not named and self._status != 0 and is_blocked:
            named = _LOOPBACK_PORT.findall(self._command) + _PORT.findall(self._command)
        closed = set(map(int, named)) - {service.port for service in self._sandbox.plan.services}
        for port in sorted(closed & listening_ports()) if closed else ():
            host = f"127.0.0.1:{port}"
            if (decision := self._engine.judge(Effect("net", host))).allowed:
                message = f"The host's {host} is open only through $HTTP_PROXY, since its rule has no port."
                yield Obstacle(message, Remedy(allow=(("net", host),)))
            else:
                message = f"{decision.explanation} A service listens there, outside the sandbox."
                yield obstacle_for(self._engine, Effect("net", host), message, decision)

    def _variables(self) -> Iterator[Obstacle]:
        names = (name for line, _ in self._lines_with(_UNSET) for name in _VARIABLE.findall(line))
        for name in dict.fromkeys(names):
            if name in self._environ and name not in self._sandbox.variables:
                yield Obstacle(
                    f"${name} is set outside, but commands do not get it.", Remedy(variables=(name,))
                )

    def _limits(self) -> Iterator[Obstacle]:
        limits, advice = self._engine.policy.limits, "The operator can raise `limits` there."
        if limits.file_size and re.search("File size limit exceeded|File too large", self._output):
            yield Obstacle(f"The policy limits a file to {limits.file_size:,} bytes. {advice}")
        is_enforced_at_once = limits.memory not in (0, CommandLimits().memory)
        if is_enforced_at_once and re.search(
            "MemoryError|Cannot allocate memory|out of memory", self._output
        ):
            yield Obstacle(f"The policy limits a process to {limits.memory:,} bytes of memory. {advice}")

    @cached_property
    def _with_slash(self) -> re.Pattern[str]:
        """Matches a path outside quotes. A space ends it, except in the name of the workspace or the home."""
        places = self._engine.places
        roots = filter(None, (places.workspace, places.original, places.repository, places.home))
        known = "|".join(map(re.escape, sorted(roots, key=len, reverse=True)))
        return re.compile(rf"(?<![\w:/])(?:(?:{known}){_IN_PATH}*|[\w.~@+-]*/{_IN_PATH}+)")

    @cached_property
    def _folders(self) -> list[str]:
        """Where a relative path may start: the last `cd` first."""
        folders = [self._cwd]
        for target in re.findall(r"(?:^|[;&(\n])\s*cd +([\w./~-]+)", self._command)[:3]:
            folders.insert(0, self._on_host(target, folders[0]))
        return folders

    def _on_host(self, name: str, folder: str) -> str:
        home = self._sandbox.launch.home
        if is_within(name, home):
            name = self._sandbox.plan.home + name.removeprefix(home)
        return self._engine.spellings(self._engine.places.absolute(name, folder))[1]

    def _lines_with(self, sign: re.Pattern[str]) -> list[tuple[str, list[str]]]:
        """Return the last lines that show this sign, each with the lines before it."""
        if not sign.search(self._output):
            return []
        lines = [line[:_MAX_LINE_LENGTH] for line in self._output.splitlines()]
        found = [at for at, line in enumerate(lines) if sign.search(line)][-_MAX_LINES:]
        return [(lines[at], lines[max(at - _LINES_OF_CONTEXT, 0) : at]) for at in found]


def _paths_in(line: str, with_slash: re.Pattern[str]) -> list[str]:
    """Return what an error message may mean as a path: in quotes, just before the cause, or with a slash."""
    if quoted := _QUOTED.findall(line):
        return quoted
    parts = line.split(": ")
    cause = next((at for at, part in enumerate(parts) if _FILE_ERROR.search(part)), 0)
    subject = parts[cause - 1] if cause else ""
    if subject.startswith("/") or (cause > 1 and " " not in subject):
        return [subject]
    return [name.rstrip(".") for name in with_slash.findall(line)]


def _hosts_in(text: str) -> list[Host]:
    hosts: dict[str, Host] = {}
    for url in _URL.findall(text):
        with suppress(ValueError):
            host = host_of(urlsplit(url))
            hosts.setdefault(host.name, host)
    for name in _NAMED_HOST.findall(text):
        with suppress(ValueError):
            host = Host.parse(name)
            hosts.setdefault(host.name, host)
    return list(hosts.values())


def _host_could_write(path: str) -> bool:
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.access(path, os.W_OK)
