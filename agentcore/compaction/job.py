"""What a compactor is given, and the pieces that compactors share."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from .. import tokens
from ..messages import AssistantMessage, Message, ToolResult


class CompactionJob(Struct, frozen=True):
    old: Sequence[Message]  # whole exchanges; the newest ones are kept as they are
    room: int  # the tokens that may take their place
    largest_request: int  # the tokens that `ask` can be given
    ask: Callable[
        [str, str], Awaitable[str]
    ]  # (system, prompt): the run's model with no tools, on its budget
    takes_images: bool


# Gives what stands in for `old`. If the user's words of this turn are missing from it, they are put in front.
Compactor = Callable[[CompactionJob], Awaitable[Sequence[Message]]]


def size(messages: Iterable[Message]) -> int:
    return sum(map(tokens.of_message, messages))


def shortened(text: str, characters: int) -> str:
    """Its start and its end."""
    if len(text) <= characters:
        return text
    half = max(1, characters // 2)
    return (
        f"{text[:half]}\n[... {len(text) - 2 * half:,} characters dropped to save room ...]\n{text[-half:]}"
    )


def as_text(messages: Iterable[Message], longest: int) -> Iterator[str]:
    """One entry for each message or call. No tool output or argument has more than `longest` characters."""
    for message in messages:
        if isinstance(message, ToolResult):
            yield f"Result{' (error)' * message.is_error}: {shortened(message.text, longest)}"
        elif isinstance(message, AssistantMessage):
            yield from [f"Agent: {shortened(message.text, longest * 4)}"] if message.text.strip() else ()
            yield from (f"Call: {call.name} {shortened(call.arguments, longest)}" for call in message.calls)
        elif not message.ephemeral:
            yield f"{message.source.capitalize()}: {message.text}"
