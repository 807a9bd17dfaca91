"""Ordinary work runs inside under `coding`, within the policy's limits."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentcore.sandbox.ruleset import ABI_UNIX_SOCKETS
from tests.sandbox.stage import LANDLOCK_ABI, Stage, require

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
SUITE = """\
import asyncio, multiprocessing, os, pathlib, socket, sys

def test_interpreter():
    assert "pythons" in os.path.realpath(sys.executable)

def test_temporary_folder(tmp_path):
    (tmp_path / "file").write_text("")

def test_asyncio():
    async def run():
        return await (await asyncio.create_subprocess_exec("true")).wait()
    assert asyncio.run(run()) == 0

def test_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(abs, [-1]) == 1

def test_forkserver():
    import multiprocessing.util
    multiprocessing.util.get_temp_dir = lambda: "."  # $TMPDIR is longer here than a socket's path may be
    process = multiprocessing.get_context("forkserver").Process(target=abs, args=[-1])
    process.start()
    process.join()
    assert process.exitcode == 0

def test_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
"""
LIMITS = "version: 1\nextends: coding\nlimits: {processes: 10, memory: 200MB, file_size: 1MB}\n"
GREEDY = {
    "processes": "for i in {1..20}; do sleep $NAP & done; wait",
    "memory": "python -IS -c 'import mmap; mmap.mmap(-1, 400 << 20, mmap.MAP_PRIVATE)'",
    "file size": "head -c 3000000 /dev/zero > big",
}
# RLIMIT_DATA does not count a mapping that grows down, so only the count of resident memory can stop this.
RESIDENT = """python -IS -c 'import mmap, time
pages = mmap.mmap(-1, 250 << 20, mmap.MAP_PRIVATE | 0x100 | mmap.MAP_POPULATE)
time.sleep(60)'"""


def make_venv(stage):
    """Its Python lives under the home folder, where only the link from the workspace leads."""
    installation = stage.home / "pythons/3"
    for folder in ("bin", "lib"):
        (installation / folder).mkdir(parents=True)
    shutil.copy(sys.executable, installation / "bin/python")
    (installation / "lib" / PYTHON).symlink_to(Path(sysconfig.get_path("stdlib")).resolve())
    stage.write(".venv/pyvenv.cfg", f"home = {installation}/bin\n")
    stage.write(f".venv/lib/{PYTHON}/site-packages/tools.pth", sysconfig.get_path("purelib"))
    (stage / ".venv/bin").mkdir()
    (stage / ".venv/bin/python").symlink_to(installation / "bin/python")


@pytest.fixture(scope="module")
def worked(new_stage):
    require("cc", "npm", "java")
    stage = new_stage()
    make_venv(stage)
    stage.write("test_inside.py", SUITE)
    stage.write("package.json", json.dumps({"scripts": {"test": "node test.js"}}))
    stage.write(
        "test.js", "require('fs').promises.readFile('package.json').then(() => console.log('node ok'))"
    )
    stage.write("main.c", '#include <stdio.h>\nint main(void) { puts("c ok"); }\n')
    commands = {
        "pytest": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -v --tb=line --assert=plain",
        "npm": "npm test --silent --no-update-notifier",
        "c": "cc main.c -o main && ./main",
        "sanitizer": "cc -fsanitize=address main.c -o checked && ./checked",
        "java": "java -version",
        "host name": 'getent hosts "$(uname -n)"',
    }
    return SimpleNamespace(stage=stage, said=stage.commands(commands).said)


@pytest.mark.parametrize(
    "test", ["interpreter", "temporary_folder", "asyncio", "fork", "forkserver", "loopback"]
)
def test_python_in_a_virtual_environment(worked, test):
    lacking = test == "loopback" or (test == "forkserver" and LANDLOCK_ABI < ABI_UNIX_SOCKETS)
    outcome = "FAILED" if lacking and not worked.stage.has_mounts else "PASSED"
    assert f"test_{test} {outcome}" in worked.said["pytest"]


def test_node_a_compiler_and_the_jvm(worked):
    assert (worked.said["npm"], worked.said["c"]) == ("node ok", "c ok")
    assert "Runtime Environment" in worked.said["java"]


def test_a_sanitizer_may_map_more_than_the_default_limit_on_memory(worked):
    assert worked.said["sanitizer"] == "c ok"


def test_the_host_name_that_bwrap_gives_resolves(worked):
    assert "localhost" in worked.said["host name"] or worked.stage.backend != "bwrap"


def test_limits_on_processes_memory_and_file_size(backend_stage):
    policy = backend_stage.outside("limits.yaml", LIMITS + "env: {set: {NAP: '60'}}\n")
    said = backend_stage.commands(
        GREEDY | {"resident": RESIDENT, "afterwards": "echo alive"}, policy=policy
    ).said
    assert "the policy allows 10 processes" in said["processes"]
    assert "Cannot allocate memory" in said["memory"] and "The policy limits" in said["memory"]
    assert "allows each 200 MB of memory" in said["resident"] and "Exit status 137" in said["resident"]
    assert (backend_stage / "big").stat().st_size <= 1 << 20
    assert said["afterwards"] == "alive"


def test_control_the_default_limits_allow_the_same(tmp_path):
    stage = Stage(tmp_path, "bwrap")
    said = stage.commands({name: f"NAP=0.3; {command}" for name, command in GREEDY.items()}).said
    assert set(said.values()) == {"(no output)"} and (stage / "big").stat().st_size == 3_000_000
