import json
import subprocess

import jsonschema
import msgspec
import pytest
import yaml

from agentcore.errors import ContextOverflow, InvalidInput, ProviderError
from agentcore.messages import Usage
from agentcore.providers import open_provider
from agentcore.providers.script import ScriptFile
from tests.providers.harness import Talk

REPLIES = """
- reasoning: Hm.
  text: Looking.
  calls:
    - {tool: read, args: {path: a.txt, limit: 5}}
    - {tool: read, args: '{"broken'}
    - tool: ls
- {text: Half, stop: length, usage: {input_tokens: 10, output_tokens: 2}, delay: 0.001}
- Done.
"""


@pytest.fixture
def script(tmp_path):
    def load(text):
        (tmp_path / "script.yaml").write_text(text)
        return open_provider(f"script:{tmp_path / 'script.yaml'}")

    return load


@pytest.mark.parametrize("prefix", ["", "replies:"])
async def test_replies_are_played_in_order_until_they_run_out(script, prefix):
    talk = Talk(script(prefix + REPLIES))
    first, second, third = [await talk.step() for _ in range(3)]

    assert [(each.id, each.name, each.arguments) for each in first.message.calls] == [
        ("call_1", "read", '{"path": "a.txt", "limit": 5}'),
        ("call_2", "read", '{"broken'),
        ("call_3", "ls", "{}"),
    ]
    assert (second.message.stop, second.usage) == ("length", Usage(10, output_tokens=2))
    assert third.usage.input_tokens > first.usage.input_tokens > 0
    assert (talk.streamed("reasoning"), talk.streamed("text")) == ("Hm.", "Looking.HalfDone.")
    assert json.loads(talk.wire.body)["messages"][0] == {"role": "system", "content": "Be brief."}
    with pytest.raises(
        ProviderError, match=r"script\.yaml: the script ran out after 3 model calls"
    ) as caught:
        await talk.step()
    assert not caught.value.retryable


async def test_each_conversation_has_its_own_place(script):
    provider = script("replies: [1, 2]\nconversations: [{when: review, replies: [a, b]}]")
    talks = [Talk(provider, prompt=prompt) for prompt in ("Fix it", "Please review it", "Fix it")]
    assert [(await talk.step()).message.text for talk in talks * 2] == list("1a12b2")


async def test_an_error_uses_up_its_reply(script):
    talk = Talk(
        script("""
        - error: Broken.
        - error: {message: Busy., code: overloaded, retryable: true, retry_after: 2}
        - error: {message: Too long., code: context}
        - Done.
        """)
    )
    errors = []
    for kind in (ProviderError, ProviderError, ContextOverflow):
        with pytest.raises(kind) as caught:
            await talk.step()
        errors.append(caught.value)

    assert [(each.message, each.retryable) for each in errors[:2]] == [("Broken.", False), ("Busy.", True)]
    assert (errors[1].code, errors[1].retry_after) == ("overloaded", 2)
    assert (await talk.step()).message.text == "Done."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- Hi\n- txt: Hi\n", r"script\.yaml:2: Unknown key 'txt'\. Did you mean 'text'"),
        ("- Hi\n- calls:\n  - args: {}\n", r"script\.yaml:3: .*tool"),
        ("- delay: -1\n", r"script\.yaml:1: .*delay"),
        ("- stop: never\n", r"script\.yaml:1: 'never' is not known"),
        ("", r"script\.yaml:1: The script has no replies"),
    ],
)
def test_a_mistake_has_a_file_and_a_line(script, text, words):
    with pytest.raises(InvalidInput, match=words):
        script(text)


async def test_a_script_may_come_from_a_commit(tmp_path):
    (tmp_path / "s.yaml").write_text("- Committed.")
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "s.yaml"], [*identity, "commit", "-qm", "Add"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    (tmp_path / "s.yaml").write_text("- Edited.")
    provider = open_provider("script:git:HEAD:s.yaml", repository=str(tmp_path))
    assert (await Talk(provider).step()).message.text == "Committed."


def test_the_type_gives_a_schema_that_fits_the_format():
    validator = jsonschema.Draft202012Validator(msgspec.json.schema(ScriptFile))
    assert validator.is_valid(yaml.safe_load(REPLIES))
    assert validator.is_valid(yaml.safe_load("replies:" + REPLIES))
    assert not validator.is_valid([{"txt": "Hi"}])
