"""Everything that the loop does not know about. An extension that is not used is not even imported."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .answer import AnswerSchema
    from .check import Check
    from .compression import CompressOutput
    from .hooks import Hooks
    from .logs import Logging
    from .rate_limit import RateLimit
    from .replay import Replay
    from .telemetry import Telemetry
    from .toolset import Toolset
    from .usage import CostTracker, TokenBudget
    from .web import Web

__all__ = [
    "AnswerSchema",
    "Check",
    "CompressOutput",
    "CostTracker",
    "Hooks",
    "Logging",
    "RateLimit",
    "Replay",
    "Telemetry",
    "TokenBudget",
    "Toolset",
    "Web",
]

_HOMES = {
    "answer": ("AnswerSchema",),
    "check": ("Check",),
    "compression": ("CompressOutput",),
    "hooks": ("Hooks",),
    "logs": ("Logging",),
    "rate_limit": ("RateLimit",),
    "replay": ("Replay",),
    "telemetry": ("Telemetry",),
    "toolset": ("Toolset",),
    "usage": ("CostTracker", "TokenBudget"),
    "web": ("Web",),
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
