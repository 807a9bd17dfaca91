"""The loopback server is worth trusting: the vendors' SDKs read it, and it refuses what it should."""

import json

import anthropic
import httpx2
import openai
import pytest

from tests.providers.harness import CHAT, CLAUDE, GPT, KEY, api_of, talking
from tests.support.server import ModelServer, Say, StreamError, call

SAY = Say("Let me look at it.", [call("read", path="a"), call("ls")], reasoning="Hm.", usage=(10, 5))
PROMPT = [{"role": "user", "content": "Go."}]


def client_of(kind, server, api):
    http = httpx2.Client(trust_env=False, verify=False)
    return kind(api_key=KEY, base_url=server.base_url(api), http_client=http, max_retries=0)


def by_anthropic(server):
    with (
        client_of(anthropic.Anthropic, server, "anthropic") as client,
        client.messages.stream(model="m", max_tokens=9, messages=PROMPT) as stream,
    ):
        message = stream.get_final_message()
    _, text, *calls = message.content
    return text.text, [(each.name, each.input) for each in calls], message.usage.output_tokens


def by_responses(server):
    with (
        client_of(openai.OpenAI, server, "openai") as client,
        client.responses.stream(model="m", input=PROMPT) as stream,
    ):
        response = stream.get_final_response()
    calls = [(each.name, json.loads(each.arguments)) for each in response.output[2:]]
    return response.output_text, calls, response.usage.output_tokens


def by_chat(server):
    with (
        client_of(openai.OpenAI, server, "chat") as client,
        client.chat.completions.stream(
            model="m", messages=PROMPT, stream_options={"include_usage": True}
        ) as stream,
    ):
        completion = stream.get_final_completion()
    message = completion.choices[0].message
    calls = [(each.function.name, json.loads(each.function.arguments)) for each in message.tool_calls]
    return message.content, calls, completion.usage.completion_tokens


@pytest.mark.parametrize("ask", [by_anthropic, by_responses, by_chat])
def test_the_sdks_read_its_replies_and_errors(ask):
    with ModelServer([SAY, StreamError("Too busy")]) as server:
        assert ask(server) == (SAY.text, [("read", {"path": "a"}), ("ls", {})], 5)
        with pytest.raises((anthropic.APIError, openai.APIError), match="Too busy"):
            ask(server)


@pytest.mark.parametrize(
    ("model", "old", "new", "problem"),
    [
        (CLAUDE, '"tool_use_id":"c00001000"', '"tool_use_id":"x"', "orphan"),
        (CLAUDE, "c00001000", "a.b", "illegal call id"),
        (CLAUDE, "c00001001", "c00001000", "unique"),
        (CLAUDE, ',{"type":"tool_result","tool_use_id":"c00001001","content":"ran ls"}', "", "unanswered"),
        (CLAUDE, "Let me look at it.", " ", "must not be empty"),
        (CLAUDE, "Hm.", "Ha.", "invalid signature"),
        (CLAUDE, "Be brief.", "Be long.", "different conversation"),
        (CLAUDE, "Go.", "Stop.", "different conversation"),
        (GPT, '"id":"msg_1_rs",', "", "following item"),
        (GPT, '"id":"rs_1"', '"id":"rs_2"', "encrypted content"),
        (GPT, '"call_id":"c00001000","output"', '"call_id":"x","output"', "orphan"),
        (CHAT, '"name":"ls"', '"name":"l.s"', "illegal tool name"),
        (CHAT, '"arguments":"{}"', '"arguments":"{"', "malformed"),
        (CHAT, '"role":"tool","tool_call_id":"c00001001"', '"role":"user"', "unanswered"),
        (CHAT, "Go.", r"\ud800", "malformed"),
        ("mistral:mistral-large", "c00001000", "call_1", "illegal call id"),
        ("deepseek:deepseek-v4", "reasoning_content", "other", "reasoning_content"),
        ("gemini:gemini-3", "extra_content", "other", "thought_signature"),
    ],
)
async def test_it_refuses_a_damaged_history(model, old, new, problem):
    async with talking(model, [SAY, "Done."]) as talk:
        await talk.step()
        await talk.step()
        good = talk.server.requests[1]
        damaged = type(good)(
            api_of(model), good.path, good.headers, good.body.replace(old.encode(), new.encode()), 1
        )
        assert talk.server.answer(damaged)[0].status == 400
        assert problem in talk.server.refusals.pop()


def test_it_wants_a_key():
    with ModelServer([]) as server:
        response = httpx2.post(
            f"{server.base_url('openai')}/responses", json={}, trust_env=False, verify=False
        )
    assert (response.status_code, server.refusals) == (401, ["missing API key"])


def test_a_failure_in_a_reply_function_reaches_the_test():
    body = {"model": "m", "stream": True, "messages": PROMPT}
    with (
        pytest.raises(ZeroDivisionError),
        ModelServer(lambda _: 1 / 0) as server,
        pytest.raises(httpx2.TransportError),
    ):
        httpx2.post(f"{server.base_url('chat')}/chat/completions", json=body, trust_env=False, verify=False)
