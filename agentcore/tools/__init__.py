"""The built-in tools."""

from typing import Any

from ..tooling import Tool
from .ask import AskTool
from .bash import BashTool
from .edit import EditTool
from .find import FindTool
from .give_up import GiveUpTool
from .grep import GrepTool
from .ls import LsTool
from .read import ReadTool
from .write import WriteTool


def readonly_tools() -> list[Tool[Any]]:
    return [ReadTool(), LsTool(), FindTool(), GrepTool(), GiveUpTool(), AskTool()]


def coding_tools() -> list[Tool[Any]]:
    """All core tools. The policy decides which of them are offered."""
    return [*readonly_tools(), WriteTool(), EditTool(), BashTool()]
