"""Reducing a script to its outline: `if c ; then c | c ; fi`, with each `c` a command already read.

tree-sitter-bash has bash's grammar but not its lexer: it misses backticks in here-documents, splits words
at a backslash-newline, and hangs arguments under redirections. So it is given only keywords and operators.
"""

from ...util.lazy_regex import lazy_regex
from .analysis import Assignment, Command, Word
from .grammar import Outline, tree_of
from .scanner import CONTINUATIONS, NAME, Scanner
from .simple import BLANKS, COMMENT, CommandReader, operators
from .spelling import Spelling
from .syntax import Block, Simple

_WORD_END = r"(?=[ \t\n;&|()]|[<>](?!\()|\Z)"
_OPERATOR = lazy_regex(
    rf"(?!&{CONTINUATIONS}>)(?:{operators(';;&', ';;', ';&', ';', '&&', '&', '||', '|&', '|')})"
)
_EMPTY_PARENTHESES = lazy_regex(rf"{BLANKS.pattern}\({BLANKS.pattern}\)")
_TIME_OPTIONS = lazy_regex(
    rf"(?:{BLANKS.pattern}{operators('-p')}{CONTINUATIONS}{_WORD_END})?+"
    rf"(?:{BLANKS.pattern}{operators('--')}{CONTINUATIONS}{_WORD_END})?+{BLANKS.pattern}(?!-)"
)
_COPROCESS_NAME = lazy_regex(
    rf"[ \t]+({NAME.pattern})(?=[ \t]*\(|[ \t]+(?:\{{|\[\[|if|for|case|while|until|select){_WORD_END})"
)
_PLAIN_NAME = lazy_regex(r"[\w.:+@/-]+")
_IN = lazy_regex(rf"{operators('in')}{CONTINUATIONS}{_WORD_END}")
_SEMICOLON = lazy_regex(rf"{BLANKS.pattern};")

_OPENERS = {"(": ")", "{": "}", "if": "fi", "while": "done", "until": "done", "case": "esac"}
_CLOSERS = frozenset(_OPENERS.values())
_MIDDLES = frozenset({"then", "elif", "else", "do"})
_CASE_ENDS = frozenset({";;", ";&", ";;&"})
_ENDS_A_COMMAND = _CLOSERS | {"c"}
_NEEDS_A_COMMAND = frozenset({"&&", "||", "|", "|&", "f()"})


def parse(scanner: Scanner, substitution: bool) -> Block:
    """Read the commands from here to the end, or to the `)` that closes a substitution."""
    with scanner.quota:
        return tree_of(_Outliner(scanner, substitution).read())


class _Outliner:
    def __init__(self, scanner: Scanner, substitution: bool) -> None:
        self._scanner = scanner
        self._substitution = substitution
        self._reader = CommandReader(scanner, substitution=substitution)
        self._outline = Outline()
        self._closers: list[str] = []  # those still awaited
        self._last = ""

    def read(self) -> Outline:
        scanner = self._scanner
        start = scanner.at
        while self._skip_to_token() and (self._closers or not self._substitution or scanner.peek() != ")"):
            self._token()
        self._outline.source = scanner.text[start : scanner.at]
        if self._substitution:
            if not scanner.peek() or self._reader.awaited:
                scanner.mark_unreadable("a substitution, or a here-document in it, is never closed")
            scanner.at += len(scanner.peek())
        if scanner.effects:
            self._end_command()
            self._add(self._reader.finish(Simple(), start))
        if self._closers or self._last in _NEEDS_A_COMMAND:
            self._outline.broken = True
        return self._outline

    def _emit(self, token: str) -> None:
        expected = ("c", "f()") if self._last != "f()" else ()
        if self._last in _NEEDS_A_COMMAND and token not in _OPENERS and token not in expected:
            self._outline.broken = True
        self._outline.add(token)
        self._last = token

    def _end_command(self) -> None:
        if self._last in _ENDS_A_COMMAND:
            self._emit(";")

    def _add(self, command: Simple) -> None:
        if self._last in _ENDS_A_COMMAND:
            self._outline.broken = True
        self._outline.commands[self._outline.end] = command
        self._emit("c")

    def _skip_to_token(self) -> bool:
        scanner = self._scanner
        while True:
            scanner.take(BLANKS)
            scanner.take(COMMENT)
            if scanner.peek() != "\n":
                return bool(scanner.peek())
            scanner.at += 1
            self._reader.here_documents()
            self._end_command()
            if not self._closers:
                self._outline.line_starts.add(self._outline.end)

    def _token(self) -> None:
        scanner = self._scanner
        start = scanner.at
        if operator := scanner.take(_OPERATOR):
            self._operator(operator[0].replace("\\\n", ""))
        elif scanner.arithmetic():
            scanner.bash_only("((...))")
            self._compound_command(start)
        elif (bracket := scanner.peek()) in "()":
            scanner.at += 1
            self._keyword(bracket, start)
        else:
            word = scanner.word()
            if word and self._keyword(word.shape, start):
                return
            if word and "=" not in word.shape and scanner.take(_EMPTY_PARENTHESES):
                self._function(word)
            else:
                self._add(self._reader.simple(start, word))

    def _operator(self, operator: str) -> None:
        # Bash 5.2 runs a substitution from its own reprint, which can lose this `;` and so join two commands.
        if operator == ";" and self._substitution and self._reader.has_here_document:
            self._scanner.mark_unreadable("a ; follows a here-document inside a substitution")
        if operator in _CASE_ENDS and self._closers[-1:] == ["esac"]:
            self._emit(";;")
            self._patterns()
            return
        if operator in _CASE_ENDS or self._last not in _ENDS_A_COMMAND:
            self._outline.broken = True
        self._emit(operator)

    def _keyword(self, word: str, start: int) -> bool:
        scanner = self._scanner
        if word == "case":
            self._case(start)
        elif word in _OPENERS:
            self._open(word)
        elif word in _CLOSERS:
            self._close(word)
        elif word in _MIDDLES:
            self._end_command()
            self._emit(word)
        elif word in ("for", "select"):
            self._loop_head(word, start)
        elif word == "[[":
            scanner.bash_only(word)
            self._reader.condition(start)
            self._compound_command(start)
        elif word == "function":
            scanner.bash_only(word)
            name = self._reader.next_word()
            scanner.take(_EMPTY_PARENTHESES)
            self._function(name)
        elif word == "!":
            self._outline.status_hidden.add(self._outline.end)
        elif word == "coproc":
            scanner.bash_only(word)
            self._coprocess(start)
        elif word == "time" and self._last not in ("|", "|&", "coproc") and scanner.take(_TIME_OPTIONS):
            scanner.effects.append(Command((Word(word),), word, transparent=True))
        else:
            return False
        return True

    def _open(self, opener: str) -> None:
        if self._last in _ENDS_A_COMMAND:
            self._outline.broken = True
        self._closers.append(_OPENERS[opener])
        self._scanner.quota.check_nesting(len(self._closers))
        self._emit(opener)

    def _close(self, closer: str) -> None:
        if self._closers[-1:] == [closer]:
            self._closers.pop()
        else:
            self._outline.broken = True
        self._end_command()
        self._emit(closer)
        self._outline.redirections[self._outline.end - 1] = self._reader.redirections()

    def _compound_command(self, start: int) -> None:
        """Finish `[[ ... ]]` or `(( ... ))`. Made a group, it can be followed by a keyword."""
        self._open("{")
        self._add(self._reader.finish(Simple(), start))
        self._close("}")

    def _function(self, name: Spelling | None) -> None:
        if not name or not _PLAIN_NAME.fullmatch(name.shape):
            self._scanner.mark_unreadable("an unusual name for a function")
        self._outline.functions[self._outline.end] = name.text if name else ""
        self._emit("f()")

    def _coprocess(self, start: int) -> None:
        scanner = self._scanner
        name = scanner.take(_COPROCESS_NAME)
        part = scanner.text[start : scanner.at]
        scanner.effects.append(Command((Word("coproc"),), part))
        scanner.effects.append(Assignment(name[1] if name else "COPROC", part))
        self._outline.status_hidden.add(self._outline.end)
        self._last = "coproc"

    def _loop_head(self, keyword: str, start: int) -> None:
        """Read `for NAME in WORDS`, which the outline holds as the condition of a `while`."""
        scanner = self._scanner
        self._open("while")
        scanner.take(BLANKS)
        if keyword == "select":
            scanner.bash_only(keyword)
        head = Simple()
        if not scanner.arithmetic():
            name = self._reader.next_word()
            if name and NAME.fullmatch(name.shape):
                scanner.effects.append(Assignment(name.text, scanner.text[start : scanner.at]))
            else:
                self._outline.broken = True
            if self._skip_to_token() and scanner.take(_IN):
                words = list(iter(self._reader.next_word, None))
                for word in words:
                    self._reader.expand(word)
                if name and keyword == "for":
                    head.loop = name.text, words
        self._add(self._reader.finish(head, start))
        scanner.take(_SEMICOLON)
        self._emit(";")

    def _case(self, start: int) -> None:
        self._open("case")
        subject = self._reader.next_word()
        self._add(self._reader.finish(Simple(), start))
        self._emit("in")
        if subject and self._skip_to_token() and self._scanner.take(_IN):
            self._patterns()
        else:
            self._outline.broken = True

    def _patterns(self) -> None:
        """Read `a | b)`, or the `esac` that stands in its place."""
        scanner = self._scanner
        self._skip_to_token()
        start = scanner.at
        parenthesised = scanner.peek() == "("
        if parenthesised:
            scanner.at += 1
        word = self._reader.next_word()
        if word and word.shape == "esac" and not parenthesised:
            self._close("esac")
            return
        while word and scanner.take(BLANKS) and scanner.peek() == "|":
            scanner.at += 1
            word = self._reader.next_word()
        if word and scanner.peek() == ")":
            scanner.at += 1
        else:
            self._outline.broken = True
        self._emit("p)")
        self._add(self._reader.finish(Simple(), start))
        self._emit(";")
