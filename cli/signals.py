"""The signals that ask us to stop. One handler has them from start to end, and only its answer changes.

This loads before they are handled, so it imports next to nothing.
"""

import atexit
import os
import signal
import sys
from collections.abc import Callable

_GRACE_SECONDS = 3

received: list[int] = []


class Interrupted(BaseException):
    pass


def _wait(number: int) -> None:
    """It is in `received`, for whoever answers next."""


_answer: Callable[[int], object] = _wait


def take_over() -> None:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        signal.signal(number, _handle)
        atexit.register(signal.signal, number, signal.SIG_IGN)  # Python would restore the deadly default
    atexit.register(signal.alarm, 0)
    sys.unraisablehook = _unraisable


def answer_with(answer: Callable[[int], object]) -> None:
    """It also gets a signal that came before."""
    global _answer
    _answer = answer
    if received:
        answer(received[0])


def hold() -> None:
    answer_with(_wait)


def wind_up() -> None:
    """From here on, a signal changes nothing of the outcome."""
    global _answer
    _answer = hurry


def interrupt(number: int) -> None:
    """Raises once, so that a second signal cannot break the clean-up after the first."""
    wind_up()
    raise Interrupted


def hurry(number: int) -> None:
    """Leaves time to tell the outcome. Only what is stuck, as on a stalled reader, is cut short."""
    if signal.getsignal(signal.SIGALRM) == signal.SIG_DFL:
        signal.signal(signal.SIGALRM, lambda *_: os._exit(128 + number))
        signal.alarm(_GRACE_SECONDS)


def _handle(number: int, _: object) -> None:
    received.append(number)
    _answer(number)


def _unraisable(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser. The signal is still in `received`."""
    if not isinstance(lost.exc_value, Interrupted):
        sys.__unraisablehook__(lost)
