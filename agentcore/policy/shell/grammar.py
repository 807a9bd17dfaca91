"""Parsing a script's outline into a tree, with tree-sitter-bash."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from .analysis import unreadable
from .syntax import (
    Block,
    Case,
    Chain,
    Function,
    If,
    LineStart,
    Loop,
    Node,
    Simple,
    StatusHidden,
    Subshell,
)

if TYPE_CHECKING:
    import tree_sitter

_JOINED = ("list", "pipeline")


class Outline(Struct):
    """A script's keywords and operators, with all else kept beside them by offset."""

    source: str = ""
    tokens: list[str] = []
    end: int = 0
    commands: dict[int, Simple] = {}
    functions: dict[int, str] = {}
    redirections: dict[int, Simple] = {}  # by the end of the compound command that they follow
    status_hidden: set[int] = set()
    line_starts: set[int] = set()  # outside any compound command
    broken: bool = False  # plainly wrong, and so kept from tree-sitter, which is slow to recover

    def add(self, token: str) -> None:
        self.tokens.append(token)
        self.end += len(token) + 1


class _ParseFailed(Exception):
    """tree-sitter found an error, or a structure that no outline has."""


def tree_of(outline: Outline) -> Block:
    """Parse the outline.

    After a syntax error the commands are still listed, since bash runs the lines that come before it.
    """
    if outline.tokens == ["c"] and not (outline.broken or outline.status_hidden or outline.line_starts):
        return Block([outline.commands[0]])  # the most usual line needs no grammar
    try:
        return _Builder(outline).script()
    except _ParseFailed:
        error = Simple(effects=[unreadable(outline.source, "it has a syntax error, or rare syntax")])
        return Block([error, *outline.commands.values(), *outline.redirections.values()])


def _parse(outline: str) -> tree_sitter.Node:
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return parser.parse(outline.encode()).root_node


class _Builder:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        # Each is taken out as it finds its place, so that none can be lost.
        self._commands = dict(outline.commands)
        self._redirections = dict(outline.redirections)

    def script(self) -> Block:
        if self._outline.broken:
            raise _ParseFailed
        root = _parse(" ".join(self._outline.tokens))
        if root.has_error:
            raise _ParseFailed
        script = self._block(root.children)
        if self._commands or self._redirections:
            raise _ParseFailed
        return script

    def _block(self, nodes: list[tree_sitter.Node]) -> Block:
        statements: list[Node | LineStart] = []
        for node in nodes:
            if node.is_named:
                if node.start_byte in self._outline.line_starts:
                    statements.append(LineStart())
                statements.append(self._statement(node))
            elif node.type == "&":
                statements.append(Subshell(Block([statements.pop()])))
        return Block(statements)

    def _statement(self, node: tree_sitter.Node) -> Node:
        if node.type in _JOINED:
            return self._chain(_flattened(node))
        if node.type in ("command", "word"):
            if node.end_byte != node.start_byte + 1 or node.start_byte not in self._commands:
                raise _ParseFailed
            statement: Node = self._commands.pop(node.start_byte)
        elif node.type == "function_definition" and node.start_byte in self._outline.functions:
            statement = Function(self._outline.functions[node.start_byte], self._statement(node.children[-1]))
        elif node.end_byte in self._redirections:
            statement = self._compound(node, self._redirections.pop(node.end_byte))
        else:
            raise _ParseFailed
        return StatusHidden(statement) if node.start_byte in self._outline.status_hidden else statement

    def _chain(self, nodes: list[tree_sitter.Node]) -> Node:
        """Group commands and operators into pipelines, joined by `&&` and `||`.

        tree-sitter's own grouping cannot be used: it puts the `&& d` of `a | b | c && d` into the pipeline.
        """
        pipelines: list[list[Node]] = [[]]
        links = []
        for node in nodes:
            if node.is_named:
                pipelines[-1].append(self._statement(node))
            elif node.type in ("&&", "||"):
                links.append(node.type)
                pipelines.append([])
        first, *rest = (
            stages[0] if len(stages) == 1 else Block([Subshell(stage) for stage in stages])
            for stages in pipelines
        )
        return Chain(first, list(zip(links, rest, strict=True))) if rest else first

    def _compound(self, node: tree_sitter.Node, redirections: Simple) -> Block:
        children = node.children
        body: list[Node | LineStart]
        match node.type:
            case "compound_statement":
                body = self._block(children).statements
            case "subshell":
                body = [Subshell(self._block(children))]
            case "while_statement":
                condition = StatusHidden(self._block(children[:-1]))
                body = [Loop(Block([condition, *self._block(children[-1].children).statements]))]
            case "if_statement":
                body = [self._if(children)]
            case "case_statement":
                subject, *items = node.named_children
                body = [Case(self._statement(subject), [self._block(item.children[1:]) for item in items])]
            case _:
                raise _ParseFailed
        return Block([redirections, *body])

    def _if(self, children: list[tree_sitter.Node]) -> If:
        clauses = [[child for child in children if child.type not in ("elif_clause", "else_clause")]]
        clauses += [child.children for child in children if child.type == "elif_clause"]
        branches = []
        for clause in clauses:
            then = [node.type for node in clause].index("then")
            branches.append((self._block(clause[:then]), self._block(clause[then:])))
        otherwise = [node for child in children if child.type == "else_clause" for node in child.children]
        return If(branches, self._block(otherwise))


def _flattened(node: tree_sitter.Node) -> list[tree_sitter.Node]:
    """List the operands and operators of chains and pipelines, which tree-sitter nests one by one."""
    found = []
    pending = [node]
    while pending:
        current = pending.pop()
        if current.type in _JOINED:
            pending += reversed(current.children)
        else:
            found.append(current)
    return found
