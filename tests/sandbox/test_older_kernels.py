"""With less of Landlock, mounts still hold by themselves, and the Landlock backend says what it lacks."""

import select
import socket

import pytest

from agentcore.sandbox import ruleset
from tests.sandbox.stage import LANDLOCK_ABI, Stage, run_here
from tests.support.project import bash, read_records

CONNECT = """python -IS -c 'import socket; socket.socket(socket.AF_UNIX).connect("../shelf/host.sock")'"""
POLICY = """\
version: 1
extends: coding
rules: [{decision: allow, read: ../shelf}, {decision: allow, net: example.org}]
"""


@pytest.mark.parametrize(
    ("backend", "abi"), [("bwrap", 0), ("firejail", 0), ("landlock", 3), ("landlock", 6)]
)
async def test_files_and_sockets_of_the_host_stay_closed(tmp_path_factory, monkeypatch, backend, abi):
    stage = Stage(tmp_path_factory.mktemp("stage"), backend)
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: min(abi, LANDLOCK_ABI))
    stage.outside("shelf/book", "<book>")
    stage.outside("secret", "<secret>")
    policy = stage.outside("p.yaml", POLICY)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(stage.root / "shelf/host.sock"))
        listener.listen()
        command = f"cat ../shelf/book ../secret; touch ../made ../shelf/made; {CONNECT}"
        result, requests = await run_here(
            stage, [bash(command), "Done."], policy, sandbox=backend, transcript=stage.root / "log"
        )
        assert select.select([listener], [], [], 0)[0] == []
    [said] = requests[-1].results
    assert "<book>" in said and "<secret>" not in said and "Traceback" in said
    assert not list(stage.root.rglob("made"))
    if backend == "landlock":
        not_held = " ".join(read_records(result.transcript)[0]["sandbox"]["not_held"])
        assert "forkserver does not work" in not_held
        assert ("can signal" in not_held) == ("no network despite" in not_held) == (abi == 3)


async def test_a_landlock_that_cannot_stop_truncation_is_refused(project, monkeypatch):
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: 2)
    result, _ = await run_here(project, ["Done."], sandbox="landlock")
    assert result.exit_code == 4 and "too old" in result.error.message
