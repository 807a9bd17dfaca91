"""Transcripts written record by record, through the real writer."""

import json

import msgspec

from agentcore import events
from agentcore.messages import AssistantMessage, Text, ToolResult, Usage, UserMessage
from agentcore.policy.rules import Effect
from agentcore.transcript.writer import Writer


def record(path, *records):
    """Gives the last line's hash. A record is an event, or a dict for a type that has no class."""
    writer = Writer()
    with open(path, "wb") as file:
        writer.mirror = file.write
        for each in records:
            writer.append(msgspec.json.encode(each))
    return writer.last_hash


def start():
    options = {"model": "test:model", "policy": "coding"}
    return events.RunStarted(format=1, version="1", workspace="/w", options=options, policy={}, sandbox=None)


def end(**fields):
    return events.RunEnded(**{"status": "completed", "exit_code": 0} | fields)


def prompt(text, agent=None):
    return events.MessageAdded(message=UserMessage.of(text), agent=agent)


def reply(text, agent=None):
    return events.MessageAdded(message=AssistantMessage((Text(text),)), agent=agent)


def request(step=1, tokens=1000, cost=0.01, agent=None):
    usage = Usage(input_tokens=tokens, cached_tokens=tokens // 2, output_tokens=100, cost_usd=cost)
    return events.ModelCalled(step=step, model="m", sha256="", bytes=1, seconds=1, usage=usage, agent=agent)


def decided(target, decision="allow", *, tool="bash", id="c1", arguments=None, **fields):
    kind = {"bash": "exec", "edit": "write", "write": "write"}.get(tool, "read")
    defaults = {"allowed": decision == "allow", "rule": f"{decision}-rule", "source": "policy.yaml:7"}
    return events.CallDecided(
        call_id=id,
        tool=tool,
        arguments=json.dumps(arguments or {"command" if tool == "bash" else "path": target}),
        effects=(Effect(kind, target),),
        decision=decision,
        kind=kind,
        subject=target,
        **defaults | fields,
    )


def finished(text, *, tool="bash", id="c1", agent=None, **fields):
    return events.CallFinished(tool=tool, result=ToolResult(id, tool, text, **fields), agent=agent)


def delegated(child, agent=None):
    return events.DelegationStarted(
        child=child, call_id="c1", task=f"task of {child}", model="m", agent=agent
    )


def returned(child, agent=None):
    return events.DelegationEnded(
        child=child, call_id="c1", status="completed", text="Found it.", usage=Usage(), agent=agent
    )


def family():
    """Two children at once and a grandchild, who all use their parent's call id."""
    return [
        decided("explore", tool="task"),
        delegated("sub-1"),
        delegated("sub-2"),
        decided("ls", agent="sub-1"),
        decided("git push", "deny", agent="sub-2"),
        finished("listed", agent="sub-1"),
        delegated("sub-1.sub-1", agent="sub-1"),
        decided("pwd", agent="sub-1.sub-1"),
        finished("not pushed", agent="sub-2", is_error=True),
        finished("/w", agent="sub-1.sub-1"),
        returned("sub-1.sub-1", agent="sub-1"),
        returned("sub-1"),
        returned("sub-2"),
        finished("explored", tool="task"),
    ]
