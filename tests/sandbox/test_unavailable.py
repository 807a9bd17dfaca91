"""When a backend cannot hold the policy, the run says why and starts nothing."""

import os
import shutil
import sys

import pytest
from msgspec import structs

from agentcore.policy.engine import Engine
from agentcore.policy.places import Places
from agentcore.policy.policy import Policy
from agentcore.sandbox import diagnosis, layout, ruleset
from agentcore.sandbox.backend import Plan
from agentcore.sandbox.sandbox import BACKENDS, Sandbox, survey
from tests.sandbox.stage import Stage, require, run_here
from tests.support.project import bash
from tests.support.server import call

NO_NAMESPACES = "bwrap: No permissions to create new namespace"
DOCS_ONLY = "version: 1\nrules: [{decision: allow, write: docs}]\n"
PASS_THROUGH = 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"'


def plan_for(project):
    engine = Engine(
        Policy.load(project.outside("p.yaml", DOCS_ONLY)), Places.find(project.workspace, project.env)
    )
    folder = str(project.tmp / "sandbox")
    return Plan(survey(engine, None), str(project.workspace), str(project.home), folder, None, False), engine


@pytest.mark.parametrize(
    ("said", "settings", "cause", "fix"),
    [
        ("bwrap: setting up uid map: Permission denied", {}, "apparmor", "apparmor_restrict"),
        (NO_NAMESPACES, {"kernel/apparmor_restrict_unprivileged_userns": "1"}, "apparmor", "sysctl"),
        (NO_NAMESPACES, {"user/max_user_namespaces": "0"}, "userns_disabled", "max_user_namespaces"),
        (NO_NAMESPACES, {}, "no_namespaces", "seccomp=unconfined"),
        ("bwrap: Can't mount proc on /newroot/proc", {}, "proc_mount", "systempaths=unconfined"),
    ],
)
def test_the_usual_causes_are_told_apart(project, said, settings, cause, fix):
    for name, value in settings.items():
        project.outside(f"proc/sys/{name}", value)
    problem = diagnosis.failed_to_start("bwrap", said, str(project.root))
    assert problem.cause == cause and fix in problem.fix


async def test_auto_falls_to_firejail(tmp_path):
    stage = Stage(tmp_path, "firejail")
    stage.fake("bwrap", f"echo '{NO_NAMESPACES}' >&2; exit 1")
    result, _ = await run_here(stage, ["Done."])
    assert (result.exit_code, result.sandbox) == (0, "firejail")


@pytest.mark.parametrize("has_landlock", [True, False])
async def test_landlock_is_offered_only_where_it_works_and_never_picked(tmp_path, monkeypatch, has_landlock):
    stage = Stage(tmp_path, "landlock")
    stage.fake("bwrap", f"echo '{NO_NAMESPACES}' >&2; exit 1")
    stage.fake("firejail", "exit 0")
    if not has_landlock:
        monkeypatch.setattr(ruleset, "kernel_abi", lambda: 0)
    result, requests = await run_here(stage, ["Done."])
    assert (result.exit_code, requests) == (4, [])
    assert NO_NAMESPACES in result.error.message and "ran nothing" in result.error.message
    assert ("--sandbox landlock" in result.error.message) == has_landlock


async def test_a_backend_that_confines_nothing_is_caught(tmp_path, monkeypatch):
    stage = Stage(tmp_path, "firejail")
    stage.fake("firejail", PASS_THROUGH)
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: 0)
    result, requests = await run_here(stage, ["Done."], sandbox="firejail")
    assert (result.exit_code, requests) == (4, []) and "a file outside was written" in result.error.message


async def test_real_firejail_inside_another_sandbox_is_caught(tmp_path):
    require("bwrap")
    stage = Stage(tmp_path, "firejail")
    outer = "bwrap --dev-bind / / --unshare-pid --proc /proc --setenv container firejail"
    stage.fake("firejail", f'exec {outer} {shutil.which("firejail")} "$@"')
    result, requests = await run_here(stage, ["Done."], sandbox="firejail")
    assert (result.exit_code, requests) == (4, []) and "unconfined" in result.error.message


@pytest.mark.parametrize(("policy", "code"), [("coding", 4), ("review", 4), ("readonly", 0), ("docs", 0)])
async def test_off_linux_only_policies_with_a_shell_are_refused(project, monkeypatch, policy, code):
    project.write("a", "content")
    monkeypatch.setattr(sys, "platform", "darwin")
    result, requests = await run_here(project, [call("read", path="a"), "Done."], policy)
    assert result.exit_code == code
    assert "this is darwin" in result.error.message if code else "content" in requests[-1].results[0]


async def test_an_unknown_processor_is_refused(project, monkeypatch):
    machine = os.uname_result((*os.uname()[:4], "riscv64"))
    monkeypatch.setattr(os, "uname", lambda: machine)
    result, _ = await run_here(project, ["Done."])
    assert result.exit_code == 4 and "this is riscv64" in result.error.message


async def test_past_the_cap_on_mounts_the_run_is_refused(project):
    for number in range(layout.MAX_MOUNTS + 1):
        project.write(f"config/.env.{number}")
    result, requests = await run_here(project, ["Done."])
    assert (result.exit_code, result.error.code, requests) == (4, "too_many_mounts", [])
    assert "1,000 files" in result.error.message


async def test_past_the_cap_a_glob_still_lets_commands_change_its_files(project):
    for name in ("a.md", *(f"src/{number}.py" for number in range(layout.MAX_MOUNTS + 1))):
        project.write(name)
    rules = "[{decision: allow, exec: '*'}, {decision: allow, write: '**/*.md'}]"
    policy = project.outside("p.yaml", f"version: 1\nrules: {rules}\n")
    result, _ = await run_here(project, [bash("echo x | tee a.md new.md src/1.py"), "Done."], policy)
    assert (result.exit_code, result.changed_files) == (0, ("a.md",))


async def test_firejail_refuses_a_workspace_that_it_cannot_name(tmp_path):
    (tmp_path / "r&d").mkdir()
    result, _ = await run_here(Stage(tmp_path / "r&d", "firejail"), ["Done."], sandbox="firejail")
    assert result.exit_code == 4 and "cannot name the path" in result.error.message


async def test_a_folder_swapped_for_a_link_after_the_planning_is_refused(backend_stage):
    stage = backend_stage
    stage.write("docs/a.md")
    stage.outside("private/key")
    plan, engine = plan_for(stage)
    control = await Sandbox.attempt(BACKENDS[stage.backend], plan, engine, stage.env)
    await control.close()

    (stage / "docs").rename(stage / "old")
    (stage / "docs").symlink_to(stage.root / "private")
    problem = await Sandbox.attempt(BACKENDS[stage.backend], plan, engine, stage.env)
    assert isinstance(problem, diagnosis.Problem) and "docs" in problem.detail


async def test_a_swap_that_is_taken_back_after_the_mounting_is_refused(tmp_path):
    stage = Stage(tmp_path, "bwrap")
    stage.write("docs/a.md")
    stage.outside("private/key")
    plan, engine = plan_for(stage)
    bwrap = BACKENDS["bwrap"]

    def swapped(plan, program):
        launch = bwrap.launch(plan, program)
        argv = list(launch.argv)
        argv[argv.index(str(stage / "docs"))] = str(stage.root / "private")
        return structs.replace(launch, argv=argv)

    problem = await Sandbox.attempt(structs.replace(bwrap, launch=swapped), plan, engine, stage.env)
    assert problem.cause == "not_as_planned"
