"""Writes the generated files: JSON Schemas, the reference of the command line and the price index."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import typer
from typer.core import TyperArgument, TyperGroup, TyperOption

from agent_cli.app import build_app
from agent_cli.config.options import FIELDS, Options
from agentcore.contracts.result import Result
from agentcore.events import Record
from agentcore.extensions.hooks.config import HookInput, HookOutput
from agentcore.providers.price_index import INDEX_FILE
from agentcore.providers.script import ScriptFile
from scripts.price_index import price_index

ROOT = Path(__file__).parents[1]


def schema(title: str, kind: Any) -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        **msgspec.json.schema(kind),
    }


def transcript_schema() -> dict[str, Any]:
    chain = {
        "seq": {"type": "integer", "minimum": 0},
        "time": {"type": "string", "format": "date-time"},
        "prev": {
            "type": ["string", "null"],
            "description": "SHA-256 of the line before, without its newline.",
        },
    }
    line = schema("One line of a transcript or session", Record)
    return line | {"type": "object", "properties": chain, "required": ["type", *chain]}


def table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    cells = ((f"`{name}`".replace("|", r"\|"), meaning.replace("|", r"\|")) for name, meaning in rows)
    return f"| {heading} | Meaning |\n|---|---|\n" + "\n".join(f"| {name} | {text} |" for name, text in cells)


def run_options() -> Iterator[str]:
    panels: dict[str, list[tuple[str, str]]] = {}
    for field in FIELDS:
        name, meaning = field.key, field.description
        if field.has_flag:
            takes = field.metavar or "|".join(field.choices)
            name = " ".join(filter(None, (field.short and f"{field.short},", field.flag, takes)))
            if field.is_repeatable:
                meaning += " Repeatable."
        if field.front_matter:
            meaning += " †"
        panels.setdefault(field.panel or "Config only", []).append((name, meaning))
    for panel, rows in panels.items():
        yield f"### {panel}"
        yield table("Option", rows)


def result_fields() -> str:
    fields = msgspec.json.schema(Result)["$defs"]["Result"]["properties"]
    return table("Field", ((name, field["description"]) for name, field in fields.items()))


def leaf_commands(path: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(command, TyperGroup):
        yield path, command
        return
    for name, child in command.commands.items():
        yield from leaf_commands(f"{path} {name}", child)


def option_row(option: TyperOption, context: typer.Context) -> tuple[str, str]:
    names, _ = option.get_help_record(context) or ("", "")
    notes = [option.help or ""]
    if option.required:
        notes.append("Required.")
    if option.multiple and "repeatable" not in notes[0].lower():
        notes.append("Repeatable.")
    if option.default and not option.is_flag and "Default" not in notes[0]:
        notes.append(f"Default: `{option.default}`.")
    return names.replace("<", "").replace(">", ""), " ".join(filter(None, notes))


def listed(flags: Iterable[str]) -> str:
    return ", ".join(f"`{flag}`" for flag in flags)


def other_commands() -> Iterator[str]:
    """Describe each command but `run`. An option that an earlier command has too is only named."""
    described: set[tuple[str, str]] = set()
    run_flags: list[str] = []
    for path, command in leaf_commands("agent", typer.main.get_command(build_app())):
        context = typer.Context(command)
        options = [each for each in command.params if isinstance(each, TyperOption) and not each.hidden]
        rows = {option.opts[0]: option_row(option, context) for option in options}
        own = [row for row in rows.values() if row not in described]
        shared = [flag for flag, row in rows.items() if row in described]
        described.update(own)
        if path == "agent run":
            run_flags = list(rows)
            continue
        arguments = [each.metavar or each.name for each in command.params if isinstance(each, TyperArgument)]
        exit_codes = [line for line in (command.epilog or "").split("\n\n") if line.startswith("Exit codes:")]
        sentences = [" ".join(command.help.split()), *exit_codes]
        if len(shared) > len(run_flags) / 2:
            lacking = listed(flag for flag in run_flags if flag not in rows)
            sentences.append(f"It takes the options of `run`{f', except {lacking}' if lacking else ''}.")
        elif shared:
            sentences.append(f"It takes {listed(shared)}.")
        yield f"### `{' '.join([path, *arguments])}`"
        yield " ".join(sentences)
        if own:
            yield table("Option", own)


def command_line_page() -> str:
    blocks = [
        "# Commands, options and the result",
        "<!-- Made by scripts/generate.py. -->",
        "This page lists every command with its options, and the fields of a run's result.\n"
        "[Running](running.md) has the exit codes, and says how to set an option in a variable or a config.",
        '```sh\nagent run "Fix the failing test" -p coding --max-steps 40 -o json\n```',
        "## `agent run [PROMPT]`",
        "`-c, --config FILE` reads these options from YAML. A template may set those marked †.",
        *run_options(),
        "## The result",
        "`agent run -o json` prints one object with these fields ([schema](../../schemas/result.json)).",
        result_fields(),
        "## The other commands",
        "An option that is only named is described further up.",
        *other_commands(),
    ]
    return "\n\n".join(blocks) + "\n"


def generated() -> dict[Path, str]:
    schemas = {
        "transcript": transcript_schema(),
        "result": schema("What `agent run -o json` prints", Result),
        "config": schema("An agent config file", Options),
        "script": schema("The replies of the `script:` provider", ScriptFile),
        "hook-input": schema("What a command hook reads on stdin", HookInput),
        "hook-output": schema("What a command hook may print", HookOutput),
    }
    files = {
        ROOT / f"schemas/{name}.json": json.dumps(each, indent=1) + "\n" for name, each in schemas.items()
    }
    return files | {ROOT / "docs/reference/cli.md": command_line_page(), Path(INDEX_FILE): price_index()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
