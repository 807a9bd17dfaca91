"""Everything that the loop does not know about. An extension that is not used is not even imported."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .answer import AnswerSchema
    from .check import Check
    from .replay import Replay
    from .toolset import Toolset
    from .web import Web

__all__ = ["AnswerSchema", "Check", "Replay", "Toolset", "Web"]

_HOMES = {
    "answer": ("AnswerSchema",),
    "check": ("Check",),
    "replay": ("Replay",),
    "toolset": ("Toolset",),
    "web": ("Web",),
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
