import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcore.providers.text_protocol.fenced import Fenced
from agentcore.providers.text_protocol.syntax import MALFORMED
from agentcore.providers.text_protocol.tagged import Tagged

TAGGED, FENCED = Tagged(), Fenced()
both = pytest.mark.parametrize("syntax", [TAGGED, FENCED], ids=["tagged", "fenced"])

BODY = '{"name": "read", "arguments": {"path": "a"}}'
READ = ("read", {"path": "a"})
PIECES = [
    *("<tool_call>", "</tool_call>", "<tool_result>", "</tool_result>", "<think>", "Result:"),
    *("```", "````", "```tool\n", "```json\n", "\n```\n", "```python\n", "`", BODY, '"name":', '"args":'),
    *("{", "}", "[", "]", '"', "'", "\\", ",", "//", "\n", "\r\n", " ", "read", "1", '"\\ud800"', "null"),
]


def read(syntax, text, cut_short=False):
    answer, calls = syntax.read(text, {"read", "write"}, cut_short=cut_short)
    return answer, [MALFORMED if c.name == MALFORMED else (c.name, json.loads(c.arguments)) for c in calls]


@both
@given(content=st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_whatever_a_string_holds_arrives_unchanged(syntax, content):
    body = json.dumps({"name": "write", "arguments": {"content": content}}, ensure_ascii=False)
    text = f"First.\n{syntax.enclose(body)}\nAnd:\n{syntax.enclose(BODY)}\nDone."
    assert read(syntax, text) == ("First.", [("write", {"content": content}), READ])


@both
@pytest.mark.parametrize("made_up", ["<tool_result>x</tool_result>", "<tool_response>", "Observation: x"])
def test_a_made_up_result_is_dropped_with_what_builds_on_it(syntax, made_up):
    assert read(syntax, "\n".join([syntax.enclose(BODY), made_up, syntax.enclose(BODY)])) == ("", [READ])


@both
@pytest.mark.parametrize("around", ["It says <tool_result>\n{}\n</tool_result>", "<think>\n{}\n"])
def test_a_call_in_a_quoted_result_or_in_thinking_is_none(syntax, around):
    text = around.format(syntax.enclose(BODY))
    assert read(syntax, text) == (text, [])


@both
def test_no_part_of_a_call_runs(syntax):
    whole = syntax.enclose(BODY)
    for length in range(whole.index("{"), len(whole)):
        answer, (call,) = syntax.read(whole[:length], {"read"}, cut_short=True)
        assert answer == "" and call.cut_off
    assert read(syntax, f"{whole}\nand so on and", cut_short=True) == ("", [READ])


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{BODY}",
        f"<tool_call>{BODY} {BODY}</tool_call>",
        '<tool_call>{"name": "read", "args": {}}</tool_call>',
        '<tool_call>{"name": "read", "arguments": "{}"}</tool_call>',
        '<tool_call>{"name": "read", "arguments": {},}</tool_call>',
        f"<tool_call>read a</tool_call><tool_call>{BODY}</tool_call>",
    ],
)
def test_tagged_is_strict(text):
    assert read(TAGGED, text) == ("", [MALFORMED])


@pytest.mark.parametrize(
    "text",
    [
        f"```json\r\n{BODY}\r\n```\r\n",
        f"```TOOL_CALL {BODY}```",
        f"````tool\n[{BODY}]\n````",
        f"```tool\n{BODY}",
        f"```tool\n{BODY[:-1]}\n```",
        "```json\n{tool: 'read', // why not\n 'args': {'path': 'a',},}\n```",
        '```json\n{"action": "read", "action_input": "{\\"path\\": \\"a\\"}"}\n```',
        f'```json\n{{"id": "1", "type": "function", "function": {BODY}}}\n```',
        '```tool\n{"tool": "read", "path": "a"}\n```',
    ],
)
def test_fenced_is_lenient(text):
    assert read(FENCED, text) == ("", [READ])


def test_fenced_mends_strings_and_constants():
    text = """```tool\n{"name": "write", "input": {"a": "x\n\\d", "b": 'it\\'s "so"', "c": True}}\n```"""
    assert read(FENCED, text)[1] == [("write", {"a": "x\n\\d", "b": 'it\'s "so"', "c": True})]


@pytest.mark.parametrize(
    "text",
    [
        "```tool\nread a\n```",
        '```tool\n{"name": "write", "arguments": {"path": "a"}, "content": "b"}\n```',
        '```tool\n{"name": "write", "arguments": {"content": "a\n```\nb"}}\n```',
        '```json\n{"name": "read", "arguments": {"path" "a"}}\n```',
    ],
)
def test_fenced_does_not_guess(text):
    assert read(FENCED, text) == ("", [MALFORMED])


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"name": "read", "version": "1.0"}\n```',
        '```json\n{"name": "deploy", "parameters": {}}\n```',
        '```json\n{"name": "read", "description": "Reads.", "parameters": {}}\n```',
        '```json title="a"\n[1, 2, ...]\n```',
        "```json\n[]\n```",
        f"```python\n{BODY}\n```",
        f"````markdown\n```tool\n{BODY}\n```\n````",
        f"Write `<tool_call>` or ```tool``` around {BODY}",
    ],
)
@both
def test_an_ordinary_answer_holds_no_call_and_hides_none(syntax, text):
    assert read(syntax, text) == (text, [])
    assert read(syntax, f"{text}\n{syntax.enclose(BODY)}") == (text, [READ])


@both
def test_any_text_is_read_without_an_exception(syntax):
    chance = random.Random(0)
    for _ in range(4000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(16)))
        if chance.random() < 0.5:
            text = syntax.enclose(BODY.replace(chance.choice(['"a"', '"read"', "}}", BODY]), text))
        answer, calls = syntax.read(text, {"read"}, cut_short=chance.random() < 0.2)
        assert text.startswith(answer) and (calls or answer == text)
        assert all(isinstance(json.loads(call.arguments.encode()), dict) for call in calls)


@both
def test_long_repeats_take_linear_time(syntax):
    """Quadratic work on these would pass the time limit that every test has."""
    for piece in [
        "<tool_call>",
        "<tool_result",
        "```json\n'\n```\n",
        "`",
        " ",
        ", ",
        "[",
        '\\"',
        "'",
        "name ",
    ]:
        for start in ("", "```json\n", "<tool_call>"):
            text = start + piece * (100_000 // len(piece))
            assert read(syntax, text)[1] in ([], [MALFORMED])
