"""JSON with the slips that have one meaning. Valid JSON is never changed."""

import json
import re
from typing import Any

_TOKEN = re.compile(
    r"""
      (?P<quote>["']) (?P<string>(?:\\.|(?!(?P=quote))[^\\])*+) (?P<closed>(?P=quote))?
    | (?P<ignored> //[^\n]* | ,(?=\s*+[}\]]) )
    | (?P<word>\w++) (?P<colon>\s*+:)?
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_STRING = re.compile(r'(?P<legal>\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\\'|["\\]')
_RESPELT = {"\\'": "'", '"': '\\"', "\\": "\\\\"}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def loads(text: str) -> Any:
    """Takes single quotes, bare keys, trailing commas, `//` comments, Python's constants, and in strings
    raw line breaks and stray backslashes. Raises `ValueError` or `RecursionError`.
    """
    return json.loads(_TOKEN.sub(_as_json, text), strict=False)


def _as_json(token: re.Match[str]) -> str:
    if token["ignored"]:
        return ""
    if word := token["word"]:
        return f'"{word}":' if token["colon"] else _PYTHON_WORDS.get(word, word)
    if not token["closed"]:
        raise ValueError("a string is never closed")

    def respell(found: re.Match[str]) -> str:
        if found[0] == "\\'" and token["quote"] == '"':  # an escape in JSON's string, or in what it holds?
            raise ValueError("\\' is no JSON escape")
        return found["legal"] or _RESPELT[found[0]]

    return f'"{_IN_STRING.sub(respell, token["string"])}"'
