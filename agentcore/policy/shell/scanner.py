"""Reading words as bash reads them: quotes, escapes and every kind of expansion.

What an expansion would do is added to `effects`. Where bash's own reading is erratic, the scanner adds
an unknown part and goes on with its best guess, so that deny rules still see what follows.
"""

import re
from collections.abc import Callable

from ...util.lazy_regex import lazy_regex
from .analysis import Assignment, arithmetic_risk, run_time_only, unreadable
from .limits import Quota
from .spelling import DOLLAR, MANY, ONE, QUOTED, Spelling, ansi_c, joined, marked
from .syntax import Block, QuotedCode, SideEffect, Subshell

NAME = lazy_regex(r"[A-Za-z_][A-Za-z0-9_]*+")
CONTINUATIONS = r"(?:\\\n)*+"  # bash removes these before it looks for operators
DOUBLE_PARENTHESIS = lazy_regex(rf"\({CONTINUATIONS}\(")
PROCESS_SUBSTITUTION = lazy_regex(rf"[<>]{CONTINUATIONS}\(")

_CONTINUATIONS = lazy_regex(CONTINUATIONS)
_UNQUOTED = lazy_regex(r"""[^ \t\n|&;()<>\\'"`$]+""")
_DOUBLE_QUOTED = lazy_regex(r'[^\\"`$]+')
_INSIDE_BRACKETS = lazy_regex(r"""[^\\'"`$<>()\[\]}]+""")
_SINGLE_QUOTES = lazy_regex(r"'([^']*+)'")
_ANSI_QUOTES = lazy_regex(r"'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = lazy_regex(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_BARE_PARAMETER = lazy_regex(rf"{NAME.pattern}|[-0-9@*#?$!]")
_BRACED_PARAMETER = lazy_regex(rf"(?P<sign>[#!]?)(?P<name>{NAME.pattern}|[0-9]+|[-@*#?!]|\$(?=\}}))")
_PARAMETER_OPERATOR = lazy_regex(r":?[-=?+]|[:#%/^,]|[@*][A-Za-z]?(?=\})|(?=\})")
_CONSTANT = lazy_regex(r"(?:[-+*/%<>=!&|^~?:,() \t\n]|[0-9][0-9A-Za-z#]*+|\$[?#$]|\$\{#\w++\})*+")
_ACTIVE_IN_BRACKETS = lazy_regex(r"""[$`"'\\}]""")
_QUOTED_CODE = lazy_regex(r"\w\[[^\[\]]*?(?:\$\(|`)|=\([^=]*?(?:[$<>]\(|`)")
_EXCERPT = 60


def is_constant(arithmetic: str) -> bool:
    """Whether an arithmetic expression uses no variable whose value bash would evaluate."""
    return _CONSTANT.fullmatch(arithmetic) is not None


class Scanner:
    """Reads words from a script, and keeps the position in it.

    `parse` is called for a substitution. It reads commands from the position on, if told to up to a `)`.
    """

    def __init__(
        self, text: str, quota: Quota, parse: Callable[["Scanner", bool], Block], *, bash: bool
    ) -> None:
        quota.read(len(text))
        self.text = text
        self.at = 0
        self.quota = quota
        self.effects: list[SideEffect] = []
        self._parse = parse
        self._bash = bash

    def over(self, text: str) -> "Scanner":
        """Return a scanner for other text, in the same shell and under the same quota."""
        return Scanner(text, self.quota, self._parse, bash=self._bash)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past the pattern if it matches here."""
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def mark_unreadable(self, problem: str) -> None:
        """Record that the text around this position cannot be read with certainty."""
        excerpt = self.text[max(0, self.at - _EXCERPT) : self.at + _EXCERPT]
        self.effects.append(unreadable(excerpt, problem))

    def bash_only(self, syntax: str) -> None:
        """Record syntax that is unreadable unless the shell is bash."""
        if not self._bash:
            self.mark_unreadable(f"shells other than bash differ on {syntax}")

    def word(self) -> Spelling | None:
        """Read the word that starts here, if there is one."""
        pieces = []
        while piece := self._piece():
            pieces.append(piece)
        word = joined(pieces)
        if "(" in word.value or "`" in word.value:
            data = joined([piece for piece in pieces if not piece.expands]).text
            if _QUOTED_CODE.search(data):
                self.effects.append(QuotedCode(data))
        return word if word.value else None

    def expanding_text(self) -> Spelling:
        """Read all the rest as the body of a here-document whose delimiter is not quoted."""
        return joined(self._quoted(closer=""))

    def arithmetic(self) -> bool:
        """Read `((...))` if it stands here. `((a) | b)` does not: that is a subshell in a subshell."""
        start, known = self.at, len(self.effects)
        if not self.take(DOUBLE_PARENTHESIS):
            return False
        expression = self._bracketed("(", ")", quoted=True)
        self.take(_CONTINUATIONS)
        if self.peek() != ")":
            self.quota.read(4 * (self.at - start))
            self.at = start
            del self.effects[known:]
            return False
        self.at += 1
        if expression.count("(") != expression.count(")"):
            self.mark_unreadable("arithmetic with unpaired parentheses")
        self._evaluate(expression, start)
        return True

    def _piece(self) -> Spelling | None:
        if plain := self.take(_UNQUOTED):
            return Spelling(plain[0], plain[0])
        start = self.at
        match self.peek():
            case "\\":
                self.at = min(start + 2, len(self.text))
                escaped = self.text[self.at - 1]
                return Spelling("", "") if escaped == "\n" else marked(escaped, QUOTED)
            case "'":
                return marked(self._enclosed(_SINGLE_QUOTES), QUOTED)
            case '"':
                return self._double_quotes()
            case "`":
                return self._backticks(MANY, escapable="$`\\")
            case "$":
                return self._dollar(quoted=False)
            case "<" | ">" if self.take(PROCESS_SUBSTITUTION):
                self._substitution()
                return joined([marked("/dev/fd/", QUOTED), marked(self.text[start : self.at], ONE)])
        return None

    def _enclosed(self, pattern: re.Pattern[str]) -> str:
        if match := self.take(pattern):
            return match[1]
        self.mark_unreadable(f"a {self.peek()} is never closed")
        self.at = len(self.text)
        return ""

    def _double_quotes(self) -> Spelling:
        self.at += 1
        pieces = self._quoted(closer='"')
        if self.peek():
            self.at += 1
        else:
            self.mark_unreadable('a " is never closed')
        return joined(pieces)

    def _quoted(self, closer: str) -> list[Spelling]:
        escapable = "$`\\" + closer
        pieces = []
        while (character := self.peek()) not in ("", closer):
            following = self.text[self.at + 1 : self.at + 2]
            if plain := self.take(_DOUBLE_QUOTED):
                pieces.append(marked(plain[0], QUOTED))
            elif character == "$":
                pieces.append(self._dollar(quoted=True))
            elif character == "`":
                pieces.append(self._backticks(ONE, escapable))
            elif character == "\\" and following and following in escapable + "\n":
                pieces.append(marked(following.strip("\n"), QUOTED))
                self.at += 2
            else:
                pieces.append(marked(character, QUOTED))
                self.at += 1
        return pieces or [marked("", QUOTED)]

    def _backticks(self, mark: str, escapable: str) -> Spelling:
        start = self.at
        script = re.sub(
            r"(?s)\\(.)",
            lambda escape: escape[1] if escape[1] in escapable else "" if escape[1] == "\n" else escape[0],
            self._enclosed(_BACKTICKS),
        )
        self.effects.append(Subshell(self._parse(self.over(script), False)))
        return marked(self.text[start : self.at], mark)

    def _substitution(self) -> None:
        outer, self.effects = self.effects, []
        outer.append(Subshell(self._parse(self, True)))
        self.effects = outer

    def _dollar(self, *, quoted: bool) -> Spelling:
        start = self.at
        self.at += 1
        self.take(_CONTINUATIONS)
        mark = ONE if quoted else MANY
        match self.peek():
            case "'" if not quoted:
                self.bash_only("$'...'")
                return ansi_c(self._enclosed(_ANSI_QUOTES))
            case '"' if not quoted:
                self.bash_only('$"..."')
                return self._double_quotes()
            case "(":
                if self.arithmetic():
                    mark = ONE
                else:
                    self.at += 1
                    self._substitution()
            case "[":
                self.bash_only("$[...]")
                self.at += 1
                self._evaluate(self._bracketed("[", "]", quoted=True), start)
            case "{":
                self.at += 1
                mark = self._parameter(start, quoted=quoted)
            case _:
                name = self.take(_BARE_PARAMETER)
                if not name:
                    return marked("$", DOLLAR)
                if name[0] == "$" and self.peek() in ("(", "{", "["):
                    self.mark_unreadable("a bracket right after $$")
                mark = MANY if name[0] == "@" else ONE if name[0] in "?#$" else mark
        return marked(self.text[start : self.at], mark)

    def _parameter(self, start: int, *, quoted: bool) -> str:
        """Read `${...}` from after its brace, and return its mark."""
        head = self.take(_BRACED_PARAMETER)
        sign, name = head.group("sign", "name") if head else ("", "")
        subscripted = self.peek() == "["
        if subscripted:
            self.at += 1
            if "}" in self._bracketed("[", "]", quoted=True).partition("$")[0]:
                self.mark_unreadable("a } inside a subscript")
        found = self.take(_PARAMETER_OPERATOR) if head else None
        if not found:
            self.mark_unreadable("an unusual ${...}")
        operator = found[0] if found else ""
        operand = self._bracketed("", "}", quoted=quoted or operator == ":")
        part = self.text[start : self.at]
        if operator == "@P":
            self.effects.append(run_time_only(part, "What a prompt expansion runs"))
        if subscripted or sign == "!" or (operator == ":" and not is_constant(operand)):
            self.effects.append(arithmetic_risk(part))
        if operator in ("=", ":="):
            self.effects.append(Assignment(name, part))
        return ONE if sign == "#" or (quoted and "@" not in part and sign != "!") else MANY

    def _evaluate(self, expression: str, start: int) -> None:
        if not is_constant(expression):
            self.effects.append(arithmetic_risk(self.text[start : self.at]))

    def _bracketed(self, opener: str, closer: str, *, quoted: bool) -> str:
        """Read past the closing bracket, and return the text before it."""
        start, depth = self.at, 0
        with self.quota:
            while (character := self.peek()) and (character != closer or depth):
                depth += (character == opener) - (character == closer)
                if self.take(_INSIDE_BRACKETS):
                    continue
                if quoted:
                    self._piece_in_quoted_brackets()
                elif character in "[]" or not self._piece():
                    self.at += 1
        if not character:
            self.mark_unreadable(f"a {closer} is missing")
            return self.text[start:]
        self.at += 1
        return self.text[start : self.at - 1]

    def _piece_in_quoted_brackets(self) -> None:
        """Read a piece in `"${x:-...}"` or arithmetic, where quotes do not stop expansion."""
        start = self.at
        if self.peek() == "'" or self.text.startswith("$'", start):
            piece = self._piece()
            assert piece
            if piece.expands or _ACTIVE_IN_BRACKETS.search(piece.value):
                self.mark_unreadable("single quotes inside a quoted expansion")
                inner = self.over(piece.text)
                with self.quota:
                    inner.expanding_text()
                self.effects += inner.effects
        elif self.peek() in '\\"`$':
            piece = self._dollar(quoted=True) if self.peek() == "$" else self._piece()
            source = self.text[start : self.at]
            if (piece and DOLLAR in piece.shape) or ("`" in source and "\\" in source):
                self.mark_unreadable("a lone $ or an escape in backticks, inside a quoted expansion")
        else:
            if PROCESS_SUBSTITUTION.match(self.text, start):
                self.mark_unreadable("a process substitution inside a quoted expansion")
            self.at += 1
