"""Programs that run commands in a way of their own: shells, `xargs` and `find`."""

from collections.abc import Callable
from os.path import commonprefix
from posixpath import normpath

from ...util.lazy_regex import lazy_regex
from .analysis import Unknown, Word, run_time_only, unreadable
from .behaviour import ANYTHING, Behaviour, Invocation, Script
from .limits import LimitExceeded
from .options import read_options

# Options of a shell that change neither how it reads its script nor what else it runs.
_PLAIN_LETTERS = frozenset("cefhlnsuvxCE")
_PLAIN_SETTINGS = frozenset({"errexit", "errtrace", "noclobber", "noglob", "nounset", "pipefail", "xtrace"})
_PLAIN_LONG = frozenset({"--login", "--noprofile", "--norc", "--verbose"})
_STREAM = lazy_regex(r"(?:^|/)(?:stdin|stdout|stderr|fd/[0-9]+|environ|cmdline)$")

_XARGS_OPTIONS = (
    "-0 --null -r --no-run-if-empty -t --verbose -p --interactive -x --exit -o --open-tty -a= --arg-file= "
    "-d= --delimiter= -E= -e? --eof? -I= -i? --replace? -L= -l? --max-lines? -n= --max-args= -P= "
    "--max-procs= -s= --max-chars= --process-slot-var= --help --version"
)
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_MAX_FIND_ACTIONS = 16


def is_stream(file: Word) -> bool:
    """Whether a script's file may be a pipe, so that the line itself feeds it its commands."""
    if file.literal:
        return _STREAM.search(normpath(file.text)) is not None
    if "/" in file.suffix or "." in file.suffix:
        return _STREAM.search(file.suffix) is not None
    return file.may_start_with("/")


def _shell(call: Invocation) -> Behaviour:
    program, *arguments = call.words
    found = Behaviour()
    letters, operands = _shell_options(arguments, call.part, found)
    bash = program.base_name == "bash"
    if letters is None:
        return found
    if operands and not operands[0].literal and operands[0].may_start_with("-") and "c" not in letters:
        if operands[0].many or len(operands) > 1 or is_stream(operands[0]):
            found.effects.append(run_time_only(call.part, "What the shell is told to run"))
    elif "c" in letters:
        found.scripts += [Script(text, bash) for text in operands[:1]]
        found.transparent = program.text in ("bash", "sh") and bool(operands)
    elif "s" in letters or not operands:
        found.scripts.append(Script(call.stdin or ANYTHING, bash))
    elif is_stream(operands[0]):
        found.scripts.append(Script(ANYTHING))
        found.scripts += [Script(call.stdin, bash)] if call.stdin else []
    return found


def _shell_options(arguments: list[Word], part: str, found: Behaviour) -> tuple[str | None, list[Word]]:
    """Return a shell's option letters (None if it only prints something) and its operands."""
    letters = ""
    plain = True
    at = 0
    while at < len(arguments) and arguments[at].literal and arguments[at].text.startswith(("-", "+")):
        option = arguments[at].text
        at += 1
        if option in ("-", "--"):
            break
        if option in ("--help", "--version") and len(arguments) == 1:
            return None, []
        if option.startswith("--"):
            plain &= option in _PLAIN_LONG
            if option in ("--rcfile", "--init-file"):
                at += 1
            continue
        settings = arguments[at : at + option.count("o") + option.count("O")]
        at += len(settings)
        plain &= set(option[1:]) - {"o"} <= _PLAIN_LETTERS
        plain &= all(setting.text in _PLAIN_SETTINGS for setting in settings)
        letters += option[1:]
    if not plain:
        found.effects.append(unreadable(part, "the shell has an unusual option"))
    return letters, arguments[at:]


def _script_option(call: Invocation) -> Behaviour:
    """Describe `su` and `script`, which take `-c TEXT` anywhere and else start a shell."""
    found = Behaviour()
    for at in range(1, len(call.words)):
        options = read_options(call.words[at : at + 2], 0, "-c= --command= -a -e -f -l -m -p -q")
        found.scripts += [Script(text) for text in options.values(["-c", "--command"])]
    if not found.scripts or not all(word.literal for word in call.words):
        found.scripts.append(Script(ANYTHING))
    return found


def _parallel(call: Invocation) -> Behaviour:
    """Describe GNU parallel, whose scripts are unknown. Deny rules still see its first words."""
    starts = read_options(call.words, 1, "-j= --jobs= -k -0 -n= -N= -I=").starts
    commands = [call.words[start:] for start in starts[:4] if start < len(call.words)]
    return Behaviour(commands=commands, scripts=[Script(ANYTHING)])


def _xargs(call: Invocation) -> Behaviour:
    options = read_options(call.words, 1, _XARGS_OPTIONS)
    command = call.words[options.starts[0] :] or (Word("echo"),)
    found = Behaviour(assigned=[name.text for name in options.values(["--process-slot-var"])])
    markers = [value or Word("{}") for name, value, _ in options.given if name in ("-I", "-i", "--replace")]
    if options.unlisted or options.shifting or not all(marker.literal for marker in markers):
        found.effects.append(run_time_only(call.part, "What xargs runs"))
    if markers:
        command = tuple(_filled(word, markers[-1].text) for word in command)
    # A later limit on words or lines cancels -I.
    if not markers or options.has(["-n", "--max-args", "-L", "-l", "--max-lines"]):
        command += (ANYTHING,)
    found.commands.append(command)
    return found


def _filled(word: Word, marker: str, start: str = "", *, many: bool = False) -> Word:
    """Return the word with each marker replaced by unknown text that begins with `start`."""
    if not word.literal:
        prefix = word.prefix.partition(marker[0])[0] if marker else ""
        return Word(word.text, literal=False, many=word.many, prefix=prefix)
    if not marker or marker not in word.text:
        return word
    prefix = word.text.partition(marker)[0] + start
    return Word(word.text, literal=False, many=many, prefix=prefix, suffix=word.text.rpartition(marker)[2])


def _find(call: Invocation) -> Behaviour:
    words = call.words
    found = Behaviour()
    if _may_hide_action(words):
        reason = "A word known only at run time may be an -exec. Put variables and patterns in double quotes."
        found.effects.append(Unknown(call.part, reason))
    # Each one is tried, even inside another, since a word known only at run time may end that other.
    actions = [at for at, word in enumerate(words) if word.literal and word.text in _FIND_ACTIONS]
    if len(actions) > _MAX_FIND_ACTIONS:
        raise LimitExceeded(f"gives find more than {_MAX_FIND_ACTIONS} commands to run")
    root = _common_root(words)
    for at in actions:
        end = next((end for end in range(at + 1, len(words)) if _ends_action(words, end)), len(words))
        start = root
        if words[at].text.endswith("dir"):
            start, found.folder = "./", ANYTHING
        many = end < len(words) and words[end].text == "+"
        if command := tuple(_filled(word, "{}", start, many=many) for word in words[at + 1 : end]):
            found.commands.append(command)
    return found


def _ends_action(words: tuple[Word, ...], at: int) -> bool:
    return words[at].text == ";" or (words[at].text == "+" and words[at - 1].text == "{}")


def _common_root(words: tuple[Word, ...]) -> str:
    """Return the text that every path found by `find` starts with."""
    roots: list[str] = []
    for word in words[1:]:
        if word.literal and word.text.startswith(("-", "(", "!")):
            if word.text in ("-H", "-L", "-P") and not roots:
                continue
            break
        roots.append("/" if word.home else word.text if word.literal else word.prefix)
    if any(word.text in ("-files0-from", "-D", "--") or word.text.startswith("-O") for word in words):
        return ""
    return commonprefix(roots or ["."])  # noqa: RUF071 (characters are what is meant)


def _may_hide_action(words: tuple[Word, ...]) -> bool:
    last_end = max((at for at, word in enumerate(words) if word.may_be(";") or word.may_be("+")), default=0)
    for at, word in enumerate(words[1:], 1):
        if not word.literal and any(map(word.may_be, _FIND_ACTIONS)):
            program_follows = at + 1 < last_end and not words[at + 1].text.startswith("-")
            if word.many or program_follows:
                return True
    return False


LAUNCHERS: dict[str, Callable[[Invocation], Behaviour]] = {
    **dict.fromkeys(["ash", "bash", "dash", "fish", "ksh", "mksh", "rbash", "sh", "zsh"], _shell),
    **dict.fromkeys(["runuser", "script", "su"], _script_option),
    "find": _find,
    "parallel": _parallel,
    "xargs": _xargs,
}
