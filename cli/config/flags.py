"""Makes Typer flags of the options."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import typer

from .fields import Field
from .options import FIELDS, FIELDS_BY_KEY
from .shipped import complete_policy, complete_template

Command = TypeVar("Command", bound=Callable[..., None])

# What most runs need. The help shows these first, in this order, and the others under their own headings.
_USUAL = (
    *("model", "policy", "template", "var", "var_file", "workspace"),
    *("check", "output", "out", "max_cost", "timeout"),
)


def with_options(*, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command that takes `**flags` a flag for each option. Values arrive as they were typed."""

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = [*(FIELDS_BY_KEY[key] for key in _USUAL), *(f for f in FIELDS if f.key not in _USUAL)]
        shared = [_parameter(field) for field in fields if field.has_flag and field.key not in without]
        config = typer.Option(
            None, "--config", "-c", metavar="FILE", help="YAML with these same options, and more."
        )
        parameters = [*own, *shared, _keyword("config", str | None, config)]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _parameter(field: Field) -> inspect.Parameter:
    choices, metavar, description = field.choices, field.metavar, field.description
    if choices and not metavar:
        metavar = field.key.split("_")[-1].upper()
        description += f" One of: {', '.join(choices)}."
    names = [f"{field.flag}/--no-{field.flag[2:]}" if field.is_switch else field.flag]
    if field.short:
        names.append(field.short)
    option = typer.Option(
        None,
        *names,
        metavar=metavar or None,
        help=description,
        rich_help_panel=None if field.key in _USUAL else field.panel,
        show_default=False,
        autocompletion=_completion(field),
    )
    typed = bool if field.is_switch else list[str] if field.is_repeatable else str
    return _keyword(field.attribute, typed | None, option)


def _completion(field: Field) -> Callable[[], Sequence[str | tuple[str, str]]] | None:
    """Return what offers an option's values. Where none of them fits, the shell offers files."""
    if field.policy:
        return complete_policy
    if field.key == "template":
        return complete_template
    return (lambda: field.choices) if field.choices else None


def _keyword(name: str, annotation: object, option: object) -> inspect.Parameter:
    # Typer takes several times as long to read an option from `Annotated`.
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)
