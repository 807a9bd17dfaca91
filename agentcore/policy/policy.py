"""A policy, merged and ready to use."""

import os
from typing import Literal

from msgspec import Struct, structs

from ..errors import InvalidInput
from . import globs
from .hosts import Host
from .places import TOOLCHAINS
from .rules import KINDS, STRICTNESS, Effect, Kind, Rule, Verdict
from .shell import parse_pattern

Backend = Literal["auto", "bwrap", "firejail", "landlock"]


class CommandLimits(Struct, frozen=True):
    """0 is no limit."""

    processes: int = 2048  # all of a run's commands together
    memory: int = 16 << 30  # bytes of data in one process; address space that is only reserved is free
    file_size: int = 8 << 30


class PolicyTest(Struct, frozen=True):
    effect: Effect
    expect: Verdict
    source: str


class Policy(Struct, frozen=True, kw_only=True):
    """What an agent may do. `Policy()` has no rules at all; start from `Policy.load` for the usual ones."""

    name: str = "custom"
    rules: tuple[Rule, ...] = ()
    env_pass: tuple[str, ...] = ()
    env_set: dict[str, str] = {}
    backend: Backend | None = None
    fallback: Verdict | None = None
    limits: CommandLimits = CommandLimits()
    own_rules: tuple[Rule, ...] = ()  # those of `rules` that the named file has itself
    tests: tuple[PolicyTest, ...] = ()  # its own too
    files: tuple[str, ...] = ()  # where it was read from, which a run must not change
    ceiling: "Policy | None" = None  # allows nothing that this one does not

    def __post_init__(self) -> None:
        for rule in self.rules:
            if rule.decision not in STRICTNESS or rule.kind not in KINDS or isinstance(rule.patterns, str):
                raise InvalidInput(f"{rule.source}: a rule takes a decision, a kind and a tuple of patterns.")
            for pattern in (*rule.patterns, *rule.exceptions):
                if problem := pattern_problem(rule.kind, pattern):
                    raise InvalidInput(f"{rule.source}: {problem}")

    @classmethod
    def load(cls, name: str | os.PathLike[str], *, repository: str | os.PathLike[str] = ".") -> "Policy":
        """A shipped name, a file, or `git:REF:PATH` in the repository that holds `repository`."""
        from .loader import load_policy

        return load_policy(os.fspath(name), os.fspath(repository))

    def with_rules(self, *rules: Rule) -> "Policy":
        return structs.replace(self, rules=(*self.rules, *rules))

    def allow(self, kind: Kind, *patterns: str, source: str = "code") -> "Policy":
        return self.with_rules(Rule("allow", kind, patterns, source=source))

    def ask(self, kind: Kind, *patterns: str, reason: str | None = None, source: str = "code") -> "Policy":
        return self.with_rules(Rule("ask", kind, patterns, reason=reason, source=source))

    def deny(self, kind: Kind, *patterns: str, reason: str | None = None, source: str = "code") -> "Policy":
        return self.with_rules(Rule("deny", kind, patterns, reason=reason, source=source))

    def within(self, outer: "Policy") -> "Policy":
        """What both policies allow. The environment and the sandbox are the outer one's."""
        return structs.replace(
            outer,
            name=self.name,
            rules=self.rules,
            files=(*self.files, *outer.files),
            ceiling=self.ceiling.within(outer) if self.ceiling else outer,
        )

    @property
    def layers(self) -> list["Policy"]:
        return [self, *(self.ceiling.layers if self.ceiling else ())]


def pattern_problem(kind: Kind, pattern: str) -> str | None:
    try:
        if kind == "exec":
            parse_pattern(pattern)
        elif kind == "net":
            Host.parse(pattern, pattern=True)
        elif kind == "tool" and len(pattern.split()) != 1:
            raise ValueError("a tool's name is one word")
        elif kind != "tool" and pattern != TOOLCHAINS:
            globs.parse(pattern)
    except ValueError as error:
        return f"Bad {kind} pattern '{pattern}': {str(error).rstrip('.')}."
    return None
