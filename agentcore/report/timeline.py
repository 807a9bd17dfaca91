"""The page's rows. A call is one row, at the place of its first decision, with its result folded in."""

from msgspec import Struct

from .. import events
from ..messages import Image
from ..transcript.reader import MAIN
from .describe import Description, Section, Tone, describe, describe_call, describe_denial
from .follow import Call, Moment
from .selection import CONNECTING_TOOL, verdicts
from .wording import duration, headline

# What keeps the page of a long run small enough to open. The transcript has the rest.
MAX_SECTION_CHARACTERS = 6000
MAX_DIFF_CHARACTERS = 40_000
MAX_IMAGE_CHARACTERS = 8 << 20  # for the whole page

_TITLE_WIDTH = 400
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TAGS = {
    "message": "message",
    "check": "check",
    "retry": "retry",
    "delegation.start": "message",
    "delegation.end": "message",
}


class Row(Struct, kw_only=True):
    line: int
    time: str
    type: str
    agent: str
    depth: int
    label: str = ""
    title: str = ""
    tone: Tone = "plain"
    tool: str = ""
    outcome: str = ""  # of a call
    tags: set[str] = set()  # what the filters go by
    notes: list[str] = []
    sections: list[Section] = []
    images: list[Image] = []


class Timeline:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._waiting: dict[Call, Row] = {}
        self._image_room = MAX_IMAGE_CHARACTERS

    def add(self, moment: Moment) -> None:
        for denial in moment.late_denials:
            row = self._open(moment, describe_denial(denial))
            row.type, row.agent, row.tool = "denial", denial.agent or MAIN, denial.tool
            row.tags.add("deny")
        said, record = describe(moment), moment.line.record
        if isinstance(record, events.CallDecided) and moment.call:
            self._decided(moment, moment.call, record, said)
        elif isinstance(record, events.CallFinished) and moment.call:
            self._finished(moment, moment.call, record, said)
        elif said.title or said.note:
            row = self._open(moment, said)
            if isinstance(record, events.ConnectionDecided):
                row.tool = CONNECTING_TOOL
                row.tags.update(verdicts(record))
            elif said.tone in ("warn", "bad") and not isinstance(record, events.PrefixChanged):
                row.tags.add("problem")

    def _decided(self, moment: Moment, call: Call, record: events.CallDecided, said: Description) -> None:
        if row := self._waiting.get(call):
            row.notes.append(headline(f"then {said.label} {said.title}: {said.note}", 2 * _TITLE_WIDTH))
            if said.tone != "good":
                row.label, row.tone = said.label, said.tone
        else:
            row = self._waiting[call] = self._open(moment, said)
            row.tool, row.outcome = call.tool, "no result"
        row.tags.update(verdicts(record))

    def _finished(self, moment: Moment, call: Call, record: events.CallFinished, said: Description) -> None:
        row = self._waiting.pop(call, None) or self._open(moment, describe_call(call))
        row.tool = call.tool
        self._fill(row, said)
        if not record.result.is_error:
            row.outcome = duration(record.seconds)
            if any(section.is_diff for section in row.sections):
                row.tags.add("change")
        elif "deny" in row.tags:
            row.outcome = "refused"
        else:
            row.outcome = "failed"
            row.tags.add("problem")

    def _open(self, moment: Moment, said: Description) -> Row:
        line = moment.line
        row = Row(line=line.number, time=line.time, type=line.type, agent=line.agent, depth=moment.depth)
        row.label, row.title, row.tone = headline(said.label), headline(said.title, _TITLE_WIDTH), said.tone
        if tag := _TAGS.get(line.type):
            row.tags.add(tag)
        self._fill(row, said)
        self.rows.append(row)
        return row

    def _fill(self, row: Row, said: Description) -> None:
        if said.note:
            row.notes.append(headline(said.note, 2 * _TITLE_WIDTH))
        for section in said.sections:
            if section.text.strip() != row.title:
                room = MAX_DIFF_CHARACTERS if section.is_diff else MAX_SECTION_CHARACTERS
                row.sections.append(section._replace(text=clipped(section.text.rstrip("\n"), room)))
        for image in said.images:
            if image.media_type in _IMAGE_TYPES and len(image.data) <= self._image_room:
                self._image_room -= len(image.data)
                row.images.append(image)


def clipped(text: str, room: int = MAX_SECTION_CHARACTERS) -> str:
    if len(text) <= room:
        return text
    gap = f"[… {len(text) - room:,} characters left out; `agent transcript show --full` has them …]"
    return f"{text[: room // 2]}\n{gap}\n{text[-room // 2 :]}"
