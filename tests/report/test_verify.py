import pytest

from agentcore import InvalidInput
from agentcore.report.verify import verify
from agentcore.transcript.reader import read_transcript
from tests.report.recording import end, record, reply, start


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


@pytest.fixture
def sha256(path):
    return record(path, start(), reply("one"), {"type": "weather"}, reply("two"), end(text="done"))


def rewrite(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


def test_an_intact_file_passes_even_as_an_editor_saves_it(path, sha256):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    found = verify(path, sha256.upper())
    assert (found.ok, found.lines, found.runs, found.finished, found.sha256) == (True, 5, 1, True, sha256)


@pytest.mark.parametrize(
    ("change", "bad_lines"),
    [
        (lambda lines: [line.replace(b"one", b"1") for line in lines], (2, 3)),
        (lambda lines: [line.replace(b"coding", b"docs") for line in lines], (1, 2)),
        (lambda lines: lines[:2] + lines[3:], (3,)),
        (lambda lines: lines[1:], (1,)),
        (lambda lines: lines[:2] + lines[1:], (3,)),
        (lambda lines: [*lines[:3], b"\xff\n", *lines[3:]], (4,)),
        (lambda lines: [*lines[:4], lines[4][:40]], (5,)),
        (lambda lines: [b"hello\n"], (1,)),
        (lambda lines: [], (1,)),
    ],
)
def test_the_first_bad_line_is_named(path, sha256, change, bad_lines):
    rewrite(path, change)
    found = verify(path)
    assert (found.ok, found.bad_lines) == (False, bad_lines)
    assert found.message.startswith(f"{path}:{bad_lines[0]}: ")


def test_only_the_hash_catches_a_changed_last_line(path, sha256):
    rewrite(path, lambda lines: [line.replace(b"done", b"gone") for line in lines])
    assert verify(path).ok
    assert verify(path, sha256).bad_lines == (5,)


def test_only_the_hash_catches_a_removed_end(path, sha256):
    rewrite(path, lambda lines: lines[:3])
    assert verify(path).ok and "no run.end" in verify(path).message
    assert not verify(path, sha256).ok


def test_the_hash_of_an_earlier_line_is_told_apart(path):
    record(path, start(), end(), start(), end())
    found = verify(path, list(read_transcript(path))[1].sha256)
    assert (found.ok, found.matched_line, found.runs) == (False, 2, 2)
    assert "earlier line, 2" in found.message


def test_an_empty_hash_as_from_an_unset_variable_fails(path, sha256):
    assert not verify(path, "").ok


def test_a_missing_file_is_an_error_and_not_a_verdict(path):
    with pytest.raises(InvalidInput, match="cannot read it"):
        verify(path)
