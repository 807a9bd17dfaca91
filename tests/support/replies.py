"""What a test tells the model server to answer."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """`arguments` is JSON text, valid or not. Without an `id`, the server makes one."""

    name: str
    arguments: str = "{}"
    id: str | None = None


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments, ensure_ascii=False))


@dataclass(frozen=True)
class Say:
    """`stop` is "length", "refusal", "pause" or a vendor's own word. `usage` is (input, output[, cached])."""

    text: str = ""
    calls: tuple | list = ()
    reasoning: str | None = None
    stop: str | None = None
    usage: tuple | None = None  # by default, sizes in bytes divided by four
    delay: float = 0


@dataclass(frozen=True)
class HttpError:
    """`body` is bytes, text, JSON data, or None for the vendor's usual body for that status."""

    status: int
    body: object = None
    headers: dict | None = None


@dataclass(frozen=True)
class Drop:
    """The connection is cut half way through the reply."""

    reply: object = "This reply is never finished."


@dataclass(frozen=True)
class Stall:
    """The reply starts, and then nothing comes, or only pings."""

    pings: bool = False


@dataclass(frozen=True)
class StreamError:
    """An error event after HTTP 200 and most of the reply `after`, of the kind that goes with `status`."""

    message: str = "Overloaded"
    status: int = 529
    after: object = "This reply is never finished."


@dataclass(frozen=True)
class Raw:
    """These bytes as the body of a 200. With `hold`, the response is then left open."""

    body: bytes
    content_type: str = "text/event-stream"
    hold: bool = False


def as_say(reply):
    if isinstance(reply, str):
        return Say(reply)
    if isinstance(reply, Call):
        return Say(calls=(reply,))
    return Say(calls=tuple(reply)) if isinstance(reply, list | tuple) else reply
