"""A run's progress on stderr, as plain lines. `live.py` adds colour and a status line for terminals."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentcore import Result, events
from agentcore.messages import AssistantMessage, UserMessage
from agentcore.util.text import count, one_line, plain, some_names

from . import console


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.printed_already: set[str] = set()  # the codes of warnings that came before the run
        self._is_readonly = False
        self._denied: set[tuple[str | None, str]] = set()  # agents and their calls
        self._refused: set[tuple[str | None, str]] = set()  # agents and hosts
        self._is_set_up = False

    def __call__(self, event: events.Event) -> None:
        who = f"[{event.agent}] " if event.agent else ""
        match event:
            case events.RunStarted(options=options, sandbox=sandbox):
                self._is_readonly = options["policy"] == "readonly"
                confinement = f", sandbox {sandbox.backend or 'none'}" if sandbox else ""
                self._say(f"agent: {options['model']}, policy {options['policy']}{confinement}", "dim")
            case events.MessageAdded(message=AssistantMessage() as reply) if (
                reply.calls and reply.text.strip()
            ):
                self._say(f"  {who}{one_line(reply.text, 200)}", "italic")
            case events.MessageAdded(message=UserMessage(source="schema") as rejection):
                self._say(f"{who}answer rejected: {one_line(rejection.text, 200)}", "yellow")
            case events.CallDecided(allowed=True):
                target = event.effects[0].target if event.effects else event.arguments
                self._say(f"> {who}{event.tool} {one_line(target)}", "cyan")
            case events.CallDecided():
                self._denied.add((event.agent, event.call_id))
                self._deny(f"{who}{event.tool} {event.subject}", event.rule, event.reason)
            case events.ConnectionDecided(allowed=False) if (event.agent, event.host) not in self._refused:
                self._refused.add((event.agent, event.host))  # package managers try many times
                self._deny(f"{who}connection to {event.host}", event.rule, event.reason)
            case events.CallFinished(result=result) if result.is_error:
                if (event.agent, result.call_id) not in self._denied:
                    self._say(f"  {who}{one_line(result.text.rstrip().rpartition(chr(10))[2])}", "dim")
            case events.Retrying(error=error):
                self.show(
                    f"retry {event.attempt} in {event.wait_seconds:.1f} s: {one_line(error.message, 200)}",
                    "yellow",
                )
            case events.PrefixChanged(reason="compaction" | "overflow" | "requested", history=history):
                self._say(f"  {who}compacted the history to {count(len(history or ()), 'message')}", "dim")
            case events.TodosChanged():
                tasks = [task for phase in event.phases for task in phase.tasks]
                done = sum(task.status in ("completed", "cancelled") for task in tasks)
                current = "".join(f", now: {one_line(t.content)}" for t in tasks if t.status == "in_progress")
                self._say(f"  {who}todos: {done} of {len(tasks)} done{current}", "magenta")
            case events.SetupRan(exit_status=0) if self._is_set_up:
                self._say(f"setup passed again, on a fresh tree: {one_line(event.command)}", "green")
            case events.Checked(exit_status=0):
                self._is_set_up |= isinstance(event, events.SetupRan)
                self._say(f"{event.what} passed: {one_line(event.command)}", "green")
            case events.Checked():
                lines = plain(event.output).rstrip().split("\n")[-10:]
                tail = "".join(f"\n  | {_shortened(line.rstrip())}" for line in lines if line)
                when = " before any change" if event.what == "check" and not event.attempt else ""
                self._say(f"{event.what} failed{when}: {one_line(event.command)}{tail}", "yellow")
            case events.DelegationStarted():
                self._say(f"> {who}starts {event.child}: {one_line(event.task)}", "cyan")
            case events.DelegationEnded():
                self._say(f"  {who}{event.child} ended: {event.status}", "dim")
            case events.Notice() if event.code not in self.printed_already:
                self.show(f"warning: {who}{event.message}", "yellow")

    def summary(self, result: Result) -> None:
        """Print the error, if there is one, and the closing summary."""
        if result.error:
            self.show(f"error: {result.error.message}", "red")
        if self._quiet or result.transcript is None:
            return
        usage, changed = result.usage, result.changed_files
        cost = "" if usage.cost_usd is None else f", ${usage.cost_usd:.4f}"
        names = some_names(changed)
        headline = f"{result.status} (exit {result.exit_code}) after {count(result.steps, 'step')}"
        self.show(headline, "bold red" if result.exit_code else "bold green")
        self.show(
            f"  changed:    {count(len(changed), 'file')}{f': {one_line(names, 400)}' if changed else ''}"
        )
        denials = f"  denials:    {len(result.denials)}"
        if result.denials and self._is_readonly:
            denials += " (the policy is readonly unless you pass another, as in -p coding)"
        self.show(denials)
        spent = f"{usage.input_tokens:,} in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
        self.show(f"  tokens:     {spent}{cost}")
        self.show(f"  transcript: {result.transcript}")

    def show(self, line: str, style: str = "") -> None:
        console.err(line)

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hide the status line while a person is being asked."""
        yield

    def _say(self, line: str, style: str) -> None:
        if not self._quiet:
            self.show(line, style)

    def _deny(self, what: str, rule: str, reason: str | None) -> None:
        self.show(
            f"denied: {one_line(what)} (rule {rule}){f': {one_line(reason, 200)}' if reason else ''}", "red"
        )


def _shortened(line: str, width: int = 200) -> str:
    """Cut a line of output and mark the cut. Unlike `one_line`, this keeps its spaces."""
    return line if len(line) <= width else f"{line[: width - 1]}…"
