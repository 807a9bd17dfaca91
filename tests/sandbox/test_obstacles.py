"""When the sandbox is why a command failed, the model and the operator learn of it, and of the remedy."""

import pytest

from agentcore.sandbox.sandbox import BACKENDS
from agentcore.workspace.new_files import NewFiles
from agentcore.workspace.snapshot import scan
from tests.sandbox.stage import Stage
from tests.support.project import bash
from tests.support.website import Website


def warned(ran, code):
    return [warning["message"] for warning in ran.json["warnings"] if warning["code"] == code]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_refusal_names_the_rule_that_mends_it(tmp_path, backend):
    stage = Stage(tmp_path, backend)
    data, shelf = stage.outside("data/input", "hidden content"), stage.outside("shelf/old")[:-4]
    with Website({"/": b"page"}) as site:
        commands = {
            "read": f"python3 -c 'open(\"{data}\")'",
            "piped": f"cat {data} | tail",
            "write": f"touch {shelf}/new",
            "port": f"curl -sS {site.url}/",
            "variable": "python3 -c 'import os; os.environ[\"APP_MODE\"]'",
        }
        shown = ["--allow", f"read:{shelf}"]
        ran = stage.commands(commands, *shown, env={"APP_MODE": "fast"})
        rules = {"read": f"read:{data}", "piped": f"read:{data}", "write": f"write:{shelf}"}
        rules["port"] = f"net:{site.host}"
        for name, rule in rules.items():
            assert f"pass --allow {rule}." in ran.said[name]
        assert "env: {pass: [APP_MODE]}" in ran.said.pop("variable")
        assert len(warned(ran, "sandbox_refused")) == 4 and site.requests == []
        assert "hidden content" not in str(ran.records()) and ran.json["denials"][0]["subject"] == site.host

        del commands["variable"]
        mended = stage.commands(commands, *shown, *(w for rule in rules.values() for w in ("--allow", rule)))
    assert "Exit status" not in str(mended.said) and warned(mended, "sandbox_refused") == []


@pytest.mark.parametrize("backend", BACKENDS)
def test_failures_of_a_commands_own_are_not_blamed_on_the_sandbox(tmp_path, backend):
    stage = Stage(tmp_path, backend)
    stage.commit({"plain.sh": "true", "log": "touch: cannot touch '/usr/x': Read-only file system\n"})
    stage.write(".env", "A=1")
    with Website() as gone:
        pass
    commands = ["cat missing", f"cat {tmp_path}/missing", "./plain.sh", "cat log", "nonesuch", "ls .env"]
    commands += [
        f"curl -sS {gone.url}",
        "echo .env >> .gitignore",
        "python3 -c 'import os; os.environ[\"NOPE\"]'",
    ]
    ran = stage.commands(dict(enumerate(commands)))
    assert warned(ran, "sandbox_refused") == [] and "operator" not in str(ran.said)


def test_a_hidden_file_a_closed_network_and_a_ceiling_are_explained(project):
    project.write(".env", "A=hidden-content")
    commands = ["cat .env", "curl -sS https://closed.invalid/"]
    ran = project.run([[bash(command) for command in commands], "Done."])
    assert "read `.env`" in ran.results[0] and "without: [" in ran.results[0]
    assert "hidden-content" not in ran.results[0] and "--allow net:closed.invalid" in ran.results[1]
    capped = project.run([bash(commands[1]), "Done."], "--ceiling", "coding")
    assert "change to the ceiling" in capped.results[0] and "--allow" not in capped.results[0]


def test_the_check_and_the_setup_are_explained_too(project):
    data = project.outside("data/input")
    checked = project.run(["Done."], "--check", f"cat {data}", "--check-retries", "0")
    assert checked.code == 1 and f"--allow read:{data}" in warned(checked, "sandbox_refused")[0]
    with Website() as site:
        set_up = project.run([], "--setup", f"curl -sS {site.url}")
    assert set_up.code == 2 and f"--setup-net {site.host}" in warned(set_up, "sandbox_refused")[0]


@pytest.mark.parametrize("options", [[], ["--isolate"]])
def test_a_forbidden_file_is_named_while_it_can_still_be_removed(project, options):
    project.commit({"app/main.py": ""})
    steps = ["mkdir -p .github/workflows && touch .github/workflows/ci.yml app/allowed", "rm -r .github"]
    ran = project.run([*map(bash, steps), "Done."], *options)
    assert (
        "ci.yml` was made against the policy" in ran.results[0]
        and "without: [ci-workflows]" in ran.results[0]
    )
    assert (ran.code, ran.results[1], len(warned(ran, "forbidden_file"))) == (0, "(no output)", 1)


def test_a_large_tree_is_searched_a_part_at_a_time(tmp_path):
    for number in range(30):
        (tmp_path / f"d{number:02}").mkdir()
    new_files = NewFiles(scan(str(tmp_path)))
    for name in ("d28/named", "d29/unnamed"):
        (tmp_path / name).touch()
    assert list(new_files.find(["d28"], 5)) == ["d28/named"]
    assert [name for _ in range(10) for name in new_files.find([], 5)] == ["d29/unnamed"]


def test_a_space_in_the_workspaces_path_does_not_cut_the_advice_short(project):
    project.write("locked/old")
    as_ruff_says = 'touch locked/new 2>/dev/null || echo "No cache at $PWD/locked/new: Read-only file system"'
    ran = project.run([bash(as_ruff_says), "Done."], "--deny", "write:locked")
    assert " " in str(project.workspace)
    assert [message.partition(":")[0] for message in warned(ran, "sandbox_refused")] == ["write `locked/new`"]


def test_a_change_in_the_git_folder_does_not_lead_the_look_into_its_objects(tmp_path):
    for name in (".git/objects/ab/old", ".git/hooks/old"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    new_files = NewFiles(scan(str(tmp_path), lambda folder: folder != ".git/objects/ab"))
    for name in (".git/commondir", ".git/hooks/new"):
        (tmp_path / name).touch()

    assert set(new_files.find([], 1000)) == {".git/commondir", ".git/hooks/new"}
