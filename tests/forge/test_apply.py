"""`agent apply`."""

import json

import pytest

from agentcore.forge import apply
from agentcore.forge.patches import DoesNotApply, run_apply
from tests.support.project import bash


@pytest.fixture(autouse=True)
def repository(project):
    project.commit(
        {"a.txt": "a\n", "b.txt": "b\n", "api/c.txt": "c\r\n", ".gitattributes": "*.bat text eol=crlf\n"}
    )


def state(project):
    files = (path for path in project.workspace.rglob("*") if ".git" not in path.parts and not path.is_dir())
    return {str(path.relative_to(project.workspace)): path.read_bytes() for path in files}


def test_an_isolated_run_is_applied_once(project):
    project.write("a.txt", "uncommitted\n")
    command = "echo more >> a.txt; mv b.txt api/d.txt; "
    command += r"printf 'x\r\n' > run.bat; chmod +x run.bat; ln -s a.txt link"
    assert project.run([bash(command), "Done."], "--isolate", "--out", "../out").code == 0
    before = state(project)
    assert (project.cli("apply", "../out", "--dry-run").code, state(project)) == (0, before)

    first, second = (
        project.cli("apply", project.root / "out", cwd=project / folder) for folder in ("", "api")
    )
    assert first.stdout == "Changed 5 files: a.txt, api/d.txt, b.txt, link, run.bat\n"
    assert second.code == 0 and "already" in second.stdout
    del before["b.txt"]
    changed = {
        "a.txt": b"uncommitted\nmore\n",
        "link": b"uncommitted\nmore\n",
        "api/d.txt": b"b\n",
        "run.bat": b"x\r\n",
    }
    assert state(project) == before | changed
    assert (project / "run.bat").stat().st_mode & 0o100 and project.git("diff", "--cached") == ""


def test_errors_speak_of_what_the_user_has(folder, project):
    out = folder(files={"new.txt": "theirs\n"})
    project.write("new.txt", "mine\n")
    assert project.cli("apply", out).stderr.endswith("new.txt: already exists\n")
    assert "Name the --out folder" in project.cli("apply", out / "changes.patch").stderr


def test_a_batch_applies_each_completed_job_whole_or_not_at_all(agent, folder, project):
    jobs = {
        "z-first": ({"a.txt": "first\n"}, {}),
        "clash": ({"a.txt": "second\n", "half.txt": "x\n"}, {}),
        "failed": ({"failed.txt": "x\n"}, {"status": "failed", "exit_code": 1}),
        "stored-by-0.1.0": ({"b.txt": "old\n"}, {"patch_sha256": None, "base_commit": None}),
    }
    for id, (files, fields) in jobs.items():
        folder(files=files, name=f"batch/{id}", id=id, **fields)
    project.outside("batch/results.jsonl", "".join(json.dumps({"folder": id}) + "\n" for id in jobs))
    before = state(project)
    assert (agent("apply", "../batch", "--dry-run").code, state(project)) == (1, before)
    assert agent("apply", "../batch", "--only", "typo").code == 2
    ran = agent("apply", "../batch")

    assert ran.code == 1 and "clash" in ran.stderr and "failed: Skipped" in ran.stdout
    assert state(project) == before | {"a.txt": b"first\n", "b.txt": b"old\n"}
    assert agent("apply", "../batch", "--only", "z-first").code == 0


@pytest.mark.parametrize(
    "path", [".github/workflows/ci.yml", ".git/hooks/pre-commit", "../outside", "linked/file"]
)
def test_a_patch_stays_within_the_policy_and_the_tree(agent, folder, project, path):
    (project / "linked").symlink_to(project.home)
    patch = "".join(f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n" for name in ("fine.txt", path))

    assert agent("apply", folder(patch=patch.encode())).code == 3
    assert not (project / path).exists() and not (project / "fine.txt").exists()


def test_a_failure_halfway_puts_the_files_back(agent, folder, project, monkeypatch):
    def failing(git, patch, *options):
        printed = run_apply(git, patch, *options)
        if not options:
            raise DoesNotApply("No space left on device.")
        return printed

    monkeypatch.setattr(apply, "run_apply", failing)
    out, before = folder(files={"a.txt": None, "api/c.txt": "new\r\n", "new/file": "x\n"}), state(project)
    assert (agent("apply", out).code, state(project)) == (1, before)
