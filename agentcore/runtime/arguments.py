"""Accepting a call's arguments as models really send them: under other agents' names, and loosely typed.

A call is normalised once, before any wrapper, hook or rule sees it, so that all of them judge what runs.
Only what has one meaning is changed. The rest is left for the tool to refuse.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import structs

from ..contracts.tool import Tool
from ..errors import ToolError
from ..messages import ToolCall

# Names for one thing, compared without case, `_` and `-`.
_SYNONYMS = [
    set(names.split())
    for names in (
        "path filepath file filename targetfile absolutepath relativepath",
        "path dirpath dir directory folder targetdirectory",
        "oldstring oldstr oldtext",
        "newstring newstr newtext",
        "content contents filetext",
        "command cmd",
        "cwd workdir workingdirectory workingdir directory dir dirpath",
        "background runinbackground isbackground",
        "timeout timeoutseconds",
        "pattern regex query globpattern",
        "glob include includepattern",
        "ignorecase caseinsensitive",
        "context contextlines",
        "offset startline",
        "edits replacements",
        "id taskid",
    )
]
_REMARKS = ("description", "explanation", "instruction")  # what other agents have a model say about its call
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_MAX_REFERENCES = 3  # in a chain

Schema = dict[str, Any]


def normalise(tool: Tool[Any], call: ToolCall) -> ToolCall:
    """Return the call under the tool's own name, with its arguments as the tool's schema has them."""
    call = structs.replace(call, name=tool.name)
    if call.cut_off:
        return call
    try:
        given = msgspec.json.decode(call.arguments)
        schema = tool.schema()
        # The schema that is made from a type leaves out, for brevity, that no other argument is taken.
        normaliser = _Normaliser(schema, closed=not tool.has_given_schema)
        arguments = _decoded(given) if isinstance(given, str) else given
        if not isinstance(arguments, dict):
            return call
        encoded = msgspec.json.encode(normaliser.value(tool.adapt(arguments), schema))
        unchanged = encoded == msgspec.json.encode(given)
    except (msgspec.DecodeError, RecursionError):
        return call
    return call if unchanged else structs.replace(call, arguments=encoded.decode())


def parse(tool: Tool[Any], arguments: str) -> Any:
    """Parse a call's arguments. The error for wrong ones lists the right ones."""
    try:
        return tool.parse(arguments)
    except ToolError as error:
        listed = _signature(tool.schema()) or "no arguments"
        raise ToolError(f"{str(error).rstrip('.')}. {tool.name} takes: {listed}.") from None


class _Normaliser:
    def __init__(self, root: Schema, *, closed: bool) -> None:
        self._root, self._closed = root, closed

    def value(self, value: Any, schema: Any) -> Any:
        if type(value) is str and isinstance(schema, dict) and _is_any_text(schema):
            return value  # as most arguments are
        options = list(self._options(schema))
        types = {name for option in options for name in _types(option)}
        value = _retyped(value, types) if all(map(_types, options)) else value
        fitting = [option for option in options if _JSON_TYPES.get(type(value)) in _types(option)]
        if len(fitting) != 1:
            return value
        if isinstance(value, dict):
            return self._object(value, fitting[0])
        if isinstance(value, list):
            return [self.value(item, fitting[0].get("items")) for item in value]
        if isinstance(value, str) and value not in (choices := fitting[0].get("enum", [value])):
            meant = [each for each in choices if isinstance(each, str) and each.lower() == value.lower()]
            return meant[0] if len(meant) == 1 else value
        return value

    def _object(self, given: dict[str, Any], schema: Schema) -> dict[str, Any]:
        known, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties", schema.get("patternProperties"))
        closed = others is False or (self._closed and others is None and bool(known))
        # Where a schema invites other keys, one of them is a slip only if a required key is missing.
        wanted = [name for name in known if others in (None, False) or name in required]
        result = {name: value for name, value in given.items() if name in known}
        for name, value in given.items():
            if name in known or (closed and name in _REMARKS):
                continue
            meant = [each for each in wanted if _same_name(name, each)]
            if len(meant) == 1 and result.get(meant[0]) in (None, value):
                result[meant[0]] = value
            else:
                result[name] = value
        return {
            name: self.value(value, known.get(name))
            for name, value in result.items()
            if value is not None or name in required or not self._refuses_null(known.get(name))
        }

    def _refuses_null(self, schema: Any) -> bool:
        options = [_types(option) for option in self._options(schema)]
        return all(types and "null" not in types for types in options)

    def _options(self, schema: Any, depth: int = 0) -> Iterator[Schema]:
        """Yield the alternatives of a schema, with its local references followed."""
        if not isinstance(schema, dict) or depth > _MAX_REFERENCES:
            yield {}
        elif isinstance(reference := schema.get("$ref"), str):
            target: Any = self._root if reference.startswith("#") else None
            for key in reference.split("/")[1:]:
                target = target.get(key) if isinstance(target, dict) else None
            yield from self._options(target, depth + 1)
        elif "properties" not in schema and (alternatives := schema.get("anyOf") or schema.get("oneOf")):
            for alternative in alternatives:
                yield from self._options(alternative, depth)
        else:
            yield schema


def _is_any_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and schema.keys() <= {"type", "description"}


def _types(schema: Schema) -> set[str]:
    """Return the JSON types that a schema admits. It is empty if the schema does not say."""
    types = _declared(schema) or {_JSON_TYPES.get(type(each), "null") for each in schema.get("enum", ())}
    return types | {"integer"} if "number" in types else types


def _retyped(value: Any, types: set[str]) -> Any:
    """Return a value of one of the wanted JSON types, if it plainly stands for one."""
    if value is None or _JSON_TYPES[type(value)] in types:
        return value
    meant = _decoded(value) if isinstance(value, str) else value
    if isinstance(meant, float) and math.isfinite(meant) and meant.is_integer() and "number" not in types:
        meant = int(meant)
    if meant is None or _JSON_TYPES[type(meant)] in types:
        return meant
    if "boolean" in types and meant in (0, 1):
        return bool(meant)
    if "string" in types and type(value) is int:
        return str(value)
    is_one_item = not isinstance(value, str) or isinstance(meant, dict) or not re.search(r"[\[,\s]", value)
    if types - {"null"} == {"array"} and is_one_item and value != "":
        return [value]
    return value


def _decoded(text: str) -> Any:
    """Return the value that a string holds as JSON, or else the string."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text.lower() if text in ("True", "False", "TRUE", "FALSE") else text)
    return text


def _same_name(one: str, other: str) -> bool:
    names = {re.sub("[_-]", "", name.lower()) for name in (one, other)}
    return len(names) == 1 or any(names <= group for group in _SYNONYMS)


def _signature(schema: Schema) -> str:
    """Describe the keys of an object, as in `path (string, required), limit (integer)`."""
    described = []
    for name, each in schema.get("properties", {}).items():
        each = each if isinstance(each, dict) else {}
        kind = " or ".join(map(str, each["enum"][:20]) if "enum" in each else sorted(_declared(each)))
        if isinstance(items := each.get("items"), dict) and "properties" in items:
            kind = f"array of {{{', '.join(items['properties'])}}}"
        facts = ", ".join(filter(None, [kind, "required" if name in schema.get("required", ()) else ""]))
        described.append(f"{name} ({facts})" if facts else name)
    return ", ".join(described)


def _declared(schema: Schema) -> set[str]:
    declared = schema.get("type", ())
    return {declared} if isinstance(declared, str) else set(declared)
