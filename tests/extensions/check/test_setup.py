"""`--setup` installs the dependencies before the model, and again from the delivered files."""

import json

import pytest

from tests.support.project import bash
from tests.support.website import Website

INSTALL = ("--setup", "mkdir -p deps && cp wanted deps/version && echo installed >> lock")


@pytest.fixture
def repository(project):
    project.commit({".gitignore": "deps/\n", "wanted": "1\n", "lock": "", "tests/t": "t\n"})
    return project


@pytest.mark.parametrize("way", [(), ("--isolate",), ("--sandbox", "landlock")])
def test_an_upgrade_is_tested_on_the_new_version(repository, way):
    replies = [bash("cat deps/version; echo 2 > wanted"), "Done."]
    ran = repository.run(replies, *INSTALL, "--check", "grep 1 deps/version", "--check-retries", "0", *way)
    assert (ran.code, ran.results, ran.json["changed_files"]) == (1, ["1"], ["wanted"])
    repository.git("checkout", "-q", ".")
    ran = repository.run(replies, *INSTALL, "--check", "grep 2 deps/version", *way)
    assert (ran.code, ran.json["changed_files"], len(ran.records("setup"))) == (0, ["wanted"], 2)


def test_a_setup_that_fails_at_the_start_sends_nothing(repository):
    ran = repository.run(["Done."], "--setup", "echo no index; exit 9")
    assert (ran.code, ran.server.requests) == (2, []) and "status 9. no index" in ran.json["error"]["message"]


def test_only_the_setup_reaches_its_hosts_and_only_at_first_with_credentials(repository):
    policy = repository.outside("p.yaml", "version: 1\nextends: coding\nenv: {pass: [INDEX_TOKEN]}")
    with Website({"/": b"ok"}) as site:
        fetch = f'curl -sf "{site.url}/?%s-$INDEX_TOKEN"'
        ran = repository.run(
            [bash(fetch % "model"), "Done."],
            *("--setup", fetch % "setup" + "; true", "--setup-net", site.url.removeprefix("http://")),
            *("--check", fetch % "check" + "; true"),
            policy=policy,
            env={"INDEX_TOKEN": "tok-8d1f0c77aa41"},
        )
    assert (ran.code, [path for _, path, _, _ in site.requests]) == (
        0,
        ["/?setup-tok-8d1f0c77aa41", "/?setup-"],
    )
    assert (ran.stderr.count("setup passed: "), ran.stderr.count("setup passed again")) == (1, 1)


def test_a_host_that_is_tried_many_times_is_reported_once(repository):
    setup = "for try in 1 2 3; do curl -sf http://files.invalid/ && exit; done; false"
    ran = repository.run(["Done."], "--setup", setup, "--setup-net", "index.invalid")

    assert (ran.code, len(ran.records("net.decision"))) == (2, 3)
    assert ran.stderr.count("denied: connection to files.invalid:80") == 1
    assert "--setup-net files.invalid" in ran.stderr


def test_the_second_setup_cannot_change_what_the_model_may_not(repository):
    replies = [bash("echo 'echo gone > tests/t' > install.sh"), "Done."]
    ran = repository.run(
        replies, "--setup", "sh install.sh; true", "--check", "grep gone tests/t", policy="fix-build"
    )
    assert (ran.code, (repository / "tests/t").read_text()) == (3, "t\n")


def test_a_jobs_variables_reach_its_commands_as_text(repository):
    text = "$(touch spliced); 'x'"
    job = {"id": "a", "prompt": "Go.", "vars": {"name": text, "n": 3, "PATH": "/nowhere"}}
    jobs, script = repository.outside("j.jsonl", json.dumps(job)), repository.outside("r.yaml", "- Done.")
    commands = ("--setup", 'echo "$name" > seen', "--check", 'cat seen; echo "$n"; ! ls spliced 2>/dev/null')
    out = repository.root / "out"
    ran = repository.cli("batch", jobs, "--out", out, "-m", f"script:{script}", "-p", "coding", *commands)
    records = [
        json.loads(line) for path in out.rglob("transcript.jsonl") for line in path.read_text().splitlines()
    ]
    assert (ran.code, [each["output"] for each in records if each["type"] == "check"]) == (
        0,
        [f"{text}\n3\n"],
    )
