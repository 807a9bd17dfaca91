"""Parsing one policy file, without following `extends`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from msgspec import Struct

from ..loading.yaml_nodes import DocumentError, Node, field_name
from ..util.lazy_regex import lazy_regex
from ..util.text import did_you_mean
from .rules import KINDS, STRICTNESS, BackendName, Effect, Kind, PolicyTest, Rule
from .validation import pattern_problem

FORMAT = 1
MAX_RULES = 10_000
MAX_PATTERN_LENGTH = 4096

_TOP_KEYS = ("version", "description", "extends", "without", "rules", "env", "sandbox", "limits", "tests")
_RULE_KEYS = ("id", "decision", *KINDS, "except", "cache", "reason")
_VARIABLE = lazy_regex(r"[A-Za-z_][A-Za-z0-9_]*")
_SIZE = lazy_regex(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])i?)?b?")


class Mistake(Struct, frozen=True):
    """Something that keeps a policy from loading, with its lint code."""

    code: str
    error: DocumentError


class PolicyFile:
    """The contents of one policy file. Every mistake is collected, so that lint can show all at once."""

    def __init__(self, document: Node) -> None:
        self.mistakes: list[Mistake] = []
        self.rules: list[Rule] = []
        self._ids: dict[str, Node] = {}
        self.tests: list[PolicyTest] = []
        self.env_pass: list[str] = []
        self.env_set: dict[str, str] = {}
        self.sandbox: dict[str, Any] = {}
        self.limits: dict[str, int] = {}
        self.entries = top = self._mapping(document, _TOP_KEYS)
        with self._collecting("bad-value"):
            self._check_version(document)
        self.extends = self._texts(top["extends"]) if "extends" in top else None
        self.without = self._texts(top.get("without"))
        for node in self._items(top.get("rules"))[: MAX_RULES + 1]:
            with self._collecting("bad-rule"):
                self._read_rule(node)
        for node in self._items(top.get("tests")):
            with self._collecting("bad-test"):
                self._read_test(node)
        self._read_env(self._mapping(top.get("env"), ("pass", "set")))
        for key, node in self._mapping(top.get("sandbox"), ("backend", "fallback")).items():
            with self._collecting("bad-value"):
                self.sandbox[key] = _choice(node, get_args(BackendName) if key == "backend" else STRICTNESS)
        for key, node in self._mapping(top.get("limits"), ("processes", "memory", "file_size")).items():
            with self._collecting("bad-value"):
                self.limits[key] = _amount(node)

    @contextmanager
    def _collecting(self, code: str) -> Iterator[None]:
        try:
            yield
        except DocumentError as error:
            self.mistakes.append(Mistake(code, error))

    def _check_version(self, document: Node) -> None:
        if document.value == {}:
            raise document.error("The policy is empty.", f"Start it with `version: {FORMAT}`.")
        if (version := self.entries.get("version")) and version.value not in (str(FORMAT), f"{FORMAT}.0"):
            raise version.error(f"This release reads version {FORMAT} only.", f"Write `version: {FORMAT}`.")

    def _read_rule(self, node: Node) -> None:
        known = len(self.mistakes)
        entries = self._mapping(node, _RULE_KEYS)
        kinds = [kind for kind in KINDS if kind in entries]
        patterns = [self._patterns(kind, entries.get(key)) for kind in kinds[:1] for key in (kind, "except")]
        decision = _choice(entries["decision"], STRICTNESS) if "decision" in entries else None
        if len(self.mistakes) > known:
            return
        if decision is None:
            raise node.error("The rule has no decision.", "Add `decision: allow`, `ask` or `deny`.")
        kind = _only_kind(node, kinds)
        if not patterns[0]:
            raise entries[kind].error(f"`{kind}` has no pattern.", "Give one, or remove the rule.")
        if len(self.rules) == MAX_RULES:
            raise node.error(
                f"A policy may have at most {MAX_RULES:,} rules.", "Put several patterns in one rule."
            )
        name, reason = (_text(entries[key]) if key in entries else None for key in ("id", "reason"))
        if name and (first := self._ids.setdefault(name, node)) is not node:
            raise node.error(f"The id '{name}' is taken by {_place(first)}.", "Give each rule its own id.")
        is_cache = "cache" in entries and _choice(entries["cache"], ("true", "false")) == "true"
        if is_cache and (decision, kind) != ("allow", "read"):
            raise entries["cache"].error(
                "Only a rule that allows reading can name a cache.", "Remove `cache`."
            )
        self.rules.append(
            Rule(decision, kind, patterns[0], patterns[1], name, reason, _place(node), is_cache)
        )

    def _read_test(self, node: Node) -> None:
        known = len(self.mistakes)
        entries = self._mapping(node, (*KINDS, "expect"))
        if len(self.mistakes) > known:
            return
        kind = _only_kind(node, [kind for kind in KINDS if kind in entries])
        if "expect" not in entries:
            raise node.error("The test has no `expect`.", "Add `expect: allow`, `ask` or `deny`.")
        expect = _choice(entries["expect"], STRICTNESS)
        for target in self._texts(entries[kind]):
            self.tests.append(PolicyTest(Effect(kind, _text(target)), expect, _place(node)))

    def _read_env(self, entries: dict[str, Node]) -> None:
        for node in self._texts(entries.get("pass")):
            with self._collecting("bad-value"):
                self.env_pass.append(_variable(node, _text(node)))
        if (values := entries.get("set")) is None or values.is_null:
            return
        with self._collecting("bad-value"):
            if not isinstance(values.value, dict):
                raise values.error("`set` takes a mapping.", 'Write it as {NAME: "value"}.')
            for name, node in values.value.items():
                self.env_set[_variable(node, name)] = _text(node, strip=False)

    def _patterns(self, kind: Kind, node: Node | None) -> tuple[str, ...]:
        patterns = []
        for item in self._texts(node):
            with self._collecting("bad-pattern"):
                pattern = _text(item)
                if len(pattern) > MAX_PATTERN_LENGTH:
                    raise item.error(
                        f"A pattern may have at most {MAX_PATTERN_LENGTH:,} characters.",
                        "Split it into several.",
                    )
                if problem := pattern_problem(kind, pattern):
                    raise item.error(problem, "Correct the pattern.")
                patterns.append(pattern)
        return tuple(patterns)

    def _mapping(self, node: Node | None, keys: Collection[str]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        if node is None or node.is_null:
            return entries
        if not isinstance(node.value, dict):
            error = node.error("Expected a mapping here.", f"Its keys are: {', '.join(keys)}.")
            self.mistakes.append(Mistake("bad-value", error))
            return entries
        for key, child in node.value.items():
            with self._collecting("unknown-key"):
                if (name := field_name(key)) not in keys:
                    raise DocumentError(
                        node.file, child.key_line, f"Unknown key '{key}'.", did_you_mean(key, keys)
                    )
                if name in entries:
                    raise DocumentError(
                        node.file, child.key_line, f"Duplicate key '{key}'.", "Merge the two."
                    )
                entries[name] = child
        return entries

    def _items(self, node: Node | None) -> list[Node]:
        if node is None or node.is_null:
            return []
        if isinstance(node.value, list):
            return node.value
        self.mistakes.append(
            Mistake("bad-value", node.error("Expected a list here.", "Start each item with `- `."))
        )
        return []

    def _texts(self, node: Node | None) -> list[Node]:
        """Read a value that is one string or a list of strings."""
        if node is None or (node.plain and not node.value):
            return []
        texts = []
        for item in node.value if isinstance(node.value, list) else [node]:
            with self._collecting("bad-value"):
                _text(item)
                texts.append(item)
        return texts


def _place(node: Node) -> str:
    return f"{node.file}:{node.line}"


def _only_kind(node: Node, kinds: list[Kind]) -> Kind:
    if not kinds:
        raise node.error("This names no kind of effect.", f"Add one of: {', '.join(KINDS)}.")
    if len(kinds) > 1:
        raise node.error(f"This names both `{kinds[0]}` and `{kinds[1]}`.", "Write one entry for each kind.")
    return kinds[0]


def _text(node: Node, *, strip: bool = True) -> str:
    if not isinstance(node.value, str):
        raise node.error("Expected text here.", "Quote a value that holds `: ` or starts with { or [.")
    return node.value.strip() if strip else node.value


def _choice(node: Node, choices: Collection[str]) -> Any:
    if (choice := _text(node).lower()) not in choices:
        raise node.error(f"'{node.value}' is not known here.", did_you_mean(choice, choices))
    return choice


def _variable(node: Node, name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise node.error(f"'{name}' is not a valid variable name.", "Name each variable in full.")
    return name


def _amount(node: Node) -> int:
    if not (size := _SIZE.fullmatch(_text(node).lower())):
        raise node.error(f"'{node.value}' is not an amount.", "Write it as 512, 200MB or 4GB; 0 is no limit.")
    return min(int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " ")), 1 << 62)
