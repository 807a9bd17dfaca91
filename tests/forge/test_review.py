"""`publish --as review`, `sarif` and `code-quality`."""

import pytest

from tests.forge.site import APP, CHANGED


def finding(line, message=None, file="app.py", **more):
    return {"file": file, "line": line, "severity": "high", "message": message or f"Wrong at {line}.", **more}


def review(*findings, summary="Read it all."):
    return {"summary": summary, "findings": list(findings)}


def everything(site):
    return "\n".join(text.body for text in site.texts if text.kind != "draft")


def test_findings_are_inline_where_the_diff_allows_and_otherwise_in_the_body(site, publish, folder):
    answer = review(
        finding(10, suggestion="mended 10\n"),
        finding(30, end_line=32, suggestion="a\nb"),  # ends on an unchanged line, which has moved
        finding(12, end_line=29, suggestion="spans two hunks"),
        finding(20, suggestion="outside the hunks"),
        finding(1, "In an unchanged file.", file="other.py"),
    )
    assert publish(folder(answer), "review").code == 0

    (body,), (one, several, spanning) = site.of("review"), site.of("inline")
    assert [text.line for text in (one, several, spanning)] == [10, 32, 12]
    assert {text.commit for text in site.of("inline")} == {site.tip("feature")}
    tags = ["suggestion"] * 2 if site.name == "github" else ["suggestion:-0+0", "suggestion:-2+0"]
    assert one.body.endswith(f"```{tags[0]}\nmended 10\n```") and several.body.endswith(
        f"```{tags[1]}\na\nb\n```"
    )
    assert "```suggestion" not in spanning.body + body.body and "spans two hunks" in spanning.body
    assert all(words in body.body for words in ("Wrong at 20.", "outside the hunks", "In an unchanged file."))
    assert all(everything(site).count(each["message"]) == 1 for each in answer["findings"])
    if site.name == "github":
        assert len(site.writes) == 1 and several.more["start_line"] == 30


def test_a_second_run_changes_only_what_differs(site, publish, folder):
    first = folder(review(*map(finding, (8, 9, 10, 11, 20))))
    assert "earlier review" not in publish(first, "review").stdout
    site.requests.clear()
    again = publish(first, "review")
    assert (again.code, site.writes) == (0, []) and "earlier review" in again.stdout

    publish(folder(review(finding(10, "Other words."), finding(30), summary="Second look.")), "review")
    assert [text.line for text in site.of("inline")] == [8, 9, 10, 11, 30]
    assert "Other words." in site.of("inline")[2].body
    assert "Second look." in site.of("review")[0].body and "Read it all." not in everything(site)


def test_a_new_commit_gets_a_review_that_repeats_no_inline_comment(site, publish, folder):
    publish(folder(review(finding(10))), "review")
    site.commit("feature", {"app.py": "on top\n" + CHANGED})
    publish(folder(review(finding(11, "Still wrong."), finding(1))), "review")

    assert len(site.of("review")) == 2
    assert [text.line for text in site.of("inline")] == [10, 1]
    assert everything(site).count("Still wrong.") == 1


def test_it_is_tied_to_the_commit_that_was_reviewed(site, publish, folder):
    out, reviewed = folder(review(finding(10))), site.head(site.pages[1])
    site.commit("feature", {"app.py": APP + "later\n"})

    assert publish(out, "review").code == 0
    assert [(text.line, text.commit) for text in site.of("inline")] == [(10, reviewed)]
    assert reviewed[:12] in site.of("review")[0].body


def test_a_trial_merge_stands_for_the_commit_that_it_merges(site, publish, folder, project):
    head = site.commit("feature", {"other.py": "other\nmore\n"})
    site.commit("main", {"app.py": "on top\n" + APP})
    project.git("checkout", "-q", "--detach")
    project.git("merge", "-q", "--no-edit", "feature")
    publish(folder(review(finding(11), finding(2, file="other.py"))), "review")

    assert [(text.path, text.commit) for text in site.of("inline")] == [("other.py", head)]
    assert "Wrong at 11." in site.of("review")[0].body


def test_a_commit_of_no_pull_request_is_refused(site, publish, folder):
    out = folder(review(finding(10)), base_commit="1" * 40)
    assert (publish(out, "review").code, site.writes) == (3, [])
    assert publish(out, "review", "--commit", "feature").code == 0


def test_a_comment_that_is_dropped_in_silence_goes_into_the_body(site, publish, folder):
    site.drop_inline = {10}
    out = folder(review(finding(10), finding(30)))
    publish(out, "review")
    site.requests.clear()
    publish(out, "review")

    assert "Wrong at 10." in site.of("review")[0].body and "Wrong at 30." not in site.of("review")[0].body
    assert site.writes == []


def test_inline_comments_that_are_refused_go_into_the_body(site, publish, folder):
    site.fail("POST", "/reviews" if site.name == "github" else "/bulk_publish", 422)
    assert publish(folder(review(finding(10))), "review").code == 0

    assert [(text.kind, "Wrong at 10." in text.body) for text in site.texts] == [("review", True)]


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_request_with_no_known_outcome_is_not_posted_twice(site, publish, folder, took_effect):
    for ending in ("/reviews", "/draft_notes", "/bulk_publish"):
        site.fail("POST", ending, 502, after=took_effect)

    assert publish(folder(review(finding(10))), "review").code == 0
    assert [text.kind for text in site.texts] == ["review", "inline"]


def test_a_copied_marker_counts_for_nothing(site, publish, folder):
    out = folder(review(finding(10)))
    publish(out, "review")
    for text in site.texts:
        text.author = "stranger"
    publish(out, "review")

    assert [(text.kind, text.author) for text in site.texts[2:]] == [("review", "bot"), ("inline", "bot")]


def test_a_workflows_token_knows_its_own_posts(github, publisher, folder):
    github.login = "github-actions[bot]"
    for _ in range(2):
        assert publisher(github)(folder(review(finding(10))), "review").code == 0
    assert len(github.texts) == 2


def test_a_persons_drafts_stay_drafts(gitlab, publisher, folder):
    own = gitlab.add("draft", 1, "bot", "Not ready to say this.")
    publisher(gitlab)(folder(review(finding(10))), "review")

    assert [text.kind for text in gitlab.texts] == ["draft", "review", "inline"] and own in gitlab.texts


def test_a_review_beyond_the_size_limits_loses_nothing(github, publisher, folder):
    github.page_size = 100
    findings = [finding(10, f"Number {index}. " + "<é> " * 200) for index in range(120)]
    findings.append(finding(11, "start " + "x" * 70_000 + " end"))
    out = folder(review(*findings))
    assert publisher(github)(out, "review").code == 0

    text = everything(github)
    assert len(github.of("inline")) == 50 and len(github.of("comment")) > 1
    assert all(text.count(f"Number {index}.") == 1 for index in range(120))
    assert "start " in text and "end" in text and text.count("x") > 70_000
    github.requests.clear()
    assert (publisher(github)(out, "review").code, github.writes) == (0, [])


def test_a_dry_run_prints_the_requests_and_sends_none(site, publish, folder):
    ran = publish(folder(review(finding(10))), "review", "--dry-run")

    assert (ran.code, site.writes) == (0, [])
    assert f"POST {site.api_url}/" in ran.stdout and "Wrong at 10." in ran.stdout


def test_paths_are_from_the_workspace(site, publish, folder, project):
    site.commit("feature", {"api/app.py": "new\n"})
    ran = publish(folder(review(finding(1))), "review", "--dry-run", cwd=project / "api")
    assert '"api/app.py"' in ran.stdout


def test_the_report_files_need_no_forge(agent, folder, project):
    project.commit()
    out = folder(
        review(finding(3, "See [this](x) {0}", file="a b.py", end_line=5), finding(3, file="a b.py"))
    )
    first, second = agent("publish", out, "--as", "sarif").json["runs"][0]["results"]
    place = first["locations"][0]["physicalLocation"]

    assert place == {"artifactLocation": {"uri": "a%20b.py"}, "region": {"startLine": 3, "endLine": 5}}
    assert (first["level"], first["message"]["text"]) == ("error", r"See \[this\](x) {{0}}")
    first, second = agent("publish", out, "--as", "code-quality").json
    assert first["location"] == {"path": "a b.py", "lines": {"begin": 3, "end": 5}}
    assert first["severity"] == "critical" and first["fingerprint"] != second["fingerprint"]
