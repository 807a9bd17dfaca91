"""What a command line would do, and what the exec rules say to it. Nothing here does I/O.

scanner, simple   words, simple commands and here-documents, read as bash reads them
outline, grammar  how those commands are joined, parsed by tree-sitter
walk              every command that would run, through `wrappers`, `launchers` and `builtins`
patterns, judge   the rules, matched against what was found
"""

from agentcore.policy.shell.analysis import Access, Analysis, Assignment, Command, Unknown, Word
from agentcore.policy.shell.judge import CommandJudgement, CommandRules
from agentcore.policy.shell.limits import MAX_COMMAND_BYTES, MAX_COMMANDS, MAX_NESTING, MAX_WRAPPERS
from agentcore.policy.shell.patterns import parse_pattern
from agentcore.policy.shell.walk import analyse

__all__ = [
    "MAX_COMMANDS",
    "MAX_COMMAND_BYTES",
    "MAX_NESTING",
    "MAX_WRAPPERS",
    "Access",
    "Analysis",
    "Assignment",
    "Command",
    "CommandJudgement",
    "CommandRules",
    "Unknown",
    "Word",
    "analyse",
    "parse_pattern",
]
