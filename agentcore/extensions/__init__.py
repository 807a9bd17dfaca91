"""Everything that the loop does not know about. An extension that is not used is not even imported."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .anchored import AnchoredEdits
    from .answer import AnswerSchema
    from .check import Check
    from .compression import CompressOutput
    from .context_files import ContextFiles
    from .hooks import Hooks
    from .images import Images
    from .logs import Logging
    from .memory import Memory
    from .rate_limit import RateLimit
    from .replay import Replay
    from .skills import Skill, Skills
    from .telemetry import Telemetry
    from .todos import Todos, TodoStore
    from .toolset import Toolset
    from .usage import CostTracker, TokenBudget
    from .web import Web

__all__ = [
    "AnchoredEdits",
    "AnswerSchema",
    "Check",
    "CompressOutput",
    "ContextFiles",
    "CostTracker",
    "Hooks",
    "Images",
    "Logging",
    "Memory",
    "RateLimit",
    "Replay",
    "Skill",
    "Skills",
    "Telemetry",
    "TodoStore",
    "Todos",
    "TokenBudget",
    "Toolset",
    "Web",
]

_HOMES = {
    "anchored": ("AnchoredEdits",),
    "answer": ("AnswerSchema",),
    "check": ("Check",),
    "compression": ("CompressOutput",),
    "context_files": ("ContextFiles",),
    "hooks": ("Hooks",),
    "images": ("Images",),
    "logs": ("Logging",),
    "memory": ("Memory",),
    "rate_limit": ("RateLimit",),
    "replay": ("Replay",),
    "skills": ("Skill", "Skills"),
    "telemetry": ("Telemetry",),
    "todos": ("TodoStore", "Todos"),
    "toolset": ("Toolset",),
    "usage": ("CostTracker", "TokenBudget"),
    "web": ("Web",),
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
