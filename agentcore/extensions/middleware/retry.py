"""Trying a failed model call again, where that can help."""

import asyncio
import time
from typing import Any

from ...contracts.extension import CallModel, Extension
from ...contracts.provider import ModelRequest, Reply, ReplyTimeout, RequestAdjusted
from ...contracts.run import Run
from ...errors import Failure, InvalidInput, ProviderError
from ...events import Retrying
from ...runtime.run import run_state

DEFAULT_RETRIES = 4
PATIENCE_SECONDS = 150.0  # by default, a busy server is tried for this long, however many retries that takes
FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
LONGEST_RETRY_AFTER = 300.0  # a server that asks for more is down, as far as a CI job is concerned

_BUSY = ("overloaded", "rate_limit")
_MAX_ADJUSTMENTS = 16  # more than a request has optional fields


class Retry(Extension):
    def __init__(self, retries: int | None = None) -> None:
        """A number of `retries` is exact. None is the default, which also waits out a busy server."""
        if retries is not None and retries < 0:
            raise InvalidInput(f"The number of retries cannot be {retries}. Give 0 or more.")
        self._retries = DEFAULT_RETRIES if retries is None else retries
        self._is_patient = retries is None

    def options(self) -> dict[str, Any]:
        return {"retries": self._retries}

    async def around_model(self, run: Run, request: ModelRequest, proceed: CallModel) -> Reply:
        failures: list[ProviderError] = []
        waited = 0.0
        while True:
            try:
                return await _send_until_accepted(run, request, proceed)
            except ProviderError as error:
                wait = self._wait_after(error, failures, waited)
                if wait is None or wait >= _seconds_left(run):
                    raise
                failures.append(error)
                record = Retrying(attempt=len(failures), wait_seconds=round(wait, 3), error=Failure.of(error))
                run_state(run).emit(record)
            await asyncio.sleep(wait)
            waited += wait

    def _wait_after(self, error: ProviderError, earlier: list[ProviderError], waited: float) -> float | None:
        """Return the seconds to wait before the next attempt, or None to give up."""
        attempt = len(earlier) + 1
        if not error.retryable or (error.retry_after or 0) > LONGEST_RETRY_AFTER:
            return None
        if isinstance(error, ReplyTimeout) and any(each.message == error.message for each in earlier):
            return None  # the model needs longer than it is given, and each attempt is paid for
        if attempt <= self._retries:
            return back_off(attempt) if error.retry_after is None else error.retry_after
        if self._is_patient and error.code in _BUSY and waited < PATIENCE_SECONDS:
            if error.retry_after is None:
                return back_off(attempt)
            return max(error.retry_after, back_off(attempt - self._retries))  # a wait of 0 must not spin
        return None


def back_off(attempt: int) -> float:
    """Return a wait that doubles with each attempt. The jitter spreads out jobs that failed together."""
    import random  # most runs never retry

    return min(FIRST_WAIT * 2.0 ** min(attempt - 1, 16), LONGEST_WAIT) * random.uniform(0.75, 1)


async def _send_until_accepted(run: Run, request: ModelRequest, proceed: CallModel) -> Reply:
    """Send again at once when the provider has left out a field that was refused. That uses up no retry."""
    for _ in range(_MAX_ADJUSTMENTS):
        try:
            return await proceed(request)
        except RequestAdjusted as refusal:
            run.warn(refusal.code, refusal.change)
    return await proceed(request)


def _seconds_left(run: Run) -> float:
    budget = run_state(run).shared.budget
    return budget.started + budget.limits.seconds - time.monotonic()
