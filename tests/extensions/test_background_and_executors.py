import json

import pytest

from agentcore import ToolContext, tool
from agentcore.extensions import Check, CommandExecutor, Executors
from tests.support.cast import Cast, perform
from tests.support.project import bash, processes_with
from tests.support.server import call

ODD = """printf '%s|' "a  b" 'c$d' `echo e` "it's"; pwd"""


def task(action, id, **more):
    return call("task", action=action, id=id, **more)


async def test_the_end_of_a_background_command_reaches_the_model(project):
    cast = Cast(
        lead=[
            bash("until [ -e go ]; do sleep 0.01; done; seq 100000; exit 3", background=True),
            [task("check", 1), bash("touch go")],
            lambda request: (
                "Done." if len(request.user_texts) > 1 else bash(f"sleep 0.05; echo {len(request.results)}")
            ),
        ]
    )
    await perform(project, cast)
    last = cast.seen["lead"]
    assert "still running" in last.results[1] and "exit status 3" in last.user_texts[1]
    assert last.user_texts[1].endswith("\n100000") and len(last.user_texts[1]) < 1000


async def test_wait_stop_and_the_end_of_the_run(project):
    starts = [
        bash(command, background=True)
        for command in ("sleep 0.2; echo hi", "sleep 998.25", "sleep 998.25", "git push")
    ]
    cast = Cast(
        lead=[
            [*starts, task("wait", 1), task("wait", 2, timeout=0.01), task("stop", 2), task("stop", 9)],
            "Done.",
        ]
    )
    result = await perform(project, cast)
    waited, impatient, stopped, unknown = cast.seen["lead"].results[4:]
    assert (
        waited.endswith("status 0. Its last output:\nhi")
        and "still running" in impatient
        and "status 137" in stopped
    )
    assert "no background task 9" in unknown and len(result.denials) == 1 and processes_with("998.25") == []


@pytest.mark.parametrize("program", ["ssh", "docker"])
def test_a_prefix_gets_the_command_exactly(project, program):
    """Like the real ones, this ssh hands its words to a shell, and this docker runs them as they are."""
    body = 'shift; sh -c "$*"' if program == "ssh" else 'shift; "$@"'
    path = project.outside(f"bin/{program}", f"#!/bin/sh\nenv > '{project.root}/env'; {body}", 0o755)
    config = project.outside("c.yaml", json.dumps({"executors": {"far": {"prefix": [path, "box"]}}}))
    calls = [
        bash(ODD, target="far", cwd=str(project.workspace)),
        bash(f"touch '{project.root}/denied'; git push", target="far"),
        bash("touch unknown", target="far; true"),
    ]
    ran = project.run([calls, "Done."], "-c", config)
    assert ran.results[0] == f"a  b|c$d|e|it's|{project.workspace}" and "no such target" in ran.results[2]
    assert not (project.root / "denied").exists() and not (project / "unknown").exists()
    assert "API_KEY" not in (project.root / "env").read_text()


async def test_with_no_executors_a_target_is_refused_and_never_run_here(project):
    @tool(effects=[])
    async def remote(context: ToolContext) -> str:
        return (await context.run_command("touch ran", target="far")).output

    cast = Cast(lead=[[bash("touch ran", target="far"), call("remote")], "Done."])
    await perform(project, cast, tools=[remote])
    assert not (project / "ran").exists()

    class Echo:
        async def run(self, command, cwd, write, run):
            write(f"would run {command}".encode())
            return 0

    cast = Cast(lead=[call("remote"), "Done."])
    await perform(project, cast, tools=[remote], extensions=[Executors({"far": Echo()})])
    assert cast.seen["lead"].results == ["would run touch ran"]


async def test_nothing_on_an_executor_outlasts_the_start_of_a_check(project):
    executors = Executors({"here": CommandExecutor(["env"]), "gone": CommandExecutor(["no-such-program"])})
    late = bash(f"sleep 0.5; touch '{project.workspace}/late'", target="here", background=True)
    cast = Cast(
        lead=[[bash("sleep 99 & echo back", target="here"), bash("true", target="gone"), late], "Done."]
    )
    await perform(project, cast, extensions=[Check("sleep 0.8"), executors])
    back, gone, _ = cast.seen["lead"].results
    assert back == "back" and "not installed" in gone and not (project / "late").exists()
