"""A command starts alike whether or not this Python's `posix_spawn` can make a session."""

import re
import signal

import pytest

from agentcore.sandbox import link
from tests.sandbox.stage import run_here
from tests.support.project import bash
from tests.support.replies import call

NO_SETSID = """
import posix
def refuse(*_, **__):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
posix.posix_spawn = refuse
"""
LOOK_AROUND = (
    "echo leads $$ $(cut -d' ' -f6 /proc/$$/stat); echo input $(readlink /proc/$$/fd/0); "
    "echo open $(ls /proc/self/fd); grep '^Sig' /proc/self/status; echo to-stderr >&2; exit 7"
)


@pytest.fixture(params=["spawn", "fork"], autouse=True)
def way_of_starting(request, monkeypatch):
    if request.param == "fork":
        monkeypatch.setattr(link, "_BOOTSTRAP", NO_SETSID + link._BOOTSTRAP)


async def test_a_command_leads_a_session_and_inherits_nothing_of_the_launcher(backend_stage):
    _, requests = await run_here(backend_stage, [bash(LOOK_AROUND), "Done."], sandbox=backend_stage.backend)
    [said] = requests[-1].results
    assert re.search(r"leads (\d+) \1\n", said)
    assert "input /dev/null\n" in said
    assert "open 0 1 2 3\n" in said  # the last is the folder that `ls` reads
    masks = {name: int(mask, 16) for name, mask in re.findall(r"Sig(Blk|Ign):\t(\w+)", said)}
    assert masks["Blk"] == 0
    assert not masks["Ign"] >> (signal.SIGPIPE - 1) & 1
    assert "to-stderr" in said and "7" in said.splitlines()[-1]


async def test_a_timeout_ends_what_left_the_process_group(project):
    slow = call("bash", command="(timeout 700 sleep 600 &); sleep 30", timeout=1)
    count = bash("sleep 0.2; echo left $(cat /proc/[0-9]*/comm | grep -c sleep)")
    _, requests = await run_here(project, [slow, count, "Done."], sandbox="bwrap")
    assert "left 0" in requests[-1].results[-1]
