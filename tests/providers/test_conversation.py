"""Whole exchanges with every provider, against a server that refuses what the vendors refuse."""

import hashlib
from itertools import pairwise

import pytest
from msgspec import json
from msgspec.structs import replace

from agentcore.messages import AssistantMessage, Message, Reasoning, Usage, UserMessage
from tests.providers.harness import CLAUDE, GPT, MAIN_MODELS, MODELS, Talk, api_of, provider_for, talking
from tests.support.server import Call, Say, call

THINKING = Say("Looking. 🔎", [call("read", path="a"), call("read", path="é")], reasoning="Private thoughts.")


@pytest.mark.parametrize("model", MODELS)
async def test_parallel_calls_go_there_and_back(model):
    async with talking(model, [THINKING, Say("Done.", usage=(100, 7, 60))]) as talk:
        first, last = await talk.step(), await talk.step()

    assert [(each.name, each.arguments) for each in first.message.calls] == [
        ("read", '{"path": "a"}'),
        ("read", '{"path": "é"}'),
    ]
    assert (last.message.text, last.message.model, last.message.stop) == ("Done.", model, "end")
    assert last.usage == Usage(input_tokens=100, cached_tokens=60, output_tokens=7)
    assert (talk.streamed("text"), talk.streamed("reasoning")) == ("Looking. 🔎Done.", "Private thoughts.")
    got = talk.server.requests[1]
    assert (got.system, got.tool_names, got.user_texts) == ("Be brief.", ["read"], ["Go."])
    assert got.results == ["ran read", "ran read"]
    assert (got.body, hashlib.sha256(got.body).hexdigest()) == (talk.wire.body, talk.wire.sha256)


@pytest.mark.parametrize("model", MODELS)
async def test_each_request_extends_the_last_on_one_connection(model):
    async with talking(model, [THINKING, THINKING, "", Say("Hm.", reasoning=""), "Done."]) as talk:
        for _ in range(5):
            await talk.step()
            talk.messages.append(UserMessage.of("A note."))

    requests = talk.server.requests
    assert all(later.body.startswith(each.body[:-2]) for each, later in pairwise(requests))
    assert {each.connection for each in requests} == {1}


@pytest.mark.parametrize("model", MODELS)
async def test_reasoning_is_replayed_from_its_stored_form(model):
    async with talking(model, [THINKING, "Done."]) as talk:
        await talk.step()
        talk.messages, talk.memo = json.decode(json.encode(talk.messages), type=list[Message]), {}
        await talk.step()

    assert b"Private thoughts." in talk.wire.body
    assert b"skip_thought_signature" not in talk.wire.body


@pytest.mark.parametrize("how", ["turned off", "stripped", "another model"])
@pytest.mark.parametrize("model", MODELS)
async def test_a_request_without_its_reasoning_is_legal(model, how):
    async with talking(model, [THINKING, "Done."]) as talk:
        message = (await talk.step()).message
        if how == "stripped":
            talk.messages[1] = replace(message, parts=message.parts[1:])
        elif how == "another model":
            talk.messages[1] = replace(message, model=f"{model}-mini")
        await talk.step(system="A new prefix.", replay_reasoning=how != "turned off")

    assert isinstance(message.parts[0], Reasoning)
    assert b"Private thoughts." not in talk.wire.body


async def test_one_history_passes_through_every_provider():
    messages = [UserMessage.of("Go.")]
    for model in MODELS:
        async with talking(model, [THINKING]) as talk:
            talk.messages = messages
            await talk.step()

    assert len(talk.server.requests[0].results) == 2 * (len(MODELS) - 1)


@pytest.mark.parametrize("given", ["", "call00000"])
@pytest.mark.parametrize("model", MODELS)
async def test_empty_and_repeated_ids_become_unique_in_the_same_way_each_time(model, given):
    async with talking(model, lambda _: [Call("read", id=given)] * 2) as talk:
        again = Talk(provider_for(model, talk.server.base_url(api_of(model))))
        for each in (talk, again) * 3:
            await each.step()
        await again.provider.aclose()

    ids = [each.id for said in talk.messages if isinstance(said, AssistantMessage) for each in said.calls]
    assert len(set(filter(None, ids))) == 6
    assert again.messages == talk.messages


@pytest.mark.parametrize("model", MAIN_MODELS)
@pytest.mark.parametrize(
    ("stop", "last_arguments", "cut_off"),
    [
        ("length", '{"path": "a', [False, True]),
        ("length", "", [False, True]),
        ("length", "{}", [False, True]),
        ("refusal", "{}", [True, True]),
        ("end", "{not json", [False, False]),
    ],
)
async def test_unfinished_calls_are_marked_and_can_be_sent_back(model, stop, last_arguments, cut_off):
    calls = [call("read", path="a"), Call("read", last_arguments)]
    async with talking(model, [Say(calls=calls, stop=stop), "Done."]) as talk:
        message = (await talk.step()).message
        await talk.step()

    assert (message.stop, message.calls[1].arguments) == (stop, last_arguments)
    assert [each.cut_off for each in message.calls] == cut_off


@pytest.mark.parametrize(
    ("reason", "stop"), [("pause_turn", "pause"), ("model_context_window_exceeded", "length")]
)
async def test_stop_reasons_that_only_anthropic_has(reason, stop):
    async with talking(CLAUDE, [Say("So far", stop=reason)]) as talk:
        assert (await talk.step()).message.stop == stop


async def test_a_response_that_fills_its_cap_is_cut_off_whatever_the_server_says():
    async with talking(GPT, [Say(calls=[call("read")], usage=(10, 60))]) as talk:
        message = (await talk.step(max_output_tokens=60)).message
    assert (message.stop, message.calls[0].cut_off) == ("length", True)
