"""What the server answers, step by step, and what shows that each step was really done."""

import json
from dataclasses import dataclass, replace

from tests.support.received import Received
from tests.support.replies import Call, Say
from tests.support.vendor_streams import reply_events

ANSWER = "Every step is done."

_DELTA = "a-token "  # short enough to be streamed in one piece
_USAGE = (100, 10)  # so that no harness sees cause to compact
_REQUEST = json.dumps({"model": "bench", "stream_options": {"include_usage": True}}).encode()


@dataclass(frozen=True)
class Step:
    """A reply of `deltas` pieces of text and one call, whose result must hold `evidence`."""

    call: Call
    evidence: str
    deltas: int = 0

    def is_shown_by(self, next_request):
        # From the end, where they are, so that a long history costs nothing.
        return all(next_request.rfind(text.encode()) >= 0 for text in (self.evidence, _DELTA * self.deltas))

    def render(self, api, call_id, serial):
        say = Say(_DELTA if self.deltas else "", [replace(self.call, id=call_id)], usage=_USAGE)
        return b"".join(self._stretched(event) for event in _events(api, say, serial))

    def _stretched(self, event):
        delta = _DELTA.encode()
        if delta in event and b'"delta"' in event:
            return event * self.deltas
        return event.replace(delta, delta * self.deltas)


@dataclass(frozen=True)
class Script:
    """The steps, then `ANSWER`. Each reply waits `delay` seconds. Keeping bodies costs time and memory."""

    api: str
    steps: list[Step]
    delay: float = 0
    keep_bodies: bool = False

    def render_answer(self):
        return b"".join(_events(self.api, Say(ANSWER, usage=_USAGE), len(self.steps)))


def _events(api, say, serial):
    return reply_events(Received(api, "", {}, _REQUEST, connection=0), say, serial)
