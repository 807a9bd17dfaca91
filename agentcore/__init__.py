"""A coding agent to embed: every tool call judged by a policy, and every command in a sandbox.

`__all__` is the whole promise to embedders. Names load on first use, so that a program that only
checks a policy never pays for an HTTP client.
"""

from typing import TYPE_CHECKING

from .lazy import exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from . import events, extensions, messages
    from .agent import Agent
    from .approval import ApprovalRequest
    from .budget import Limits
    from .context import ToolContext
    from .errors import AgentError, InvalidInput, ProviderError, ToolError
    from .extension import Extension
    from .functions import SchemaTool, tool
    from .policy.policy import Policy
    from .policy.rules import Decision, Effect, Rule
    from .preview import Preview
    from .pricing import Price
    from .profile import Profile
    from .prompt.system import Section
    from .prompt.template import Template
    from .provider import ModelRequest, Provider, Reply, WireRequest
    from .result import Result
    from .run import Run
    from .scheme import Scheme
    from .tooling import Tool, ToolOutput
    from .transcript.retention import Retention
    from .turn import Turn

__all__ = [
    "Agent",
    "AgentError",
    "ApprovalRequest",
    "Decision",
    "Effect",
    "Extension",
    "InvalidInput",
    "Limits",
    "ModelRequest",
    "Policy",
    "Preview",
    "Price",
    "Profile",
    "Provider",
    "ProviderError",
    "Reply",
    "Result",
    "Retention",
    "Rule",
    "Run",
    "SchemaTool",
    "Scheme",
    "Section",
    "Template",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "Turn",
    "WireRequest",
    "events",
    "extensions",
    "messages",
    "tool",
]

_HOMES = {
    "agent": ("Agent",),
    "approval": ("ApprovalRequest",),
    "budget": ("Limits",),
    "context": ("ToolContext",),
    "errors": ("AgentError", "InvalidInput", "ProviderError", "ToolError"),
    "events": (),
    "extension": ("Extension",),
    "extensions": (),
    "functions": ("SchemaTool", "tool"),
    "messages": (),
    "policy.policy": ("Policy",),
    "policy.rules": ("Decision", "Effect", "Rule"),
    "preview": ("Preview",),
    "pricing": ("Price",),
    "profile": ("Profile",),
    "prompt.system": ("Section",),
    "prompt.template": ("Template",),
    "provider": ("ModelRequest", "Provider", "Reply", "WireRequest"),
    "result": ("Result",),
    "run": ("Run",),
    "scheme": ("Scheme",),
    "tooling": ("Tool", "ToolOutput"),
    "transcript.retention": ("Retention",),
    "turn": ("Turn",),
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
