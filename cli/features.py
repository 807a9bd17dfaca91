"""The extensions that the options turn on."""

from collections.abc import Iterator

from agentcore import Extension, extensions

from .config import Setup


def build_extensions(setup: Setup) -> Iterator[Extension]:
    """Outermost first."""
    families = setup.options.with_
    if "web" in families:
        yield extensions.Web()
