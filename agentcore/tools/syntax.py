"""Telling the model at once when its change breaks the syntax of a Python, JSON, YAML or TOML file."""

import json
import os
import sys
import warnings
from collections.abc import Callable

from ..util.lazy_regex import lazy_regex
from ..util.text import one_line

MAX_CHECKED_BYTES = 1 << 20

_JSON_WITH_COMMENTS = lazy_regex(
    r"(?:^|/)(?:[jt]sconfig[^/]*|\.vscode/[^/]*|\.?devcontainer|\.eslintrc)\.json$"
)


def syntax_warning(path: str, old: bytes | None, new: bytes) -> str:
    """Return a line to add to the result if the change broke the file, or else an empty string.

    A file that did not parse before is passed over: it may be a template, or use a newer syntax.
    """
    language, check = _CHECKS.get(os.path.splitext(path)[1].lower(), ("", None))
    if check is None or len(new) > MAX_CHECKED_BYTES or (old is None and _JSON_WITH_COMMENTS.search(path)):
        return ""
    try:
        if (problem := check(new)) is None or (old and check(old)):
            return ""
    except (RecursionError, MemoryError):  # nested too deeply for the parser to tell
        return ""
    return f"\nWarning: {path} now has a syntax error, as {language} reads it: {one_line(problem, 300)}"


def _python(data: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edited>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except ValueError as error:
        return str(error)
    return None


def _json(data: bytes) -> str | None:
    try:
        json.loads(data, parse_int=str)
    except ValueError as error:
        return str(error)
    return None


def _toml(data: bytes) -> str | None:
    import tomllib

    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        return str(error)
    return None


def _yaml(data: bytes) -> str | None:
    """Only parse it: tags such as `!Ref` are an application's own, and aliases are not expanded."""
    import yaml

    try:
        for _ in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        return f"{error.problem} (line {error.problem_mark.line + 1 if error.problem_mark else 1})"
    except yaml.YAMLError as error:
        return str(error)
    return None


_PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"
_CHECKS: dict[str, tuple[str, Callable[[bytes], str | None]]] = {
    ".py": (_PYTHON, _python),
    ".pyi": (_PYTHON, _python),
    ".json": ("JSON", _json),
    ".toml": ("TOML", _toml),
    ".yaml": ("YAML", _yaml),
    ".yml": ("YAML", _yaml),
}
