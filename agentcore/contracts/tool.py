"""A tool: the type of its arguments, the effects that a call would have, and how to run it.

No tool asks for permission. It declares effects, and the dispatcher has them judged first.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

import msgspec

from ..errors import ToolError
from ..messages import Image
from ..policy.rules import Effect, Kind
from ..typecheck import check_fields
from .tool_context import ToolContext

Args = TypeVar("Args")


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a tool's argument type. A misspelt argument is an error, not a default."""


class ToolOutput(msgspec.Struct, frozen=True):
    """What a call gives the model, where plain text is not enough."""

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    full_text: str | None = None  # for events and the transcript, where the model is given less

    def __post_init__(self) -> None:
        check_fields(self)


class Tool(ABC, Generic[Args]):
    """Something that the model can call. `tool` and `SchemaTool` make one from a function."""

    name: str
    description: str
    arguments: type[Args]
    family: str = "core"
    origin: str = "builtin"
    goes_with: str | None = None  # offered only beside the tool of this name
    acts_as: tuple[str, ...] = ()  # tools whose work it does: where one is hidden or denied, so is this
    needs: Kind | None = None  # not offered under a policy that allows nothing of this kind
    needs_person = False  # not offered where nobody can answer; if it is called anyway, it can say so
    has_given_schema = False  # its schema is the host's own, and is not made from `arguments`

    @abstractmethod
    async def run(self, args: Args, context: ToolContext) -> str | ToolOutput:
        """Carry out a call. Raise `ToolError` for whatever the model can correct."""

    def effects(self, args: Args) -> Sequence[Effect] | None:
        """Return what this call would do. None means undeclared: the tool then needs a rule of its own."""
        return None

    def overlaps(self, effects: Sequence[Effect] | None) -> bool:
        """Return whether a call with these effects may run in parallel with others like it."""
        return bool(effects) and all(effect.kind in ("read", "net") for effect in effects or ())

    @property
    def declares_effects(self) -> bool:
        return type(self).effects is not Tool.effects

    def adapt(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Translate arguments that a model sent in another agent's form, before anything sees the call.

        The usual other names and loosely typed values are taken care of already.
        """
        return arguments

    def parse(self, arguments: str) -> Args:
        """Turn the model's JSON into the argument type, or raise `ToolError`."""
        given = self.given_arguments(arguments)
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}.") from None

    def given_arguments(self, arguments: str) -> dict[str, Any]:
        """Decode the arguments, less the nulls that models write for optional ones they mean to leave out."""
        given = self.decode(arguments)
        if None not in given.values():
            return given
        required = self.schema().get("required", ())
        return {name: value for name, value in given.items() if value is not None or name in required}

    def decode(self, arguments: str) -> dict[str, Any]:
        """Decode the model's JSON into a dict, or raise `ToolError`."""
        try:
            return msgspec.json.decode(arguments or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}.") from None

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the arguments, as the model is shown it."""
        return _schema_of(cast(Hashable, self.arguments))


@lru_cache(maxsize=256)
def _schema_of(arguments: Any) -> dict[str, Any]:
    return compact_schema(msgspec.json.schema(arguments))


def compact_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a tool's arguments in the short, self-contained form that is sent."""
    definitions = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    compact: dict[str, Any] = _compact({k: v for k, v in schema.items() if k != "$defs"}, definitions, ())
    compact.pop("description", None)
    return compact


def _compact(
    schema: Any, definitions: dict[str, Any], inlining: tuple[str, ...], keep_null: bool = False
) -> Any:
    """Inline references, which some servers do not follow, and drop what only costs tokens."""
    if isinstance(schema, list):
        return [_compact(item, definitions, inlining) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if name := schema.get("$ref"):
        if name in inlining:
            return {"type": "object"}
        schema, inlining = definitions[name] | schema, (*inlining, name)
    if not keep_null and {"type": "null"} in schema.get("anyOf", ()) and len(schema["anyOf"]) == 2:
        (only,) = (option for option in schema["anyOf"] if option != {"type": "null"})
        return _compact({k: v for k, v in schema.items() if k != "anyOf"} | only, definitions, inlining)
    compact: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "properties":
            required = schema.get("required", ())  # an optional one is left out rather than null
            compact[key] = {
                name: _compact(inner, definitions, inlining, name in required)
                for name, inner in value.items()
            }
        elif key == "enum":
            compact |= {"type": "string", key: value} if isinstance(value[0], str) else {key: value}
        elif key not in ("$ref", "title", "default") and value is not False and value != []:
            compact[key] = _compact(value, definitions, inlining)
    return compact
