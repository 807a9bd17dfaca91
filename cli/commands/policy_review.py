"""`agent policy lint`, `diff`, `suggest` and `import`."""

import typer

group = typer.Typer()
