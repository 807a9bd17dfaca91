"""Tools made of plain functions."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_type_hints, overload

import msgspec

from ..contracts.tool import Arguments, Tool, ToolOutput, compact_schema
from ..contracts.tool_context import ToolContext
from ..errors import InvalidInput, ToolError
from ..loading.json_schema import Schema
from ..loading.python_types import PythonType, to_json, uses_pydantic
from ..policy.rules import Effect
from ..typecheck import checked

Effects = Sequence[Effect] | Callable[..., Sequence[Effect]] | None
T = TypeVar("T")


class _HostTool(Tool[T]):
    family = origin = "host"
    _effects: Effects = None

    @property
    def declares_effects(self) -> bool:
        return self._effects is not None

    def _effects_of(self, arguments: dict[str, Any]) -> Sequence[Effect] | None:
        return self._effects(**arguments) if callable(self._effects) else self._effects


class FunctionTool(_HostTool[Any]):
    """A tool whose arguments are the parameters of a typed function."""

    def __init__(
        self, function: Callable[..., Any], name: str | None, description: str | None, effects: Effects
    ) -> None:
        self.name = name or getattr(function, "__name__", "")
        if not self.name:
            raise InvalidInput("This function has no name of its own. Give one, as in tool(name=...).")
        self.description = description or inspect.getdoc(function) or ""
        self._function, self._effects = function, effects
        parameters = _parameters(function, self.name)
        self._context_names = [each.name for each in parameters if each.annotation is ToolContext]
        fields = [each for each in parameters if each.annotation is not ToolContext]
        self._names = [each.name for each in fields]
        self._with_pydantic = any(
            uses_pydantic(each.annotation) or uses_pydantic(each.default) for each in fields
        )
        self.arguments = (_as_dataclass if self._with_pydantic else _as_struct)(
            f"{self.name}_arguments", fields
        )
        self._type = PythonType(self.arguments, f"An argument of the tool {self.name}")
        self._schema = compact_schema(self._type.schema)

    def schema(self) -> dict[str, Any]:
        return self._schema

    def parse(self, arguments: str) -> Any:
        if not self._with_pydantic:
            return super().parse(arguments)
        try:
            return self._type.convert(self.given_arguments(arguments))
        except ValueError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}.") from None

    def effects(self, args: Any) -> Sequence[Effect] | None:
        return self._effects_of(self._by_name(args))

    async def run(self, args: Any, context: ToolContext) -> str | ToolOutput:
        contexts = dict.fromkeys(self._context_names, context)
        return await _output_of(self._function, **self._by_name(args), **contexts)

    def _by_name(self, args: Any) -> dict[str, Any]:
        return {name: getattr(args, name) for name in self._names}


class SchemaTool(_HostTool[dict[str, Any]]):
    """A tool by name, JSON Schema and handler. The handler gets the arguments and the `ToolContext`."""

    has_given_schema = True

    @checked
    def __init__(
        self,
        name: str,
        description: str,
        schema: dict[str, Any],
        handler: Callable[[dict[str, Any], ToolContext], Any],
        *,
        effects: Effects = None,
    ) -> None:
        if not name:
            raise InvalidInput("A tool needs a name.")
        self.name, self.description = name, description
        self._schema, self._handler, self._effects = Schema(schema, f"The schema of {name}"), handler, effects

    def schema(self) -> dict[str, Any]:
        return {"type": "object", **self._schema.document}

    def parse(self, arguments: str) -> dict[str, Any]:
        given = self.decode(arguments)
        if problems := self._schema.problems(given):
            raise ToolError(f"Invalid arguments for {self.name}: {'; '.join(problems)}")
        return given

    def effects(self, args: dict[str, Any]) -> Sequence[Effect] | None:
        return self._effects_of(args)

    async def run(self, args: dict[str, Any], context: ToolContext) -> str | ToolOutput:
        return await _output_of(self._handler, args, context)


@overload
def tool(function: Callable[..., Any], /) -> Tool[Any]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, effects: Effects = None
) -> Callable[[Callable[..., Any]], Tool[Any]]: ...
@checked
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    effects: Effects = None,
) -> Any:
    """Make a tool of a typed function, sync or async. A parameter of type `ToolContext` is given that.

    `effects` is a list, or a function of the same arguments that gives one. A tool that does not declare
    its effects needs a policy rule of its own; `effects=[]` declares that it has none.
    """

    def make(function: Callable[..., Any]) -> Tool[Any]:
        return FunctionTool(function, name, description, effects)

    return make(function) if function else make


def _parameters(function: Callable[..., Any], name: str) -> list[inspect.Parameter]:
    """Return a function's parameters, with their annotations resolved."""
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(function, include_extras=True) if inspect.isroutine(function) else {}
    except (NameError, ValueError) as error:
        raise InvalidInput(f"Cannot read the parameters of the tool {name}: {error}.") from None
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidInput(f"The tool {name} cannot take `{parameter}`: arguments go by name.")
    written = {each.name: each.annotation for each in parameters if each.annotation is not each.empty}
    return [each.replace(annotation=(written | hints).get(each.name, Any)) for each in parameters]


def _as_struct(name: str, parameters: Sequence[inspect.Parameter]) -> type:
    fields: list[Any] = []
    for each in parameters:
        default = (
            [] if each.default is each.empty else [msgspec.field(default_factory=_constant(each.default))]
        )
        fields.append((each.name, each.annotation, *default))
    return msgspec.defstruct(name, fields, bases=(Arguments,), kw_only=True)


def _as_dataclass(name: str, parameters: Sequence[inspect.Parameter]) -> type:
    """Return the arguments' type for pydantic. Unlike a model, a dataclass may have fields of any name."""
    from pydantic.fields import FieldInfo

    fields: list[Any] = []
    for each in parameters:
        if each.default is each.empty:
            field = dataclasses.field()
        elif isinstance(each.default, FieldInfo):
            field = dataclasses.field(default=each.default)
        else:
            field = dataclasses.field(default_factory=_constant(each.default))
        fields.append((each.name, each.annotation, field))
    config = {"__pydantic_config__": {"extra": "forbid"}}
    return dataclasses.make_dataclass(name, fields, namespace=config, kw_only=True)


def _constant(value: T) -> Callable[[], T]:
    return lambda: value


async def _output_of(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str | ToolOutput:
    """Call a host's function, and turn its value into text. A sync one runs in a thread."""
    if inspect.iscoroutinefunction(function):
        value = await function(*args, **kwargs)
    elif inspect.isawaitable(value := await asyncio.to_thread(function, *args, **kwargs)):
        value = await value
    if isinstance(value, str | ToolOutput):
        return value
    return "Done." if value is None else to_json(value).decode()
