"""The extensions that the options turn on."""

from collections.abc import Iterator

from agentcore import Extension, extensions

from .config import Setup
from .options import seconds


def build_extensions(setup: Setup) -> Iterator[Extension]:
    """Outermost first."""
    options, families = setup.options, setup.options.with_
    if options.compress_output:  # outside the hooks, so that they see the whole output
        yield extensions.CompressOutput()
    for folder, hooks in setup.hooks:  # outside the check, so that work after a `stop` hook is checked too
        yield extensions.Hooks(hooks, folder=folder)
    if options.check is not None:
        retries = 2 if options.check_retries is None else options.check_retries
        yield extensions.Check(options.check, retries=retries, timeout=seconds(options.check_timeout or ""))
    if options.schema:
        yield extensions.AnswerSchema(options.schema, repository=setup.workspace)
    trusted = options.workspace_context is not False
    yield extensions.ContextFiles(workspace=trusted)
    yield extensions.Skills(active=options.skill, workspace=trusted)
    if "todo" in families:
        yield extensions.Todos()
    if "web" in families:
        yield extensions.Web()
