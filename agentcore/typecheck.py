"""Checking what a host passes to the library against the annotations of what it called.

A wrong argument must fail at the call, not in the middle of a run, and a guard must never be misread: one
string is not a list of paths. Annotations are read at the first call, so decorating costs nothing at import.
"""

import inspect
from collections import abc
from functools import cache, wraps
from types import FunctionType, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from msgspec import Meta, Struct

from .errors import InvalidInput
from .util.text import did_you_mean

T = TypeVar("T")

_COLLECTIONS = (abc.Iterable, abc.Collection, abc.Sequence, list, tuple, set, frozenset)
_SCALARS = frozenset({str, int, float, bool, NoneType})


def checked(target: T) -> T:
    """Make a function raise `InvalidInput` for an argument that does not fit its annotation.

    On a class, this applies to the constructor and to each public method.
    """
    if isinstance(target, FunctionType):
        return cast(T, _checked_function(target))
    for name, member in list(vars(target).items()):
        if name == "__init__" or not name.startswith("_"):
            if isinstance(member, FunctionType):
                setattr(target, name, _checked_function(member))
            elif isinstance(member, classmethod):
                setattr(target, name, classmethod(_checked_function(member.__func__)))
    return target


def check_fields(struct: Struct) -> None:
    """Raise `InvalidInput` for a field that does not fit its annotation. Call it from `__post_init__`."""
    kind: Any = type(struct)
    for name, hint in _hints(kind).items():
        if type(value := getattr(struct, name)) is not hint:
            check(value, hint, f"{kind.__name__}: {name}")


def check(value: object, hint: Any, name: str) -> None:
    """Raise `InvalidInput` unless the value fits the type. `name` says in the message which value it is."""
    if type(value) in _SCALARS and type(value) in (hint.__args__ if type(hint) is UnionType else (hint,)):
        return  # most values, and they have no parts to check
    origin, arguments = _parts(hint)
    if origin is Annotated:
        check(value, arguments[0], name)
        _check_range(value, arguments[1:], name)
    elif origin in (Union, UnionType):
        # The alternative of the right kind gives the exact message, such as which item of a list is wrong.
        check(value, _alternative(value, hint, name), name)
    elif not _is_of_kind(value, hint):
        raise _mismatch(value, hint, name)
    elif origin is abc.Callable:
        if inspect.iscoroutinefunction(value) and arguments and not _may_be_awaitable(arguments[-1]):
            raise InvalidInput(f"{name} must be a plain function: an async one would never be awaited.")
    elif isinstance(value, abc.Mapping) and len(arguments) == 2:
        for key, item in value.items():
            check(key, arguments[0], f"{name}: the key {key!r}")
            check(item, arguments[1], f"{name}[{key!r}]")
    elif origin in _COLLECTIONS and arguments:
        if isinstance(value, abc.Iterator):
            raise InvalidInput(f"{name} must be a list or a tuple: an iterator can be read only once.")
        for index, item in enumerate(cast(abc.Iterable[object], value)):
            if type(item) is not str or arguments[0] is not str:
                check(item, arguments[0], f"{name}[{index}]")
    elif type(value) is hint and isinstance(value, Struct) and not hasattr(value, "__post_init__"):
        check_fields(value)


def _checked_function(function: Any) -> Any:
    label = function.__qualname__.removesuffix(".__init__")

    def checked_value(name: str, value: object, hint: Any) -> object:
        if hint is Any:
            return value
        if isinstance(value, abc.Iterator):
            value = tuple(value)  # checking it would use it up
        check(value, hint, f"{label}: {name}")
        return value

    @wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        takes = _parameters(function)
        named = zip(takes.positional, args, strict=False)
        given = [checked_value(name, value, hint) for (name, hint), value in named]
        if rest := args[len(given) :]:
            checked_value(takes.rest_name, rest, takes.rest_hint)
        for name, value in kwargs.items():
            if name in takes.keywords:
                kwargs[name] = checked_value(name, value, takes.keywords[name])
            else:
                checked_value(takes.others_name, {name: value}, takes.others_hint)
        return function(*given, *rest, **kwargs)

    @wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    return awaited if inspect.iscoroutinefunction(function) else plain


@cache
def _hints(annotated: Any) -> dict[str, Any]:
    return get_type_hints(annotated, include_extras=True)


class _Parameters:
    """The names and types of a function's parameters. Python itself refuses an argument that fits none."""

    def __init__(self, function: Any) -> None:
        self.positional: list[tuple[str, Any]] = []
        self.keywords: dict[str, Any] = {}
        self.rest_name = self.others_name = ""  # of `*args` and of `**kwargs`
        self.rest_hint: Any = Any
        self.others_hint: Any = Any
        for name, parameter in inspect.signature(function).parameters.items():
            hint, kind = _hints(function).get(name, Any), parameter.kind
            if kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                self.positional.append((name, hint))
            if kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                self.keywords[name] = hint
            if kind is parameter.VAR_POSITIONAL:
                self.rest_name, self.rest_hint = name, abc.Sequence[hint]  # type: ignore[valid-type]
            if kind is parameter.VAR_KEYWORD:
                self.others_name, self.others_hint = name, abc.Mapping[str, hint]  # type: ignore[valid-type]


_parameters = cache(_Parameters)


def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return (hint, ()) if type(hint) is type else (get_origin(hint) or hint, get_args(hint))


def _alternative(value: object, union: Any, name: str) -> Any:
    for option in get_args(union):
        if _is_of_kind(value, option):
            return option
    raise _mismatch(value, union, name)


def _is_of_kind(value: object, hint: Any) -> bool:
    """Return whether the value itself fits, whatever it contains."""
    origin, arguments = _parts(hint)
    if origin is Annotated:
        return _is_of_kind(value, arguments[0])
    if origin is Literal:
        return value in arguments
    if origin in (int, float):
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and (origin is float or isinstance(value, int) or cast(float, value).is_integer())
    if origin in _COLLECTIONS:
        return isinstance(value, abc.Iterable) and not isinstance(value, str | bytes | abc.Mapping)
    if origin is dict:
        return isinstance(value, abc.Mapping)
    if origin is type:
        return isinstance(value, type) or get_origin(value) is not None
    if origin is Any or not isinstance(origin, type):  # a type variable, say
        return True
    if getattr(origin, "_is_protocol", False) and not getattr(origin, "_is_runtime_protocol", False):
        return not isinstance(value, type) and _implements_some_of(value, origin)
    return isinstance(value, origin)


def _implements_some_of(value: object, protocol: type) -> bool:
    """Return whether a value has any member of a protocol. A host may leave out those it never needs."""
    members = [*inspect.get_annotations(protocol), *vars(protocol)]
    needed = [name for name in members if name == "__call__" or not name.startswith("_")]
    return any(hasattr(value, name) for name in needed)


def _may_be_awaitable(hint: Any) -> bool:
    origin, arguments = _parts(hint)
    return origin in (Any, abc.Awaitable) or any(map(_may_be_awaitable, arguments))


def _check_range(value: Any, metadata: tuple[Any, ...], name: str) -> None:
    for meta in metadata:
        if isinstance(meta, Meta) and meta.ge is not None and not value >= meta.ge:
            raise InvalidInput(f"{name} must be at least {meta.ge}, not {value}.")
        if isinstance(meta, Meta) and meta.gt is not None and not value > meta.gt:
            raise InvalidInput(f"{name} must be above {meta.gt}, not {value}.")
        if isinstance(meta, Meta) and meta.le is not None and not value <= meta.le:
            raise InvalidInput(f"{name} must be at most {meta.le}, not {value}.")


def _mismatch(value: object, hint: Any, name: str) -> InvalidInput:
    """Return the error for a wrong value. It names the value's type only, since the value may be a key."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    kinds = [_parts(option)[0] for option in options]
    choices = [choice for option in options if get_origin(option) is Literal for choice in get_args(option)]
    if choices and isinstance(value, str):
        return InvalidInput(f"{name}: '{value}' is not known. {did_you_mean(value, choices)}")
    given, advice = type(value).__name__, ""
    if isinstance(value, type):
        given, advice = f"the class {value.__name__}", f" Pass an instance: {value.__name__}(...)."
    elif any(kind in _COLLECTIONS for kind in kinds) and not isinstance(value, abc.Mapping | None):
        advice = " Put a single item in a list."
    elif callable(value) and any(getattr(kind, "__name__", "") == "Tool" for kind in kinds):
        advice = " Decorate the function with @tool."
    return InvalidInput(f"{name} must be {' or '.join(map(_described, options))}, not {given}.{advice}")


def _described(hint: Any) -> str:
    origin, arguments = _parts(hint)
    if origin is Annotated:
        return _described(arguments[0])
    if origin is Literal:
        return f"one of {', '.join(map(repr, arguments))}"
    if origin in _COLLECTIONS:
        return "a list"
    return {NoneType: "None", abc.Callable: "a function", abc.Mapping: "a dict"}.get(origin, origin.__name__)
