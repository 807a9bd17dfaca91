"""Patterns that load, and do not say what they seem to. Each is judged alone."""

import re
import shlex
from collections.abc import Iterator

from ..policy import pattern_problem
from ..rules import Kind
from ..shell import parse_pattern
from .findings import Finding, Problem
from .tools import unknown_tool
from .written import WrittenPolicy, text_of

# Other agents write a rule as a call of their tool.
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_KIND_OF_CALL: dict[str, Kind] = {
    **dict.fromkeys(["bash", "shell", "shelltool", "run_shell_command"], "exec"),
    **dict.fromkeys(["read", "glob", "grep"], "read"),
    **dict.fromkeys(["write", "edit", "multiedit"], "write"),
    "webfetch": "net",
}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\[[^\]\s]+\]""", re.DOTALL)
_OPERATOR = re.compile(r"[|&;]+|[<>]+(?!=)|\$\(|`|\n")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_ANYWHERE_NAME = re.compile(
    r"\*\.[^/]+|\.env(?:[.*][^/]*)?|\.(?:envrc|netrc|npmrc|pypirc)|id_(?:rsa|ed25519)\*?"
)

# `:*` ends a prefix for other agents, but `test:*` is also a fair glob for the names of tasks.
_TASK_RUNNERS = frozenset(
    {"artisan", "bun", "composer", "gradle", "gradlew", "grunt", "mise", "mvn", "mvnw", "nx", "pnpm"}
    | {"rails", "rake", "task", "turbo", "yarn"}
)
_PACKAGE_VERBS = frozenset({"add", "exec", "install", "publish", "remove", "run"})
_PLAIN_SUBCOMMANDS = frozenset(
    {"apt", "apt-get", "aws", "az", "brew", "cargo", "docker", "dotnet", "gcloud", "gem", "gh", "git", "go"}
    | {"helm", "kubectl", "npm", "pip", "pip3", "podman", "poetry", "ruff", "terraform", "twine", "uv"}
)


def check_spelling(written: WrittenPolicy) -> Iterator[Finding]:
    for rule in written.rules:
        for node in (*rule.patterns, *rule.exceptions):
            if problem := misspelling(rule.kind, text_of(node)):
                yield rule.report(node, problem)


def misspelling(kind: Kind, pattern: str) -> Problem | None:
    if problem := _foreign_call(pattern):
        return problem
    if pattern_problem(kind, pattern) or kind == "net":
        return None
    if kind == "exec":
        words = parse_pattern(pattern)
        return _operator(pattern, words) or _no_program(words) or _colon_star(words) or _final_star(words)
    return unknown_tool(pattern) if kind == "tool" else _root_only(pattern)


def _foreign_call(pattern: str) -> Problem | None:
    call = _CALL.fullmatch(pattern)
    meant = _KIND_OF_CALL.get(call[1].lower()) if call else None
    if call is None or meant is None:
        return None
    inner = re.sub(r"^domain:|[: ]\*$", "", call[2]) or "*"
    message = f"`{pattern}` is another agent's spelling, and matches nothing here."
    return Problem("foreign-spelling", message, f"Write `{meant}: {inner!r}`.")


def _operator(pattern: str, words: tuple[str, ...]) -> Problem | None:
    bare = _QUOTED.sub("_", pattern)
    operator = _OPERATOR.search(bare.removesuffix(";") if words[0] == "find" else bare)
    if operator is None:
        return None
    message = f"{operator[0]!r} in `{pattern}` is taken as text: each command of a line is judged alone."
    fix = "Give each command its own pattern, and each redirection a path rule. Quote what is only text."
    return Problem("shell-operator", message, fix)


def _no_program(words: tuple[str, ...]) -> Problem | None:
    if _ASSIGNMENT.match(words[0]):
        message = f"`{words[0]}` is taken as the program's name, so the pattern matches nothing."
        return Problem(
            "foreign-spelling", message, "Start with the program, and list the variable under `env`."
        )
    if words[0].startswith("^"):
        message = f"`{' '.join(words)}` is a regular expression, but a pattern is words and globs."
        return Problem("foreign-spelling", message, "Write the first words of the command, as in `git push`.")
    return None


def _colon_star(words: tuple[str, ...]) -> Problem | None:
    *before, last = words
    stem = last.removesuffix(":*")
    if stem in (last, ""):
        return None
    names = {word.rpartition("/")[2] for word in before}
    runs_task = bool(names & _TASK_RUNNERS)
    is_subcommand = (len(before) == 1 and bool(names & _PLAIN_SUBCOMMANDS)) or before[:1] == ["gh"]
    is_option = stem.startswith("-") and "=" not in stem
    message = f"`{' '.join(words)}` matches only where the word goes on with a colon, as in `{stem}:x`."
    fix = f"Write `{' '.join([*before, stem])}`: later words may be anything."
    if (
        not before
        or is_subcommand
        or is_option
        or (runs_task and len(before) == 1 and stem in _PACKAGE_VERBS)
    ):
        return Problem("foreign-spelling", message, fix)
    if runs_task or before[-2:] in (["npm", "run"], ["npm", "run-script"]):
        return None
    return Problem("doubtful-pattern", message, fix)


def _final_star(words: tuple[str, ...]) -> Problem | None:
    if len(words) < 2 or words[-1] != "*":
        return None
    bare = shlex.join(words[:-1])
    message = f"`{bare} *` needs one more word, so it does not match `{bare}` alone."
    return Problem("doubtful-pattern", message, f"Write `{bare}`: later words may be anything.")


def _root_only(pattern: str) -> Problem | None:
    if not _ANYWHERE_NAME.fullmatch(pattern) or pattern.endswith((".example", ".sample", ".template")):
        return None
    message = f"`{pattern}` matches at the top of the workspace only."
    return Problem(
        "root-only", message, f'Write "**/{pattern}" for every folder, or ./{pattern} for the top.'
    )
