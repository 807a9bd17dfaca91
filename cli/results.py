"""A result on stdout, in each of the three forms."""

import msgspec

from agentcore import Result, events
from agentcore.transcript.writer import Writer

from . import console


def print_result(result: Result, form: str | None) -> None:
    if form == "json":
        console.out_json(result)
    elif form == "jsonl":
        if result.transcript is None:  # it never began, so no record was mirrored; readers still get an end
            writer = Writer()
            writer.mirror = console.write
            writer.append(
                msgspec.json.encode(
                    events.RunEnded(status=result.status, exit_code=result.exit_code, error=result.error)
                )
            )
    elif result.text.strip() and result.status in ("completed", "failed", "denied"):
        console.out(result.text)
