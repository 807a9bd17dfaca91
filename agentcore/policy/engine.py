"""Deciding on effects by a policy's rules. All access to the file system goes through `Places`."""

import copy
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import structs

from ..util import wildmatch
from ..util.programs import is_within
from . import shell
from .environment import inherited_names, set_variables
from .hosts import Host
from .paths import PathRules
from .places import Places
from .policy import Policy
from .rules import Decision, Effect, Kind, Rule, strictest

SANDBOX_TMP = "/tmp"
MAX_PATH = 4096  # as for the kernel; judging takes time by the square of the depth

_SANDBOX_DEVICES = frozenset({"/dev/tty", "/dev/zero", "/dev/random", "/dev/urandom"})
_BASH_SOCKET = re.compile(r"/dev/tcp/([^/]+)/([0-9]+)")


def path_problem(path: str) -> str | None:
    """Return why this cannot be a path, or None if it can."""
    if len(path) > MAX_PATH:
        return f"A path may have at most {MAX_PATH:,} characters."
    return "A path cannot hold a NUL." if "\0" in path else None


class Engine:
    """A policy bound to one machine's folders, ready to judge effects."""

    def __init__(self, policy: Policy, places: Places, guards: Sequence[Rule] = ()) -> None:
        """Bind the policy. `guards` are the run's own denials, such as the one on its transcript."""
        self.policy, self.places, self.guards = policy, places, tuple(guards)
        self._layers = policy.with_rules(*self.guards).layers if self.guards else policy.layers
        self._tools: dict[tuple[str, bool], Decision] = {}

    @cached_property
    def paths(self) -> PathRules:
        return PathRules(self._layers, self.places)

    def with_own_loopback(self) -> "Engine":
        """Return an engine for a sandbox whose loopback is not the host's."""
        engine = copy.copy(self)
        engine.places = structs.replace(self.places, has_own_loopback=True)
        return engine

    def with_scratch_as_tmp(self) -> "Engine":
        """Return an engine for a sandbox whose /tmp is the run's scratch folder."""
        engine = copy.copy(self)
        engine.places = structs.replace(self.places, scratch_is_tmp=True)
        return engine

    def prepare_for_commands(self) -> None:
        """Load the shell parser and index the exec rules, so that the first command need not wait."""
        _ = self._commands

    def judge(self, effect: Effect, *, declared: bool = True) -> Decision:
        """Return the strictest decision on any part of the effect."""
        return strictest(self.explain(effect, declared=declared))

    def explain(self, effect: Effect, *, declared: bool = True) -> list[Decision]:
        """Return a decision for each part of the effect, such as each command of a line.

        For a `tool` effect, `declared` says whether that tool declares its effects.
        """
        if effect.kind == "exec":
            return self._explain_command(effect)
        if effect.kind == "tool":
            return [self._judge_tool(effect.target, declared)]
        if effect.kind == "net":
            return [self._judge_host(effect.target)]
        if problem := path_problem(effect.target):
            return [Decision("deny", effect.kind, effect.target[:MAX_PATH], reason=problem)]
        return [self.paths.judge(effect.kind, *self.spellings(effect.target))]

    def matching(self, effect: Effect) -> set[Rule]:
        """Return every rule that matches this effect, whether or not it wins."""
        if effect.kind == "exec":
            judgements = [
                rules.judge(effect.target, self._known_variables(effect)) for rules in self._commands
            ]
            found = {rule for judgement in judgements for rule in judgement.matched}
            return found.union(*(self.matching(access) for access, _ in self.redirections(effect)))
        if effect.kind in ("read", "write"):
            return self.paths.matching(effect.kind, *self.spellings(effect.target))
        with suppress(ValueError):  # no rule speaks of what is not a host
            return {
                rule
                for layer in self._layers
                for rule in layer.rules
                if _matches_name(rule, effect.kind, effect.target)
            }
        return set()

    def could_allow(self, kind: Kind, *, with_approval: bool = False) -> bool:
        """Whether any effect of this kind might go ahead."""
        for layer in self._layers:
            of_kind = [rule for rule in layer.rules if rule.kind == kind]
            everything = _catch_all_patterns(kind, of_kind)
            blanket = {
                rule.decision for rule in of_kind if everything & {*rule.patterns} and not rule.exceptions
            }
            granted = kind == "read" or any(rule.decision == "allow" for rule in of_kind)
            askable = not layer.is_ceiling or granted or any(rule.decision == "ask" for rule in of_kind)
            if "deny" in blanket or not ((with_approval and askable) or (granted and "ask" not in blanket)):
                return False
        return True

    def names_address(self, address: Host) -> bool:
        """Whether a deny or ask rule singles out this address, so that no name may lead to it."""
        rules = (rule for rule in self.matching(Effect("net", str(address))) if rule.decision != "allow")
        return any(Host.parse(p, pattern=True).name == address.name for rule in rules for p in rule.patterns)

    def spellings(self, path: str) -> tuple[str, str]:
        """Return the path as written and with its links resolved, both absolute."""
        absolute = self._as_commands_see(self.places.absolute(path))
        if self.places.original:
            return self.places.from_copy(absolute)
        return os.path.normpath(absolute), self.places.resolve(absolute)

    def in_sandbox_tmp(self, path: str) -> bool:
        """Whether the path is in the sandbox's own /tmp, and not in a host folder mounted below it."""
        if not is_within(path, SANDBOX_TMP):
            return False
        top = "/".join(path.split("/")[:3])
        shown = (
            is_within(top, anchor) or (top != SANDBOX_TMP and is_within(anchor, top))
            for anchor in self._tmp_anchors
        )
        return not any(shown)

    def redirections(self, command: Effect) -> list[tuple[Effect, str]]:
        """Return the reads, writes and connections of a line's `<` and `>`, each with its text."""
        return self._effects(
            self._commands[0].judge(command.target, self._known_variables(command)).accesses, command.cwd
        )

    def _as_commands_see(self, path: str) -> str:
        """Map a path under /tmp to the run's scratch folder, unless only the host has it."""
        scratch, exists = self.places.scratch, self.places.exists
        if not (scratch and self.places.scratch_is_tmp and self.in_sandbox_tmp(path)):
            return path
        rest = path.removeprefix(SANDBOX_TMP)
        top = "/".join(rest.split("/")[:2])
        return scratch + rest if exists(scratch + top) or not exists(SANDBOX_TMP + top) else path

    @cached_property
    def _tmp_anchors(self) -> list[str]:
        anchors = (*self.paths.anchors(), self.places.home)
        return [anchor for anchor in anchors if is_within(anchor, SANDBOX_TMP) or anchor == "/"]

    @cached_property
    def _commands(self) -> "list[shell.CommandRules]":
        inherited = inherited_names(self.policy)
        return [
            shell.CommandRules(
                [rule for rule in layer.rules if rule.kind == "exec"],
                {*layer.env_pass, *layer.env_set},
                inherited,
            )
            for layer in self._layers
        ]

    def _known_variables(self, command: Effect) -> dict[str, str]:
        """Return the variables whose values a command is known to start with. An executor has its own."""
        if command.on:
            return {}
        places = self.places
        folder = places.resolve(places.absolute(command.cwd)) if command.cwd else places.workspace
        known = {**dict(places.toolchain_variables), "HOME": "~", "TMPDIR": SANDBOX_TMP, "PWD": folder}
        known = {name: value for name, value in known.items() if name not in self.policy.env_pass}
        # The sandbox may add to PATH.
        return known | {
            name: value for name, value in self._set_variables.items() if name not in ("PATH", "PWD")
        }

    @cached_property
    def _set_variables(self) -> dict[str, str]:
        return set_variables(self.policy)

    def _explain_command(self, effect: Effect) -> list[Decision]:
        judgements = [rules.judge(effect.target, self._known_variables(effect)) for rules in self._commands]
        decisions = [
            layer.settle_default(decision)
            for layer, judgement in zip(self._layers, judgements, strict=True)
            for decision in judgement.decisions
        ]
        for access, part in self._effects(judgements[0].accesses, effect.cwd):
            decisions.append(structs.replace(self.judge(access), part=part))
        return decisions

    def _effects(self, accesses: Sequence[shell.Redirection], cwd: str) -> list[tuple[Effect, str]]:
        effects = ((self._redirected(access, cwd), access.part) for access in accesses)
        return [(effect, part) for effect, part in effects if effect]

    def _redirected(self, access: shell.Redirection, cwd: str) -> Effect | None:
        """Return a redirection's effect, or None if it stays within the sandbox."""
        if socket := _BASH_SOCKET.fullmatch(access.path):
            name, port = socket.groups()
            if self.places.has_own_loopback and name in ("localhost", "127.0.0.1", "::1"):
                return None
            return Effect("net", f"[{name}]:{port}" if ":" in name else f"{name}:{port}")
        path = self.places.absolute(access.path, cwd)
        is_own = path in _SANDBOX_DEVICES or self.in_sandbox_tmp(os.path.normpath(path))
        return None if is_own else Effect(access.kind, path)

    def _judge_tool(self, name: str, declared: bool) -> Decision:
        if (name, declared) not in self._tools:
            reason = "The tool does not declare its effects, and no rule allows it."
            unmatched = (
                Decision("allow", "tool", name) if declared else Decision("ask", "tool", name, reason=reason)
            )
            self._tools[name, declared] = self._by_name(unmatched)
        return self._tools[name, declared]

    def _judge_host(self, target: str) -> Decision:
        try:
            host = Host.parse(target)
        except ValueError as error:
            return Decision("deny", "net", target, reason=f"Not a host: {error}.")
        return self._by_name(Decision("ask", "net", str(host), reason="No rule allows this host."))

    def _by_name(self, unmatched: Decision) -> Decision:
        kind, subject = unmatched.kind, unmatched.subject
        decisions = []
        for layer in self._layers:
            matched = [
                Decision.by(rule, subject) for rule in layer.rules if _matches_name(rule, kind, subject)
            ]
            decisions += matched or [layer.settle_default(unmatched)]
        return strictest(decisions)


def _catch_all_patterns(kind: Kind, rules: Sequence[Rule]) -> set[str]:
    """Return the patterns that, in a deny rule, would cover all that these rules allow."""
    if kind != "write":
        return {"*"} if kind in ("exec", "tool") else set()
    allowed = (pattern for rule in rules if rule.decision == "allow" for pattern in rule.patterns)
    return {"/"} if any(pattern.startswith(("/", "~", "..")) for pattern in allowed) else {"/", "**"}


def _matches_name(rule: Rule, kind: Kind, target: str) -> bool:
    """Whether a `tool` or `net` rule matches this name."""

    def covers(pattern: str) -> bool:
        if kind == "tool":
            return wildmatch.matches(target, pattern)
        return Host.parse(pattern, pattern=True).covers(Host.parse(target))

    return rule.kind == kind and any(map(covers, rule.patterns)) and not any(map(covers, rule.exceptions))
