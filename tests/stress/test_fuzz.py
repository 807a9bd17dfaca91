"""Each parser gets garbage and damaged samples, and gives a sound value or its own kind of refusal.

FUZZ_EXAMPLES=50000 tries many.
"""

import json
import os
import random
from pathlib import Path

import h11
import msgspec
import pytest

from agentcore.errors import InvalidInput, ProviderError, ToolError
from agentcore.extensions.anchored.extension import AnchoredEdit, AnchoredEdits
from agentcore.extensions.anchored.splicing import apply_edits, lines_of
from agentcore.policy.hosts import Host
from agentcore.policy.rules import Rule
from agentcore.policy.shell import CommandRules
from agentcore.providers.text_protocol.fenced import Fenced
from agentcore.providers.text_protocol.tagged import Tagged
from agentcore.transcript.reader import read_whole_lines
from tests.network import test_request as proxy
from tests.providers.harness import MAIN_MODELS, api_of, decode, encoded
from tests.support.server import Say, call
from tests.support.vendor_streams import reply_events

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "300"))
FIXTURES = Path(__file__).parents[1] / "fixtures"
TROUBLE = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'`\\$(){}[]<>:,;|&#@%-.019\xff"),
    *(b"null", b"1e999", b"9" * 30, b"\\ud800", b"\xef\xbb\xbf", "\u2028".encode(), b"[" * 2000),
]


def damaged(*samples):
    chance = random.Random(0)
    for _ in range(EXAMPLES):
        data = bytearray(chance.choice(samples) if chance.random() < 0.9 else chance.randbytes(80))
        for _ in range(chance.choice([1, 1, 2, 6])):
            at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
            piece = chance.choice(
                [b"", chance.randbytes(1), chance.choice(TROUBLE), data[other : other + 30]]
            )
            data[at : at + chance.choice([0, 1, 1, 8, len(data)])] = piece
        yield bytes(data)


def survivors(parse, refusal, *samples):
    """Each damaged input that is not refused, with what it was read as."""
    found = []
    for data in damaged(*samples):
        try:
            found.append((data, parse(data)))
        except refusal:
            continue
        except Exception as error:
            error.add_note(f"The input: {data!r}")
            raise
    assert found
    return found


@pytest.mark.parametrize("model", MAIN_MODELS)
def test_a_stream_reads_the_same_however_it_is_split(model):
    say = Say("Naïve 🙂", [call("read", path="é")], reasoning="Let me think.")
    api, sample = api_of(model), b"".join(reply_events(encoded(model), say, 1))
    for data, reply in survivors(lambda data: decode(api, data), ProviderError, sample):
        pieces = [data[at : at + 37] for at in range(0, len(data), 37)]
        assert msgspec.json.encode(decode(api, *pieces)) == msgspec.json.encode(reply), data


def test_every_command_gets_a_decision():
    rules = CommandRules([Rule("deny", "exec", ("git push",)), Rule("allow", "exec", ("ls",))], (), ())
    samples = [
        b'cd src && for f in *.py; do grep -n "$(basename "$f")" < in >> ../out 2>&1; done | sort',
        b"env -S 'A=1 timeout 5' bash -c 'git -C . push' || find . -exec rm {} + ; echo $'\\x41' {a,b}",
        b"f() { case ${1:-x} in a) ls;; esac; }; cat <<EOF\n`f` $((1 + a[0]))\nEOF\n[[ -f <(ls) ]]",
    ]
    for data, judged in survivors(lambda data: rules.judge(data.decode(errors="replace")), (), *samples):
        assert judged.decisions, data


@pytest.mark.parametrize("syntax", [Tagged(), Fenced()], ids=["tagged", "fenced"])
def test_calls_in_text_have_objects_as_arguments(syntax):
    def read(data):
        return syntax.read(data.decode(errors="replace"), {"read"}, cut_short=False)

    body = syntax.enclose('{"name": "read", "arguments": {"path": "a\\n", "limit": [1, 2.5]}}')
    for data, (_, calls) in survivors(read, (), f"I will look.\n{body}\n{body}".encode()):
        assert all(isinstance(json.loads(each.arguments.encode()), dict) for each in calls), data


def test_anchored_edits_land_inside_the_file():
    def edit(data):
        edits = tool.parse(data.decode(errors="replace")).edits
        return apply_edits(b"one\r\ntwo\ncaf\xe9\nfour\nfive", edits, lambda text: text)

    tool = AnchoredEdit(AnchoredEdits())
    edits = [
        {"op": "replace", "start": 1, "end": 2, "text": "a new line\nand another"},
        {"op": "insert_after", "start": 5, "text": "the last line"},
        {"op": "delete", "start": 4},
    ]
    sample = json.dumps({"path": "f", "tag": "AB12", "edits": edits}).encode()
    for data, (content, places) in survivors(edit, ToolError, sample):
        assert all(0 < number <= len(lines_of(content)) for place in places for number in place), data


def test_the_proxy_passes_on_what_it_judged():
    samples = [
        b"CONNECT example.org:443 HTTP/1.1\r\nHost: example.org\r\n\r\n",
        b"POST http://user@example.org:8080/a?b=c HTTP/1.0\r\nContent-Length: 12\r\nAccept: */*\r\n\r\n",
        b"GET http://[2001:db8::1]/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
    ]
    for data, request in survivors(proxy.parse, (ValueError, h11.RemoteProtocolError), *samples):
        if request.is_tunnel:
            assert Host.parse(str(request.host)) == request.host, data
        else:
            assert proxy.parse(proxy.encoded(request.forwarded(to_proxy=True))) == request, data


@pytest.mark.parametrize("name", ["transcript.jsonl", "session.jsonl"])
def test_of_a_damaged_transcript_only_the_last_line_read_can_differ(tmp_path, name):
    """Nothing follows that line to vouch for it."""

    def read(data):
        (tmp_path / name).write_bytes(data)
        return [line.raw for line in read_whole_lines(tmp_path / name)]

    sample = (FIXTURES / "format-1" / name).read_bytes()
    for data, lines in survivors(read, InvalidInput, sample):
        assert lines[:-1] == sample.splitlines()[: max(len(lines) - 1, 0)], data
