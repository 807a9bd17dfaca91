"""The entry point. However a command ends, it ends with a documented exit code and no traceback."""

import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from agentcore import __version__
from agentcore.errors import AgentError, Cancelled, InvalidInput, as_agent_error

from . import console
from .commands import batch, doctor, init, policy, policy_lint, preview, replay, run, session, transcript
from .presentation import with_bare_no_tools

app = typer.Typer(
    name="agent",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=run.EXAMPLES,
)
app.command(epilog=run.EXAMPLES)(run.run)
app.command(epilog=preview.EXAMPLES)(preview.preview)
app.command(epilog=batch.EXAMPLES)(batch.batch)
app.command(epilog=replay.EXAMPLES)(replay.replay)
app.command()(preview.tools)
app.command()(doctor.doctor)
policy.group.command()(policy_lint.lint)
app.command()(init.init)
app.add_typer(policy.group)
app.add_typer(transcript.group)
app.add_typer(session.group)


def _print_version(wanted: bool) -> None:
    if wanted:
        console.out(f"agent {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """The coding agent you can leave alone in CI."""


def main() -> None:
    arguments = with_bare_no_tools(sys.argv[1:])
    state: dict[str, Any] = {}
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        sys.exit(app(arguments, standalone_mode=False, obj=state))
    except typer.TyperException as error:  # the command line did not parse
        problem = error.format_message().strip()
        failure: AgentError = InvalidInput(f"{problem} See `agent {_command(arguments)}--help`.")
        if not problem:  # Typer has shown the help in its place
            sys.exit(failure.exit_code)
    except _Interrupted as interruption:
        failure = Cancelled(signal=interruption.args[0])
    except Exception as error:
        if os.environ.get("AGENT_DEBUG") == "1" and not isinstance(error, AgentError):
            raise
        failure = as_agent_error(error)
    _report(failure, arguments, state.get("output") or _output_form(arguments))
    sys.exit(failure.exit_code)


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, _: object) -> None:
    """Until a turn takes the signals over."""
    raise _Interrupted(number)


def _report(failure: AgentError, arguments: Sequence[str], form: str | None) -> None:
    from agentcore import Result
    from agentcore.redaction import Redactor, secrets_in
    from agentcore.text import valid_unicode

    from .results import print_result

    failure.message = Redactor(secrets_in(os.environ))(valid_unicode(failure.message))
    console.err(f"error: {failure.message}")
    if failure.code != "output":
        print_result(Result.from_error(failure), form)


def _command(arguments: Sequence[str]) -> str:
    names = {
        command.name or command.callback.__name__ for command in app.registered_commands if command.callback
    }
    names |= {group.name for group in app.registered_groups if group.name}
    return f"{arguments[0]} " if arguments and arguments[0] in names else ""


def _output_form(arguments: Sequence[str]) -> str | None:
    """A pipeline that asked for JSON gets it even when the options themselves are at fault."""
    asked = re.findall(r"\0(?:-o\0?|--output[\0=])(\w+)(?=\0)", "\0".join(["", *arguments, ""]))
    return (asked[-1] if asked else os.environ.get("AGENT_OUTPUT", "")).lower()
