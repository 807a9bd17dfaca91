"""Opening a large session."""

import time
from statistics import median

import msgspec

from agentcore import Agent, events
from agentcore.messages import AssistantMessage, Text, ToolCall, ToolResult, Usage, UserMessage
from agentcore.transcript.writer import Writer
from tests.bench.bench import scratch_project
from tests.bench.report import Row


def run(bench):
    megabytes = bench.size(100, quick=2)
    for output in (300, 3000):
        with scratch_project() as project:
            path = project.root / "session.jsonl"
            lines = _write_session(path, megabytes << 20, output)
            [times] = bench.interleave([lambda project=project, path=path: _open(project, path)])
        yield Row(f"Opening a session of {megabytes} MB in {lines:,} records", median(times), "s", "under 2")


def _open(project, path):
    started = time.perf_counter()
    assert Agent("anthropic:any", workspace=project.workspace, session=path, environ=project.env).history
    return time.perf_counter() - started


def _write_session(path, size, output):
    call = ToolCall("call_1", "bash", '{"command": "make test"}')
    decision = {"decision": "allow", "allowed": True, "kind": "exec", "rule": "any-command", "source": None}
    step = [
        events.ModelCalled(step=1, model="m", sha256="0" * 64, bytes=1, seconds=1, usage=Usage()),
        events.MessageAdded(message=AssistantMessage((Text("Next."), call))),
        events.CallDecided(
            call_id=call.id, tool="bash", arguments=call.arguments, effects=(), subject="make", **decision
        ),
        events.CallFinished(
            tool="bash", result=ToolResult(call.id, "bash", "a line of output\n" * (output // 17))
        ),
    ]
    turn = [
        events.RunStarted(format=1, version="", workspace="", options={}, policy={}, sandbox=None),
        events.MessageAdded(message=UserMessage.of("Go on.")),
        *step * 10,
        events.RunEnded(status="completed", exit_code=0),
    ]
    writer = Writer(str(path))
    writer.open()
    while writer.size < size:
        for record in turn:
            writer.append(msgspec.json.encode(record))
    writer.close()
    return writer.seq
