"""`agent transcript`."""

import typer

group = typer.Typer(name="transcript", no_args_is_help=True, help="Read, verify and report on transcripts.")
