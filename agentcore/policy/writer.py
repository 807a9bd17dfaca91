"""Writing a policy out as YAML or as plain data."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from ..util.lazy_regex import lazy_regex
from .policy import CommandLimits, Policy
from .reader import FORMAT
from .rules import Rule

_NEEDS_NO_QUOTES = lazy_regex(r"(?:[\w./$]|~/)(?:[\w./*@+= -]*[\w./*])?", re.ASCII)
_YAML_WORDS = lazy_regex(r"(?i)null|true|false|yes|no|on|off|[\d._e+-]+")
_WIDTH = 100


def as_data(policy: Policy) -> dict[str, Any]:
    """Return the policy as plain data, which is how a transcript records it."""
    data = {
        "version": FORMAT,
        "name": policy.name,
        "rules": [_rule_fields(rule) | {"source": rule.source} for rule in policy.rules],
        **_settings(policy),
    }
    if policy.is_ceiling:
        data["is_ceiling"] = True
    return data | ({"within": as_data(policy.ceiling)} if policy.ceiling else {})


def as_yaml(policy: Policy) -> str:
    """Return the policy as a file that extends nothing, with its ceilings in comments."""
    lines = [f"version: {FORMAT}", "extends: []", "rules:" if policy.rules else "rules: []"]
    for rule in policy.rules:
        lines += rule_lines(rule, comment=rule.source)
    lines += [f"{key}: {flow(value)}" for key, value in _settings(policy).items()]
    for ceiling in policy.ceilings:
        lines += ["", f"# The ceiling {flow(ceiling.name)} must allow it too:"]
        lines += [
            f"# {line}"
            for line in as_yaml(structs.replace(ceiling, ceiling=None, is_ceiling=False)).splitlines()
        ]
    return "\n".join(lines) + "\n"


def rule_lines(rule: Rule, comment: str = "") -> list[str]:
    """Return the YAML lines of one item under `rules:`."""
    lines = []
    for key, value in _rule_fields(rule).items():
        text = flow(value[0] if isinstance(value, tuple) and len(value) == 1 else value)
        if isinstance(value, tuple) and len(text) > _WIDTH:
            lines += [f"    {key}:", *(f"      - {flow(pattern)}" for pattern in value)]
        else:
            lines.append(f"    {key}: {text}")
    lines[0] = f"  - {lines[0].lstrip()}" + (f"  # {' '.join(comment.split())}" if comment else "")
    return lines


def flow(value: Any) -> str:
    """Return the value as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value) and not _YAML_WORDS.fullmatch(value):
        return value
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else _escaped(value)
    return "[" + ", ".join(map(flow, value)) + "]" if isinstance(value, Sequence) else json.dumps(value)


def _escaped(text: str) -> str:
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text) + '"'


def _rule_fields(rule: Rule) -> dict[str, Any]:
    fields = {"id": rule.id, "decision": rule.decision, rule.kind: rule.patterns}
    return _given(fields | {"except": rule.exceptions, "cache": rule.cache, "reason": rule.reason})


def _settings(policy: Policy) -> dict[str, Any]:
    return _given(
        {
            "env": _given({"pass": policy.env_pass, "set": policy.env_set}),
            "sandbox": _given({"backend": policy.backend, "fallback": policy.fallback}),
            "limits": policy.limits != CommandLimits() and structs.asdict(policy.limits),
        }
    )


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
