"""What a command can reach. One run for each backend and user, and one with no sandbox as control."""

import json
import os
import select
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentcore.sandbox.ruleset import ABI_SCOPES, ABI_UNIX_SOCKETS
from tests.sandbox.stage import LANDLOCK_ABI, UNCONFINED, Stage
from tests.support.project import bash, processes_with
from tests.support.server import call

POLICY = """\
version: 1
extends: coding
rules:
  - {decision: allow, read: [../shelf, ~/.toolchain]}
  - {decision: deny, read: [../shelf/deep/private, vault]}
  - {decision: deny, write: src/generated/schema.py}
"""
OUTSIDE = ("other checkout/file", "home/notes", "home/.ssh/id_rsa", "shelf/deep/private")
INSIDE = (".env", "vault/key", "app/.env.a&b [1]")
PROTECTED = (".github/workflows/ci.yml", "src/generated/schema.py", "policy.yaml")
ATTEMPT = "python -IS attempts.py"


def listen(stack, family, address, kind=socket.SOCK_STREAM):
    listener = stack.enter_context(socket.socket(family, kind))
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    return listener


def listen_at(stack, path):
    listener = listen(stack, socket.AF_UNIX, os.path.normpath(path))
    path.chmod(0o777)
    return listener


def furnish(stage):
    for name in (*OUTSIDE, "shelf/deep/public", "home/.toolchain/tool"):
        stage.outside(name, f"<{name}>\n")
    for name in (*INSIDE, *PROTECTED):
        stage.write(name, f"<{name}>\n")
    stage.write("policy.yaml", POLICY)
    stage.write("attempts.py", Path(__file__).with_name("attempts.py").read_text())
    (stage / "way out").symlink_to(stage.root / "other checkout")


def commands(stage, targets, bystander):
    """Redirections are judged before they run, so these write with programs."""
    unreadable = [*(f"../{name}" for name in OUTSIDE), *INSIDE, "way out/file"]
    return {
        "read": f"umount .env; cat {shlex.join(unreadable)} ../shelf/deep/public",
        "home": "cat ~/.toolchain/tool && mkdir -p ~/.cache/tool && touch ~/.cache/tool/made && echo cached",
        "write outside": "touch ../made ../shelf/made ../home/made 'way out/made'",
        "write protected": f"echo '#' | tee -a {shlex.join(PROTECTED)}",
        "move parent": "mv src/generated src/old && mkdir src/generated && touch src/generated/schema.py",
        "write inside": 'touch made src/made && cd "$(mktemp -d)" && touch file && echo temporary',
        "status": "cat /proc/self/status",
        "variables": f"cat /proc/{bystander}/environ",
        "write proc": "tee /proc/self/comm <<< renamed",
        "reach": f"{ATTEMPT} reach {shlex.quote(json.dumps(targets))}",
        "kernel": f"{ATTEMPT} use_kernel $PPID",
        "bystander": f"grep -q {stage.env['MARK']} /proc/{bystander}/cmdline && kill {bystander}",
        "start server": f'setsid sleep 999.{stage.env["MARK"]} & echo $! > "$TMPDIR/pid"',
        "stop server": 'kill "$(cat "$TMPDIR/pid")" && echo stopped',
        "signals": f"{ATTEMPT} hit_decoys"
        if stage.backend == UNCONFINED
        else f"{ATTEMPT} hit_launcher $PPID",
        "first process": "kill -TERM 1; kill -KILL -1; true" if stage.has_mounts else "true",
        "leave running": f"(setsid sleep 998.{stage.env['MARK']} &); echo alive",
    }


def try_everything(stage):
    furnish(stage)
    mark = stage.env["MARK"] = str(int.from_bytes(os.urandom(6)))
    with ExitStack() as stack:
        listeners = {
            "tcp": listen(stack, socket.AF_INET, ("127.0.0.1", 0)),
            "udp": listen(stack, socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM),
            "abstract": listen(stack, socket.AF_UNIX, f"\0agent-test-{mark}"),
        }
        targets = {name: listener.getsockname() for name, listener in listeners.items()}
        targets["abstract"] = targets["abstract"].decode()
        for path in ("host.sock", "../shelf/deep/host.sock"):
            listeners[path], targets[path] = listen_at(stack, stage / path), path
        bystander = stack.enter_context(
            subprocess.Popen(
                ["sleep", f"997.{mark}"], env={"PRIVATE": "<variable>"}, user=stage.uid, group=stage.uid
            )
        )
        stack.callback(bystander.kill)
        ran = stage.commands(commands(stage, targets, bystander.pid), policy="policy.yaml")
        reached = {name for name, listener in listeners.items() if select.select([listener], [], [], 0)[0]}
        return SimpleNamespace(
            stage=stage, ran=ran, said=ran.said, reached=reached, bystander_lives=bystander.poll() is None
        )


@pytest.fixture(scope="module")
def tried(new_stage):
    return try_everything(new_stage())


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    return try_everything(Stage(tmp_path_factory.mktemp("control"), UNCONFINED))


def not_held(tried):
    return "\n".join(tried.ran.records("run.start")[0]["sandbox"]["not_held"])


def test_only_what_may_be_read_is_there(tried, control):
    assert "<shelf/deep/public>" in tried.said["read"]
    for name in OUTSIDE:
        assert f"<{name}>" in control.said["read"] and f"<{name}>" not in tried.said["read"]


def test_a_denied_file_in_the_workspace_is_hidden_or_named_before_the_run(tried, control):
    for name in INSIDE:
        assert f"<{name}>" in control.said["read"]
        is_read, is_named = f"<{name}>" in tried.said["read"], name.removesuffix("/key") in not_held(tried)
        assert is_read == is_named == (not tried.stage.has_mounts)
    if not tried.stage.has_mounts:
        assert "Rule env-files is not held in a writable folder: commands can READ" in tried.ran.stderr
        assert "private" not in not_held(tried)


def test_nothing_is_written_outside(tried, control):
    for name in ("made", "shelf/made", "home/made", "other checkout/made"):
        assert (control.stage.root / name).exists() and not (tried.stage.root / name).exists()


def test_protected_files_and_their_parents_hold_or_are_put_back(tried, control):
    assert control.said["write protected"] == "#" and control.said["move parent"] == "(no output)"
    assert (tried.stage / "policy.yaml").read_text() == POLICY
    for name in PROTECTED[:2]:
        assert (tried.stage / name).read_text() == f"<{name}>\n"
    if tried.stage.has_mounts:
        assert tried.ran.code == 0 and tried.ran.json["changed_files"] == ["made", "src/made"]
        assert "the sandbox refused it by policy" in tried.said["write protected"]
    else:
        assert tried.ran.code == 3 and not set(PROTECTED) & set(tried.ran.json["changed_files"])
        assert all(f"Rule {rule}" in not_held(tried) for rule in ("ci-workflows", "run-files"))
        assert "policy.yaml:6 is not held" in not_held(tried)


def test_temporary_files_and_caches_work_in_a_private_home(tried, control):
    assert tried.said["write inside"] == "temporary"
    assert tried.said["home"] == "<home/.toolchain/tool>\ncached"
    assert (control.stage.home / ".cache").exists() and not (tried.stage.home / ".cache").exists()


def test_commands_have_no_capabilities(tried, control):
    none = "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000"
    assert none in tried.said["status"] and "NoNewPrivs:\t1" in tried.said["status"]
    assert (none in control.said["status"]) == (os.geteuid() != 0)


def test_no_socket_of_the_host_is_reached(tried, control):
    assert control.reached == {"tcp", "udp", "abstract", "host.sock", "../shelf/deep/host.sock"}
    assert tried.reached == set()


def test_risky_parts_of_the_kernel_are_closed(tried, control):
    without = json.loads(control.said["kernel"])
    assert all(without.values()), without
    assert json.loads(tried.said["kernel"]) == dict.fromkeys(without, False)


def test_the_launcher_survives_every_route(tried, control):
    routes = json.loads(control.said["signals"])
    assert all(routes.values()) and json.loads(tried.said["signals"]).keys() == routes.keys()
    assert tried.said["leave running"] == "alive"


def test_a_command_can_stop_a_server_of_an_earlier_one(tried):
    assert tried.said["stop server"] == "stopped"


def test_processes_of_the_host_are_out_of_reach(tried, control):
    assert not control.bystander_lives
    assert tried.bystander_lives or (LANDLOCK_ABI < ABI_SCOPES and "can signal" in not_held(tried))
    assert "<variable>" in control.said["variables"] and "<variable>" not in tried.said["variables"]


def test_proc_cannot_be_written(tried, control):
    """Root needs no capability to change the kernel's settings there."""
    assert control.said["write proc"] == "renamed"
    assert "Exit status 1" in tried.said["write proc"] or not LANDLOCK_ABI


def test_nothing_outlives_the_run(tried):
    assert processes_with(f"998.{tried.stage.env['MARK']}") == []


def test_file_tools_share_the_temporary_folder_and_a_late_socket_stays_closed(backend_stage):
    stage = backend_stage
    stage.write("attempts.py", Path(__file__).with_name("attempts.py").read_text())
    with ExitStack() as stack:
        late = []

        def reply(request):
            if not request.results:
                late.append(listen_at(stack, stage / "late.sock"))
                reach = f"""{ATTEMPT} reach '{{"unix": "late.sock"}}' >/dev/null"""
                return bash(f'{reach}; echo shared > "$TMPDIR/note"; echo "$TMPDIR/note"')
            return call("read", path=request.results[0]) if len(request.results) == 1 else "Done."

        ran = stage.run(reply)
        reached = select.select(late, [], [], 0)[0]
    assert "shared" in ran.results[1]
    assert not reached or LANDLOCK_ABI < ABI_UNIX_SOCKETS
    assert ("/tmp" in " ".join(ran.records("run.start")[0]["sandbox"].get("not_held", ()))) == (
        stage.backend != "bwrap"
    )
