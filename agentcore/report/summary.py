"""The totals at the head of the page. They come from the records, so an unfinished run has them too."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from .. import events
from ..messages import Usage, UserMessage
from ..policy.rules import STRICTNESS, Verdict
from ..transcript.reader import MAIN
from .follow import Moment


class Run(Struct):
    line: int
    start: events.RunStarted
    began: str
    latest: str
    prompt: str = ""
    end: events.RunEnded | None = None

    @property
    def status(self) -> str:
        return self.end.status if self.end else "unfinished"

    @property
    def seconds(self) -> float:
        with suppress(ValueError, TypeError):
            return (datetime.fromisoformat(self.latest) - datetime.fromisoformat(self.began)).total_seconds()
        return 0


class Request(NamedTuple):
    line: int
    usage: Usage


class Ruling(NamedTuple):
    decision: Verdict
    rule: str
    source: str | None


class Work(Struct):
    """One agent's own, without its children's."""

    steps: int = 0
    calls: int = 0
    refused: int = 0
    usage: Usage = Usage()


class Summary:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.requests: list[Request] = []
        self.agents: defaultdict[str, Work] = defaultdict(Work, {MAIN: Work()})
        self.changed_files: set[str] = set()
        self.sha256 = ""
        self._rulings: Counter[Ruling] = Counter()

    @property
    def total(self) -> Work:
        works = self.agents.values()
        return Work(
            sum(work.steps for work in works),
            sum(work.calls for work in works),
            sum(work.refused for work in works),
            sum((work.usage for work in works), Usage()),
        )

    @property
    def rulings(self) -> list[tuple[Ruling, int]]:
        """The strictest first, and then the busiest."""
        return sorted(self._rulings.most_common(), key=lambda pair: -STRICTNESS[pair[0].decision])

    def add(self, moment: Moment) -> None:
        line = moment.line
        if isinstance(line.record, events.RunStarted):
            self.runs.append(Run(line.number, line.record, line.time, line.time))
        run, work = self.runs[-1], self.agents[line.agent]
        run.latest, self.sha256 = line.time, line.sha256
        match record := line.record:
            case events.MessageAdded(message=UserMessage(source="user") as message) if line.agent == MAIN:
                run.prompt = run.prompt or message.text
            case events.ModelCalled(usage=Usage() as usage):
                self.requests.append(Request(line.number, usage))
                work.steps += 1
                work.usage += usage
            case events.CallDecided() | events.ConnectionDecided():
                self._rulings[Ruling(record.decision, record.rule, record.source)] += 1
                work.refused += not record.allowed
            case events.CallFinished():
                work.calls += 1
            case events.RunEnded():
                run.end = record
                self.changed_files.update(record.changed_files)
        for denial in moment.late_denials:
            self._rulings[Ruling("deny", denial.rule, denial.source)] += 1
            self.agents[denial.agent or MAIN].refused += 1
