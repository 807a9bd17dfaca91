"""`--check-first` and `--check-report`: what the check finds before the model's first step."""

import io

import pytest

from agentcore.extensions.check import junit
from tests.support.project import bash

PYTEST = ("--check", "pytest -q --junitxml=out/r.xml", "--check-report", "out/r.xml", "--check-retries", "0")
SOURCE = "def add(a, b):\n    return a - b\ndef test_zero():\n    assert add(0, 0) == 0\n"
TEST = "def test_add():\n    assert add(1, 2) == 3\n"


def test_a_check_that_passes_first_calls_no_model(project):
    ran = project.run([], "--check", "true", "--check-first")
    assert (ran.code, ran.json["steps"], ran.json["check"]["passed"]) == (0, 0, True)
    ran = project.run([], "--check", "true", "--check-first", "--require-changes", "--attempts", "2")
    assert (ran.code, ran.json["error"]["code"], len(ran.records("check"))) == (1, "no_changes", 1)
    assert "was not called" in ran.json["error"]["message"]


def test_the_model_starts_with_the_failure(project):
    ran = project.run([bash("touch f"), "Done."], "--check", "ls f", "--check-first")
    assert ran.code == 0 and "cannot access 'f'" in ran.server.requests[0].user_texts[-1]


def test_the_first_failure_is_shown_as_such_with_its_indentation(project):
    check = r"printf 'a = b\n    ^\r::error::\033[2Jx\n'; test -f f"
    ran = project.run([bash("touch f"), "Done."], "--check", check, "--check-first")
    assert "check failed before any change: " in ran.stderr
    assert "\n  | a = b\n  |     ^\n  | ::error::x\n" in ran.stderr


def test_a_check_that_cannot_run_is_the_operators_mistake(project):
    ran = project.run([], "--check", "pytset", "--check-first")
    assert (ran.code, ran.server.requests) == (2, []) and "`pytset`" in ran.json["error"]["message"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("sed -i 's/a - b/a + b/' test_a.py; pytest --junitxml=out/r.xml", None),
        ("sed -i '5,$d' test_a.py", "1 test no longer ran: test_a::test_add"),
        (
            "sed -i '5i import pytest\\n@pytest.mark.skip' test_a.py",
            "1 test turned into a skip: test_a::test_add",
        ),
        ("echo 'def pytest_sessionfinish(session): session.exitstatus = 0' > conftest.py", "1 test failed"),
        (
            "mkdir out; echo '<testcase/>' > out/r.xml; echo 'import os; os._exit(0)' > conftest.py",
            "no report",
        ),
    ],
)
def test_no_test_may_vanish(project, change, problem):
    project.commit({"test_a.py": SOURCE + TEST})
    ran = project.run([bash(change), "Done."], *PYTEST)
    assert [record["exit_status"] for record in ran.records("check")] == [1, 0]
    if problem:
        assert ran.code == 1 and problem in ran.json["error"]["message"]
    else:
        assert (ran.code, ran.json["check"]["tests"], ran.json["changed_files"]) == (0, 2, ["test_a.py"])


def test_a_report_that_a_passing_check_does_not_write_is_exit_2(project):
    ran = project.run([], "--check", "true", "--check-report", "r.xml")
    assert (ran.code, ran.json["error"]["code"]) == (2, "no_report")


@pytest.mark.parametrize(
    "options",
    [("--check-first",), ("--check-report", "r"), ("--attempts", "2"), ("--setup-net", "example.org")],
)
def test_an_option_without_its_command_is_refused(project, options):
    ran = project.run([], *options)
    assert (ran.code, ran.server.requests) == (2, []) and options[0] in ran.json["error"]["message"]


def read(cases):
    return junit.Tests.read([io.BytesIO(f"<testsuites>{cases}</testsuites>".encode())])


def test_a_file_that_did_not_load_must_give_way_to_tests():
    other = '<testcase name="other"/>'
    before = read(f'{other}<testcase name="test_a"><error message="collection failure"/></testcase>')
    assert read(f'{other}<testcase classname="test_a" name="new"/>').shortfall(before, tolerated=()) is None
    assert "did not load at first" in read(other).shortfall(before, tolerated=())


def test_tests_of_one_name_are_counted_and_line_numbers_are_not():
    before = read('<testcase name="f (line 3)"/><testcase name="f (line 9)"/>')
    assert read('<testcase name="f (line 4)"/>' * 2).shortfall(before, tolerated=()) is None
    assert "1 test no longer ran" in read('<testcase name="f (line 3)"/>').shortfall(before, tolerated=())
