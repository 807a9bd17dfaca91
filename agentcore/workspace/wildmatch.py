"""Git's wildcards as regular expressions that no pattern can make slow.

What lies between two stars is taken at its first fit and never tried again. The usual translation
backtracks, so that one `*a*a*a*a*a*a*a*b` in a .gitignore would hold up the whole process.
"""

import re

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\*+|.", re.S)
_MEMBER = re.compile(r"\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?", re.S)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


def translate(pattern: str) -> str:
    """A regex, free of capturing groups, to match a whole path. Raises ValueError on a broken pattern."""
    *folders, name = pattern.split("/")
    if name == "**":
        folders, name = [*folders, "**"], "*"
    runs = [""]
    for folder in folders:
        if folder == "**":
            runs.append("")
        else:
            runs[-1] += _name(folder) + "/"
    runs[-1] += _name(name)
    return _joined(runs, "(?:[^/]++/)*")


def _name(pattern: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(pattern):
        if token == "[":
            raise ValueError("a [ is never closed")
        if token == "\\":
            raise ValueError("a \\ has nothing to escape")
        if token[0] == "*":
            runs.append("")
        elif token[0] == "[":
            runs[-1] += _bracket(token[1:-1])
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    return _joined(runs, "[^/]*")


def _joined(runs: list[str], star: str) -> str:
    if len(runs) == 1:
        return runs[0]
    first, *middle, last = runs
    return first + "".join(f"(?>{star}?{run})" for run in middle) + star + last


def _bracket(body: str) -> str:
    negated = body[0] in "!^"
    members = ""
    for name, low, high in _MEMBER.findall(body[negated:]):
        if name in _CLASSES:
            members += _CLASSES[name]
        elif name:
            raise ValueError(f"[:{name}:] is not a class")
        else:
            members += f"{re.escape(low[-1])}-{re.escape(max(low[-1], high[-1:]))}"
    return f"[^/{members}]" if negated else f"(?!/)[{members}]"
