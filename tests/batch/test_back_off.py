from types import SimpleNamespace

import pytest

from agentcore import Agent
from agentcore.batch import shared_provider
from agentcore.batch.shared_provider import SharedProvider
from agentcore.providers import open_provider
from tests.support.server import HttpError, ModelServer


@pytest.fixture
def waits(monkeypatch):
    """The shared provider's sleeps, on a clock that only they move on."""
    taken, ticks = [], iter(range(10**9))

    async def sleep(seconds):
        taken.append(seconds)

    clock = SimpleNamespace(monotonic=lambda: sum(taken) + next(ticks) / 1e6)
    monkeypatch.setattr(shared_provider, "time", clock)
    monkeypatch.setattr(shared_provider, "asyncio", SimpleNamespace(sleep=sleep))
    return taken


async def one_job_for_each(replies, project):
    with ModelServer(replies) as server:
        inner = open_provider(server.model("chat"), base_url=server.base_url("chat"), environ={})
        shared = SharedProvider(inner)
        for _ in replies:
            async with Agent(shared, workspace=project.workspace, environ=project.env, retries=0) as agent:
                await agent.run("Do it.")
        await inner.aclose()
    return server.requests


async def test_one_jobs_429_holds_back_the_next_job(project, waits):
    requests = await one_job_for_each([HttpError(429, headers={"retry-after": "40"}), "A", "B"], project)
    assert len(waits) == 1
    assert 39 < waits[0] <= 50
    assert [request.connection for request in requests] == [1, 1, 1]


async def test_pauses_grow_until_a_request_succeeds(project, waits):
    await one_job_for_each([*[HttpError(429)] * 3, "A", HttpError(429), "B"], project)
    first, second, third, after_success = waits
    assert max(first, after_success) < second < third


@pytest.mark.parametrize("error", [HttpError(500), HttpError(429, headers={"retry-after": "86400"})])
async def test_other_failures_hold_nobody_back(project, waits, error):
    await one_job_for_each([error, "A"], project)
    assert waits == []
