"""Reading one simple command: its assignments, words, redirections and here-documents."""

import re
from itertools import pairwise
from typing import NamedTuple

from ...util.lazy_regex import lazy_regex
from .analysis import Assignment, Word, arithmetic_risk
from .scanner import CONTINUATIONS, NAME, Scanner, is_constant
from .spelling import DOLLAR, QUOTED, Spelling, arguments, has_braces, unsplit
from .syntax import Simple

BLANKS = lazy_regex(r"(?:[ \t]|\\\n)*+")
COMMENT = lazy_regex(r"#[^\n]*+")
DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset"})


def operators(*spellings: str) -> str:
    return "|".join(CONTINUATIONS.join(map(re.escape, spelling)) for spelling in spellings)


_REDIRECTION = lazy_regex(
    rf"(?![<>]{CONTINUATIONS}\()"
    rf"(?:{operators('<<<', '<<-', '<<', '<>', '<&', '<', '&>>', '&>', '>>', '>|', '>&', '>')})"
)
_ASSIGNMENT = lazy_regex(rf"({NAME.pattern})(\[[^\[\]]*+\])?(\+?)=")
_SUBSCRIPTED = lazy_regex(rf"{NAME.pattern}\[")
_DESCRIPTOR = lazy_regex(rf"[0-9]{{1,9}}|\{{({NAME.pattern})(\[.*\])?\}}")
_DESCRIPTOR_AHEAD = lazy_regex(rf"(?:[0-9]{{1,9}}|\{{{NAME.pattern}\}})[<>](?!{CONTINUATIONS}\()")
_DUPLICATION = lazy_regex(r"[0-9]+-?|-")
_CLOSING = lazy_regex("-")
_PLAIN_PATH = lazy_regex(r"[\w./+-]+")
_LINE = lazy_regex(r"([^\n]*+)\n?")
_CONTINUED_LINE = lazy_regex(r"((?:[^\\\n]|\\.?)*+)\n?", re.DOTALL)
_CONDITION_OPERATOR = lazy_regex(r"&&|[|()<>\n]")
_NUMERIC_TESTS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})


class _HereDocument(NamedTuple):
    command: Simple
    delimiter: str
    quoted: bool
    strips_tabs: bool
    placeholder: Word  # stands as the command's stdin until the body is read


class CommandReader:
    """Reads the commands of one script or substitution, each into a `Simple`."""

    def __init__(self, scanner: Scanner, *, substitution: bool) -> None:
        self._scanner = scanner
        self._substitution = substitution
        self.awaited: list[_HereDocument] = []
        self.has_here_document = False

    def finish(self, command: Simple, start: int) -> Simple:
        """Give the command its text, and the effects of all that was scanned since the last one."""
        scanner = self._scanner
        scanner.quota.count_command()
        command.part = scanner.text[start : scanner.at].strip(" \t")
        command.effects, scanner.effects = scanner.effects, []
        return command

    def simple(self, start: int, word: Spelling | None) -> Simple:
        """Read on from a first word, or from a redirection if there is none."""
        scanner = self._scanner
        command = Simple()
        program = None
        while word or self._redirection(command, ""):
            if not word or self._descriptor(command, word):
                pass
            elif (program is None or program in DECLARATIONS) and (name := self._assignment(command, word)):
                if program is None:
                    command.assigned.append(name)
                else:
                    command.words.append(unsplit(word))
            else:
                if program is None:
                    program = word.shape
                    if _SUBSCRIPTED.match(program):
                        scanner.mark_unreadable("a subscript in a program's name")
                if _may_hold_variables(word):
                    command.spellings[len(command.words)] = word
                command.words += self.expand(word)
            word = self.next_word()
        return self.finish(command, start)

    def redirections(self) -> Simple:
        """Read those that follow a compound command. A word there is a keyword, and is left unread."""
        scanner = self._scanner
        command = Simple()
        start = scanner.at
        while scanner.take(BLANKS):
            word = scanner.word() if _DESCRIPTOR_AHEAD.match(scanner.text, scanner.at) else None
            if not (self._descriptor(command, word) if word else self._redirection(command, "")):
                break
        return self.finish(command, start)

    def next_word(self) -> Spelling | None:
        self._scanner.take(BLANKS)
        return None if self._scanner.peek() == "#" else self._scanner.word()

    def expand(self, word: Spelling) -> list[Word]:
        if "{" in word.shape and has_braces(word.shape):
            self._scanner.bash_only("brace expansion")
            # Braces are expanded first, so `{$,}{x@P}` and `{Z..a}` can spell out further expansions.
            if DOLLAR in word.shape or re.search(r"[A-Z]\.\.[a-z]|[a-z]\.\.[A-Z]", word.shape):
                self._scanner.mark_unreadable("braces that may spell out an expansion")
        return arguments(word, self._scanner.quota)

    def condition(self, start: int) -> None:
        """Read the rest of `[[ ... ]]`."""
        scanner = self._scanner
        words: list[Spelling] = []
        depth = 0
        while True:
            if word := self.next_word():
                if word.shape == "]]":
                    break
                words.append(word)
                continue
            operator = scanner.take(_CONDITION_OPERATOR)
            if not operator or (operator[0] == "\n" and self.awaited):
                scanner.mark_unreadable("an unusual [[ ... ]]")
                return
            depth += (operator[0] == "(") - (operator[0] == ")")
        if depth:
            scanner.mark_unreadable("unpaired parentheses in [[ ... ]]")
        for before, operand in pairwise(words):
            if (
                (before.shape == "-v" and not NAME.fullmatch(operand.text))
                or (before.shape in _NUMERIC_TESTS and not _is_number(operand))
                or (operand.shape in _NUMERIC_TESTS and not _is_number(before))
            ):
                part = scanner.text[start : scanner.at]
                scanner.effects.append(arithmetic_risk(part, 'Compare numbers with [ "$a" -eq "$b" ].'))
                return

    def here_documents(self) -> None:
        """Read the bodies that begin here, after a newline."""
        for document in self.awaited:
            body = self._body(document)
            text = Word(body)
            if not document.quoted:
                inner = self._scanner.over(body)
                text = unsplit(inner.expanding_text())
                document.command.effects += inner.effects
            if document.command.stdin is document.placeholder:
                document.command.stdin = text
        self.awaited = []

    def _body(self, document: _HereDocument) -> str:
        scanner = self._scanner
        lines = []
        while scanner.peek() and (match := scanner.take(_LINE if document.quoted else _CONTINUED_LINE)):
            written = match[1].replace("\\\n", "")
            line = written.lstrip("\t") if document.strips_tabs else written
            if document.delimiter in (line, written):
                if written != match[1]:
                    scanner.bash_only("a delimiter that is split over lines")
                break
            if self._substitution and line.startswith(document.delimiter) and ")" in line:
                scanner.mark_unreadable("a here-document's delimiter is not alone on its line")
                scanner.at = match.start() + match[1].index(")")
                break
            lines.append(line + "\n")
        return "".join(lines)

    def _assignment(self, command: Simple, word: Spelling) -> str | None:
        """Return the name that this word assigns to, and read the elements of an array."""
        scanner = self._scanner
        match = _ASSIGNMENT.match(word.shape)
        if not match:
            return None
        if match[2]:
            scanner.effects.append(arithmetic_risk(word.text))
        if match[2] or match[3]:
            scanner.bash_only("subscripts and +=")
        is_array = match.end() == len(word.shape) and scanner.peek() == "("
        is_plain = not (match[2] or match[3] or is_array)
        command.values.append((match[1], word.cut(match.end()) if is_plain else None))
        if is_array:
            scanner.at += 1
            self._elements()
        return match[1]

    def _elements(self) -> None:
        scanner = self._scanner
        while True:
            if element := self.next_word():
                self.expand(element)
                if element.shape.startswith("["):
                    scanner.effects.append(arithmetic_risk(element.text))
                    if element.shape.count("[") != element.shape.count("]"):
                        scanner.mark_unreadable("a blank inside a subscript")
            elif scanner.peek() == "\n" and not self.awaited:
                scanner.at += 1
            elif not scanner.take(COMMENT):
                break
        closed = scanner.peek() == ")"
        if closed:
            scanner.at += 1
        if not closed or scanner.word():
            scanner.mark_unreadable("an unusual array")

    def _descriptor(self, command: Simple, word: Spelling) -> bool:
        """Read a redirection, if this word is the `2` of `2>FILE` or the `{fd}` of `{fd}>FILE`."""
        scanner = self._scanner
        match = _DESCRIPTOR.fullmatch(word.shape) if scanner.peek() in ("<", ">") else None
        if not match:
            return False
        if len(word.shape) > 1:
            scanner.bash_only("descriptors past 9")
        if match[1]:
            scanner.effects.append(Assignment(match[1], word.text))
        if match[2]:
            scanner.effects.append(arithmetic_risk(word.text))
        return self._redirection(command, word.shape)

    def _redirection(self, command: Simple, descriptor: str) -> bool:
        scanner = self._scanner
        match = scanner.take(_REDIRECTION)
        if not match:
            return False
        operator, command.redirects = match[0].replace("\\\n", ""), True
        is_stdin = not descriptor.strip("0") if descriptor else operator.startswith("<")
        if is_stdin:
            command.stdin = None
        if operator.startswith("&"):
            scanner.bash_only(operator)
        scanner.take(BLANKS)
        # Bash ends the word after the dash: `>&-ls` closes stdout and runs `ls`.
        if operator.endswith("&") and scanner.take(_CLOSING):
            return True
        target = self.next_word()
        if not target:
            scanner.mark_unreadable(f"nothing follows {operator}")
        elif operator.startswith("<<"):
            text = unsplit(target) if operator == "<<<" else self._await_body(command, target, operator)
            if is_stdin:
                command.stdin = text
        else:
            if _may_hold_variables(target) and not operator.endswith("&"):
                opened = range(len(command.files), len(command.files) + (2 if operator == "<>" else 1))
                command.file_spellings |= dict.fromkeys(opened, target)
            for word in self.expand(target):
                self._open(command, operator, word)
        return True

    def _await_body(self, command: Simple, delimiter: Spelling, operator: str) -> Word:
        if delimiter.expands or not delimiter.text.isprintable() or DOLLAR in delimiter.shape:
            self._scanner.mark_unreadable("an unusual delimiter for a here-document")
        self.has_here_document = True
        placeholder = Word("")
        quoted = QUOTED in delimiter.shape
        self.awaited.append(_HereDocument(command, delimiter.text, quoted, operator == "<<-", placeholder))
        return placeholder

    def _open(self, command: Simple, operator: str, target: Word) -> None:
        if operator == "<&" or (operator == ">&" and _DUPLICATION.fullmatch(target.text)):
            return
        if operator == ">&" and not (target.literal and _PLAIN_PATH.fullmatch(target.text[target.home :])):
            self._scanner.mark_unreadable("bash expands the word after >& twice")
        if "<" in operator:
            command.files.append(("read", target))
        if ">" in operator:
            command.files.append(("write", target))


def _may_hold_variables(word: Spelling) -> bool:
    return word.expands and not has_braces(word.shape)


def _is_number(word: Spelling) -> bool:
    # An unquoted `~` is the value of HOME.
    return is_constant(word.text) and "~" not in word.shape
