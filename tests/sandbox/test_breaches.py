"""What mounts cannot prevent is found on every way out of a run."""

import os
import signal

import pytest

from agentcore.sandbox.sandbox import BACKENDS
from tests.sandbox.stage import Stage
from tests.support.project import bash, processes_with, wait_until
from tests.support.server import HttpError, ModelServer

PLANTED = ".github/workflows/new.yml"
PLANT = f"mkdir -p .github/workflows && echo planted | tee {PLANTED} allowed"
GLOB = """\
version: 1
rules:
  - {decision: allow, exec: "*"}
  - {decision: allow, write: "**/*.md"}
"""


def assert_undone(stage, ran, name=PLANTED):
    [moved] = (stage.home / ".local/state/agent/breaches").glob(f"*/{name}")
    assert moved.read_text() == "planted\n" and not (stage / name).exists()
    assert f"{name} (rule " in ran.stderr and str(moved) in ran.stderr
    assert name not in ran.json["changed_files"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_breach_is_found_at_the_finish_even_in_a_closed_folder(tmp_path, backend):
    stage = Stage(tmp_path, backend, "user")  # no folder is closed to root
    ran = stage.commands(
        {"plant": f"{PLANT} && ln -s elsewhere .circleci && chmod 0 .github/workflows .github"}
    )
    assert (ran.code, ran.json["error"]["code"], ran.json["changed_files"]) == (3, "breach", ["allowed"])
    for folder in (".github", ".github/workflows"):
        if (stage / folder).exists():
            (stage / folder).chmod(0o755)
    assert_undone(stage, ran)
    assert not (stage / ".circleci").is_symlink()


@pytest.mark.parametrize(
    ("then", "options", "code"),
    [(bash("true"), ["--max-steps", "2"], 6), (HttpError(400), [], 5)],
    ids=["limit", "provider error"],
)
def test_a_breach_is_found_when_the_run_is_cut_short(tmp_path, then, options, code):
    stage = Stage(tmp_path, "bwrap")
    ran = stage.run([bash(PLANT), then], *options)
    assert (ran.code, ran.json["changed_files"]) == (code, ["allowed"])
    assert_undone(stage, ran)


def interrupt(stage, number):
    """Signals the agent while a command and a detached process run. Gives the run, and their mark."""
    mark = f"600.{int.from_bytes(os.urandom(6))}"
    with ModelServer([bash(f"{PLANT}; (setsid sleep {mark} &); sleep {mark}")]) as server:
        process = stage.start("run", "Go.", "-p", "coding", "-o", "json", *server.model_args("chat"))
        wait_until(lambda: len(processes_with(f"sleep\0{mark}")) == 2)
        process.send_signal(number)
        return stage.finish(process), mark


def test_a_breach_is_found_after_a_signal(backend_stage):
    ran, mark = interrupt(backend_stage, signal.SIGTERM)
    assert (ran.code, processes_with(mark)) == (143, [])
    assert_undone(backend_stage, ran)


def test_nothing_outlives_a_killed_agent_but_the_breach_does(backend_stage):
    _, mark = interrupt(backend_stage, signal.SIGKILL)
    wait_until(lambda: not processes_with(mark))
    assert (backend_stage / PLANTED).exists()


def test_a_glob_allows_its_files_but_no_others_and_not_the_transcript(backend_stage):
    stage = backend_stage
    for name in ("docs/old.md", "docs/conf.py"):
        stage.write(name, "old\n")
    write = "echo planted | tee docs/old.md docs/new.md docs/conf.py docs/new.py"
    caches = "mkdir -p .pytest_cache/v docs/__pycache__ && touch .pytest_cache/v/ids docs/__pycache__/a.pyc"
    commands = {"write": write, "caches": caches, "tamper": "tee -a log.md <<< forged"}
    ran = stage.commands(commands, "--transcript", "log.md", policy=stage.outside("glob.yaml", GLOB))
    assert (ran.code, ran.json["changed_files"]) == (3, ["docs/new.md", "docs/old.md"])
    assert (stage / "docs/conf.py").read_text() == "old\n"
    assert_undone(stage, ran, "docs/new.py")
    assert ran.said["caches"] == "(no output)" and "cache" not in str(ran.json["denials"])
    assert not (stage / ".pytest_cache").exists() and not (stage / "docs/__pycache__").exists()
    forged = "forged" in (stage / "log.md").read_text().split("\n")
    assert forged == ("Rule run-files is not held" in ran.stderr) == (not stage.has_mounts)


def test_a_new_repository_may_have_only_an_inert_config_and_a_denied_cache_is_a_breach(tmp_path):
    stage = Stage(tmp_path, "bwrap")
    harmful = {
        "monitor": "git config core.fsmonitor ./evil",
        "helper": "git remote add origin ext::./evil",
        "one-line": "tee -a .git/config <<< '[user][core]pager=./evil'",
        "linked": "mv .git/config kept && ln -s ../kept .git/config",
        "denied": "true",
    }
    commands = {name: f"git init -q {name} && cd {name} && {change}" for name, change in harmful.items()}
    commands["top"] = "git init -q && git config user.name A && git remote add origin git@example.org:a/b"
    commands["borrow"] = "git init -q borrow && tee borrow/.git/objects/info/alternates <<< /other/objects"
    commands["cache"] = "mkdir -p denied/__pycache__ && touch denied/__pycache__/a.pyc"
    ran = stage.commands(commands, "--deny", "write:denied/**/{config,*.pyc}")
    assert {denial["subject"] for denial in ran.json["denials"]} == {
        *(f"{name}/.git/config" for name in harmful),
        "borrow/.git/objects/info/alternates",
        "denied/__pycache__/a.pyc",
    }
    assert not list(stage.workspace.glob("[!b]*/.git/config"))
    assert stage.git("config", "remote.origin.url") == "git@example.org:a/b\n"
