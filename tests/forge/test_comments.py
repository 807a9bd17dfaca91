"""`publish --as comment`, `replies` and `labels`, the hostile folder, and the HTTP helper under them."""

import hashlib
import os
import time

import pytest

from tests.forge.site import TOKEN

TRIAGE = {
    "summary": "A crash.",
    "labels": ["BUG", "approved"],
    "priority": "high",
    "questions": ["Which OS?"],
}
FAILED = {"status": "limit", "exit_code": 6, "error": {"code": "steps", "message": "Out of steps, @writer."}}


def test_a_failure_is_reported_and_then_replaced_by_the_answer(site, publish, folder):
    for _ in range(7):
        site.add("comment", 2, "writer", "Earlier pages.")
    assert publish(folder(**FAILED, template="triage"), "comment", number=2).code == 0
    assert "limit, exit 6" in site.texts[-1].body and "Out of steps" in site.texts[-1].body

    publish(folder(TRIAGE, template="triage"), "comment", number=2)
    (ours,) = site.texts[7:]
    assert all(words in ours.body for words in ("A crash.", "**Questions**", "- Which OS?", "1,200 tokens"))
    assert "Out of steps" not in ours.body and "approved" not in ours.body


@pytest.mark.parametrize("how", ["review", "replies", "labels", "push", "pull-request"])
def test_a_failed_run_earns_only_its_report(github, publisher, folder, how):
    out, publish = folder(files={"new.py": "x\n"}, **FAILED), publisher(github)
    assert (publish(out, how, "--label", "bug").code, github.writes) == (1, [])

    assert publish(out, how, "--label", "bug", "--report-failure").code == 1
    assert [text.kind for text in github.texts] == ["comment"]
    assert github.git("log", "--all", "--", "new.py") == ""


def test_a_reported_failure_is_withdrawn_once_a_later_run_is_published(site, publish, folder):
    def label(out):
        return publish(out, "labels", "--label", "bug", "--report-failure", number=2).code

    assert label(folder(**FAILED, template="triage")) == 1 and "Out of steps" in site.texts[0].body
    assert label(folder(TRIAGE, template="triage")) == 0
    (ours,) = site.texts
    assert "A later one has been published" in ours.body and "Out of steps" not in ours.body

    publish(folder(TRIAGE, template="triage"), "comment", number=2)
    assert label(folder(TRIAGE, template="triage")) == 0 and "A crash." in site.texts[0].body


def test_labels_come_only_from_the_operators_list(site, publish, folder):
    out = folder(TRIAGE)
    assert (publish(out, "labels", number=2).code, site.writes) == (2, [])
    for _ in range(2):
        assert publish(out, "labels", "--label", "bug, question", number=2).code == 0

    assert (site.pages[2].labels, len(site.writes)) == (["bug"], 1)


def test_each_thread_gets_one_reply_until_a_person_answers_it(site, publish, folder):
    one, two = (site.add("inline", 1, "writer", "Why?", path="app.py", line=line) for line in (10, 30))

    def reply(words, *args):
        replies = [{"id": one.id, "body": words, "resolved": True}, {"id": str(two.id), "body": "No."}]
        replies += [{"id": "request", "body": "All done."}, {"id": "deleted", "body": "Lost."}]
        assert publish(folder({"replies": replies}), "replies", *args).code == 0
        return [text.body.split("\n")[-1] for text in site.texts if text.thread == one.id]

    assert reply("Done.") == reply("Done.") == ["Done."]
    assert reply("Mended.") == ["Mended."] and not one.resolved
    site.add("inline", 1, "writer", "Sure?", path="app.py", line=10, thread=one.id)
    assert reply("Mended.") == ["Mended.", "Sure?"]
    assert reply("Yes.", "--resolve") == ["Mended.", "Sure?", "Yes."]
    assert (one.resolved, two.resolved, len(site.of("comment"))) == (True, False, 1)


def test_a_reply_cannot_reach_another_pull_requests_thread(site, publish, folder):
    foreign = site.add("inline", 5, "writer", "Elsewhere.", path="app.py", line=10)
    ran = publish(folder({"replies": [{"id": foreign.id, "body": "Hello."}]}), "replies")
    assert (ran.code, site.writes) == (2, [])


def _replace(path, make):
    moved = path.rename(path.with_name("moved"))
    make(path, moved)


FOLDER_DAMAGE = {
    "a linked result": lambda out: _replace(out / "result.json", lambda path, moved: path.symlink_to(moved)),
    "a linked patch": lambda out: _replace(out / "changes.patch", lambda path, moved: path.symlink_to(moved)),
    "a linked folder": lambda out: _replace(out, lambda path, moved: path.symlink_to(moved)),
    "a pipe": lambda out: _replace(out / "result.json", lambda path, _: os.mkfifo(path)),
    "a huge result": lambda out: os.truncate(out / "result.json", 1 << 33),
    "a huge patch": lambda out: os.truncate(out / "changes.patch", 1 << 33),
    "another patch": lambda out: (out / "changes.patch").write_text(
        (out / "changes.patch").read_text() + "\n"
    ),
    "deep nesting": lambda out: (out / "result.json").write_text('{"output":' + "[" * 200_000),
    "no result": lambda out: (out / "result.json").unlink(),
}
FORGED_FIELDS = [
    {"base_commit": "--upload-pack=touch x"},
    {"base_commit": None},
    {"patch_sha256": None},
    {"exit_code": 1},
    {"steps": "@all"},
    {"check": {"command": "make", "passed": False}},
    {"check": {"command": "make", "passed": True, "patch_sha256": "0" * 64}},
]


def test_a_hostile_folder_is_refused(github, publisher, folder):
    publish, before, files = publisher(github), github.tip("feature"), {"new.py": "x\n"}
    for index, (name, damage) in enumerate(FOLDER_DAMAGE.items()):
        damage(out := folder(files=files, name=f"damaged/{index}/out"))
        assert publish(out, "push").code == 2, name
    for fields in FORGED_FIELDS:
        assert publish(folder(files=files, **fields), "push").code == 2, fields
    for path in ("../x", "/etc/passwd"):
        findings = [{"file": path, "line": 1, "severity": "low", "message": "x"}]
        assert publish(folder({"summary": "x", "findings": findings}), "review").code == 2
    out = folder(files=files)
    for digest in ("0" * 64, ""):
        assert publish(out, "push", "--sha256", digest).code == 2
    assert (github.tip("feature"), github.writes) == (before, [])

    assert (
        publish(out, "push", "--sha256", hashlib.sha256((out / "result.json").read_bytes()).hexdigest()).code
        == 0
    )
    assert github.tip("feature") != before


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, {"Retry-After": "7"}, "", 7),
        (403, {"Retry-After": "7"}, "", 7),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "soon"}, "", 30),
        (429, {"RateLimit-Remaining": "0", "RateLimit-Reset": "soon"}, "", 30),
        (403, {}, "You have exceeded a secondary rate limit.", 60),
    ],
)
def test_a_rate_limit_is_waited_out(gitlab, publisher, folder, waits, status, headers, message, seconds):
    out = folder(text="Hello.")
    headers = {name: int(time.time()) + 30 if value == "soon" else value for name, value in headers.items()}
    gitlab.fail("POST", "/notes", status, headers=headers, message=message)

    assert (publisher(gitlab)(out, "comment").code, len(gitlab.texts)) == (0, 1)
    assert seconds / 2 < max(waits) <= seconds + 1


@pytest.mark.parametrize(
    ("status", "headers", "requests"),
    [(403, {}, 1), (429, {"Retry-After": "3000"}, 1), (307, {"Location": "/elsewhere"}, 1), (500, {}, 3)],
)
def test_a_forge_that_keeps_failing_is_exit_5(gitlab, publisher, folder, status, headers, requests):
    gitlab.fail("POST", "/notes", status, headers=headers, times=9)
    ran = publisher(gitlab)(folder(text="Hello."), "comment")

    assert (ran.code, len(gitlab.writes)) == (5, requests)
    assert TOKEN not in ran.stdout + ran.stderr


def test_githubs_changes_are_a_second_apart(github, publisher, folder, waits):
    publisher(github)(folder(TRIAGE), "labels,comment", "--label", "bug", number=2)
    assert len(github.writes) == 2 and 0 < waits[-1] <= 1


@pytest.mark.parametrize(
    ("args", "env", "named"),
    [
        ([], {}, "--forge"),
        (
            ["--forge", "gitea"],
            {"GITHUB_REPOSITORY": "a/b", "GITHUB_API_URL": "http://127.0.0.1:1"},
            "--api-url",
        ),
        (["--forge", "gitea", "--repo", "a/b"], {}, "--api-url"),
        (["--forge", "gitea", "--repo", "a/..", "--api-url", "http://127.0.0.1:1"], {}, "--repo"),
        (["--forge", "gitea", "--repo", "a/b", "--api-url", "http://me:pw@127.0.0.1:1"], {}, "--api-url"),
        (
            ["--forge", "gitea", "--repo", "a/b", "--api-url", "http://127.0.0.1:1"],
            {"GITHUB_TOKEN": "x"},
            "GITEA_TOKEN",
        ),
        (
            ["--forge", "gitea", "--repo", "a/b", "--api-url", "http://127.0.0.1:1"],
            {"GITEA_TOKEN": "x"},
            "--number",
        ),
    ],
)
def test_a_missing_setting_is_named(agent, folder, project, args, env, named):
    project.commit()
    ran = agent("publish", folder(text="Hello."), "--as", "comment", *args, env=env)
    assert ran.code == 2 and named in ran.stderr
