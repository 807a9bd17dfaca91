"""The audit log as text. Only an entry's first line starts with a number, so no text can pass for one."""

from collections.abc import Iterable, Iterator

from ..events import CallFinished
from ..transcript.reader import MAIN
from .describe import Description, describe, describe_call, describe_denial
from .follow import Call, Moment
from .wording import headline, visible

_MARGIN = " " * 25
_NOTE_WIDTH = 400


def listing(moments: Iterable[Moment], *, full: bool = False) -> Iterator[str]:
    """One text for each entry."""
    last_call: Call | None = None
    for moment in moments:
        for denial in moment.late_denials:
            yield _entry(moment, denial.agent or MAIN, describe_denial(denial), full)
        said = describe(moment)
        if isinstance(moment.line.record, CallFinished) and moment.call and moment.call is not last_call:
            said = _with_its_call(said, moment.call)
        if said.title or said.note:
            yield _entry(moment, moment.line.agent, said, full)
            last_call = moment.call


def _with_its_call(result: Description, call: Call) -> Description:
    """For a result that does not come right after its decision."""
    asked = describe_call(call)
    sections = result.sections if call.decisions else asked.sections + result.sections
    return result._replace(title=f"{headline(asked.title, 60)} -> {result.title}", sections=sections)


def _entry(moment: Moment, agent: str, said: Description, full: bool) -> str:
    line, indent = moment.line, "  " * moment.depth
    who = "" if agent == MAIN else f"[{headline(agent)}] "
    head = f"{line.number:>5} {headline(line.time[11:19]):8} {headline(said.label):9}"
    below = [headline(said.note, len(said.note) if full else _NOTE_WIDTH)] if said.note else []
    for section in said.sections if full else ():
        below.append(f"{headline(section.heading)}:")
        below += [f"| {text}" for text in visible(section.text).rstrip("\n").split("\n")]
    first = f"{head} {indent}{who}{headline(said.title)}"
    return "\n".join([first, *(f"{_MARGIN}{indent}{text}" for text in below)])
