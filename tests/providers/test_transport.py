"""Deadlines, limits, connections and proxies."""

import asyncio
import socket
import ssl
import threading

import pytest

from agentcore.errors import ProviderError
from agentcore.providers import transport
from tests.providers.harness import CHAT, MAIN_MODELS, Talk, encoded, provider_for, talking
from tests.support.server import HttpError, ModelServer, Raw, Say, Stall
from tests.support.vendor_streams import reply_events


def stream_of(model, text="Done."):
    return b"".join(reply_events(encoded(model), Say(text), 1))


@pytest.mark.parametrize("model", MAIN_MODELS)
@pytest.mark.parametrize(
    "stall", [Stall(), Stall(pings=True), Say(delay=600)], ids=["silent", "pings", "no headers"]
)
async def test_a_stall_meets_the_idle_deadline(model, stall):
    async with talking(model, [stall], idle_timeout=0.1) as talk:
        with pytest.raises(ProviderError, match=r"no progress for 0\.1 s") as caught:
            await talk.step()
    assert (caught.value.code, caught.value.retryable) == ("timeout", True)


async def test_progress_moves_the_idle_deadline_but_not_the_total_one(monkeypatch):
    endless = b'data: {"choices": [{"delta": {"content": "more"}}]}\n\n'
    monkeypatch.setattr("tests.support.vendor_streams.PINGS", {"chat": endless})
    async with talking(CHAT, [Stall(pings=True)], idle_timeout=0.9, reply_timeout=1) as talk:
        with pytest.raises(ProviderError, match="not finished after 1 s"):
            await talk.step()


@pytest.mark.parametrize("model", MAIN_MODELS)
async def test_a_stream_left_open_after_its_end_does_not_hang(model):
    async with talking(model, [Raw(stream_of(model), hold=True), "Next."]) as talk:
        assert [(await talk.step()).message.text for _ in range(2)] == ["Done.", "Next."]


async def test_a_mislabelled_stream_is_read():
    async with talking(CHAT, [Raw(stream_of(CHAT), "text/plain")]) as talk:
        assert (await talk.step()).message.text == "Done."


async def test_a_reply_is_capped(monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 10_000)
    async with talking(CHAT, [Raw(b"data: " + b"x" * 20_000, hold=True)]) as talk:
        with pytest.raises(ProviderError, match="limit of 10,000 bytes"):
            await talk.step()


async def test_a_huge_error_body_is_not_read_to_its_end():
    async with talking(CHAT, [HttpError(500, " " * transport.MAX_ERROR_BYTES + "the end")]) as talk:
        with pytest.raises(ProviderError, match=r"HTTP 500: \(no message\)"):
            await talk.step()


async def test_many_conversations_are_in_flight_at_once():
    everyone = threading.Barrier(110, timeout=60)

    def reply(received):
        everyone.wait()
        return received.user_texts[0]

    async with talking(CHAT, reply) as talk:
        replies = await asyncio.gather(*(Talk(talk.provider, prompt=str(n)).step() for n in range(110)))
    assert [each.message.text for each in replies] == [str(n) for n in range(110)]


async def test_a_cancelled_send_leaves_the_provider_usable():
    async with talking(CHAT, [Raw(stream_of(CHAT).partition(b"[DONE]")[0][:-6], hold=True), "Next."]) as talk:
        task = asyncio.create_task(talk.step())
        while not talk.deltas:
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (await talk.step()).message.text == "Next."


@pytest.mark.parametrize("failure", [BrokenPipeError, TimeoutError])
async def test_a_listeners_exception_is_not_taken_for_the_servers(failure):
    class Broken:
        def append(self, delta):
            raise failure

    async with talking(CHAT, ["Done."]) as talk:
        talk.deltas = Broken()
        with pytest.raises(failure):
            await talk.step()


def test_a_closed_provider_works_in_another_event_loop():
    async def step_and_close():
        reply = await talk.step()
        await talk.provider.aclose()
        return reply.message.text

    with ModelServer(["One.", "Two."]) as server:
        talk = Talk(provider_for(CHAT, server.base_url("chat")))
        assert [asyncio.run(step_and_close()) for _ in range(2)] == ["One.", "Two."]


async def test_a_refused_connection_names_the_address_but_not_its_password():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(ProviderError, match=address) as caught:
            await Talk(provider_for(CHAT, f"http://me:hunter2@{address}/v1")).step()
    assert (caught.value.code, caught.value.retryable) == ("connection", True)
    assert "hunter2" not in caught.value.message


async def test_plain_http_loads_no_certificates(monkeypatch):
    monkeypatch.delattr(ssl, "create_default_context")
    monkeypatch.delattr("httpcore2.default_ssl_context")
    async with talking(CHAT, ["Done."]) as talk:
        assert (await talk.step()).message.text == "Done."


async def test_a_proxy_is_used_but_never_for_loopback():
    with ModelServer(["From the proxy."]) as proxy:
        environ = {"HTTP_PROXY": proxy.base_url("anthropic")}
        far = Talk(provider_for(CHAT, "http://model.invalid/v1", environ=environ))
        assert (await far.step()).message.text == "From the proxy."
        await far.provider.aclose()
        async with talking(CHAT, ["Direct."], environ=environ) as near:
            assert (await near.step()).message.text == "Direct."
    assert [each.path for each in proxy.requests] == ["http://model.invalid/v1/chat/completions"]


async def test_a_bad_proxy_setting_is_reported_without_its_password():
    provider = provider_for(
        CHAT, "http://model.invalid/v1", environ={"all_proxy": "ftp://me:hunter2@127.0.0.1"}
    )
    with pytest.raises(ProviderError, match="ALL_PROXY") as caught:
        await Talk(provider).step()
    assert not caught.value.retryable
    assert "hunter2" not in caught.value.message
