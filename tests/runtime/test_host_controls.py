"""What a host, its tools and its extensions can do to a turn, and between turns."""

import signal
import threading
from contextlib import asynccontextmanager

import pytest
from msgspec import structs

from agentcore import AgentError, Extension, Failure, Limits, Price, ToolContext, events, tool
from agentcore.extensions import AnswerSchema, Check, ContextFiles, Skill, Todos
from agentcore.messages import Usage
from tests.support.project import bash, read_records, wait_until
from tests.support.server import ModelServer, call

OPEN_PLAN = call("todo", phases=[{"name": "Work", "tasks": [{"content": "the old task"}]}])


async def take_turn(project, replies, api="chat", **arguments):
    with ModelServer(replies) as server:
        async with project.agent(server, api, **arguments) as agent:
            result = await agent.run("Go")
    assert server.refusals == []
    return result, server.requests


@pytest.mark.parametrize("by_signal", [False, True])
def test_another_thread_or_a_signal_handler_can_cancel_a_blocking_turn(project, request, by_signal):
    with ModelServer([bash("touch started; sleep 100; touch finished")]) as server:
        agent = project.agent(server, policy="coding")

        def cancel():
            wait_until((project / "started").exists)
            if by_signal:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            else:
                agent.turn.cancel()

        earlier = signal.signal(signal.SIGUSR1, lambda *_: agent.turn.cancel())
        request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, earlier))
        threading.Thread(target=cancel).start()
        result = agent.run_sync("Go")
    assert (result.status, result.changed_files) == ("cancelled", ("started",))
    agent.turn.cancel()  # its event loop has closed


@pytest.mark.parametrize(
    ("error", "status"), [(AgentError("No."), "failed"), (KeyError("No."), "internal_error")]
)
async def test_an_extension_can_fail_the_run_by_raising(project, error, status):
    class Refuses(Extension):
        async def around_turn(self, run, proceed):
            raise error

    result, _ = await take_turn(project, [], extensions=[Refuses()])
    assert result.status == status and "No." in result.error.message


@pytest.mark.parametrize("when", ["before", "after"])
async def test_an_extension_can_fail_the_run_without_raising(project, when):
    class Refuses(Extension):
        async def around_turn(self, run, proceed):
            if when == "after":
                await proceed()
            run.fail("No.", code="refused")
            if when == "before":
                await proceed()

    result, requests = await take_turn(project, ["Done."], extensions=[Refuses()])
    assert (result.exit_code, result.error.code, len(requests)) == (1, "refused", when == "after")


async def test_an_extension_can_fail_the_run_as_its_lifetime_ends(project):
    class Audits(Extension):
        @asynccontextmanager
        async def lifetime(self, run):
            yield
            run.fail("No.", code="refused")

    result, _ = await take_turn(project, ["Done."], extensions=[Audits()])
    assert (result.exit_code, result.error.code) == (1, "refused")


async def test_a_listener_that_raises_is_one_warning(project, capfd):
    heard = []
    with ModelServer([call("ls"), "Done."]) as server:
        async with project.agent(server) as agent:
            agent.subscribe(lambda event: 1 / 0)
            agent.subscribe(heard.append)
            assert (await agent.run("Go")).status == "completed"
    assert [event.code for event in heard if isinstance(event, events.Notice)] == ["listener_failed"]
    assert isinstance(heard[0], events.RunStarted) and "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("switches", [True, False])
async def test_open_todos_stay_in_their_conversation(project, switches):
    with ModelServer([OPEN_PLAN, *["Done."] * 6]) as server:
        async with project.agent(server, extensions=[Todos()]) as agent:
            await agent.run("One")
            if switches:
                agent.use_session(None)
            await agent.run("Two")
    assert any("the old task" in text for text in server.requests[-1].user_texts[-2:]) != switches


async def test_a_reminder_keeps_what_a_host_changed_in_the_request(project):
    class Signs(Extension):
        async def around_model(self, run, request, proceed):
            return await proceed(structs.replace(request, system=f"{request.system} Signed."))

    todos = Todos()
    todos.store.save("main", (events.Phase("Work", (events.Task("from the host", "completed"),)),))
    _, (request,) = await take_turn(project, ["Done."], extensions=[Signs(), todos])
    assert request.system.endswith("Signed.") and "todo list" in request.user_texts[-1]


async def test_skills_context_and_preferences_can_be_set_between_turns(project):
    project.write("AGENTS.md", "From the workspace.")
    with ModelServer(lambda request: "Done.") as server:
        files = ContextFiles({"old": "The old rule."}, workspace=False)
        async with project.agent(server, extensions=[files], preferences="Old wish.") as agent:
            await agent.run("One")
            agent.set_skills([Skill("deploy", "How to ship", "Push the button.")])
            agent.set_context_files({"new": "The new rule."})
            agent.set_preferences("New wish.")
            whole = await agent.full_system_prompt()
            await agent.run("Two")
            agent.set_context_files(ContextFiles())
            assert "From the workspace." in await agent.full_system_prompt()
            assert (agent.provider.model, agent.preferences) == (agent.model, "New wish.")
    assert whole == server.requests[1].system and "The old rule." in server.requests[0].system
    assert all(text in whole for text in ("How to ship", "The new rule.", "New wish."))
    assert not any(text in whole for text in ("The old rule.", "Old wish.", "From the workspace."))


async def test_the_request_budget_can_be_set_and_read_and_its_overhead_counts(project):
    with ModelServer(lambda request: "Done.") as server:
        async with project.agent(server) as agent:
            agent.set_request_budget(context_limit=20_000, max_output_tokens=1000)
            agent.set_request_budget(margin=0.5, overhead=700)
            budget = await agent.request_budget("Go")
            assert budget == (await agent.preview("Go")).budget
            assert (budget.window, budget.margin) == (20_000, round(budget.input / 2))
            assert budget.total == budget.input + budget.margin + 700 + 1000
            assert (budget.comfortable, budget.is_crowded) == (budget.compaction_threshold, False)
            assert (await agent.run("Go")).status == "completed"
            agent.set_request_budget(overhead=19_000)
            assert (await agent.run("Go")).error.code == "context" and len(server.requests) == 1


@tool(effects=[])
def submit(answer: str, context: ToolContext) -> None:
    context.finish(answer)


@pytest.mark.parametrize("api", ["chat", "anthropic", "openai"])
async def test_a_tool_can_finish_the_turn_and_the_conversation_goes_on(project, api):
    calls = [call("submit", answer="All done."), call("write", path="late", content="")]
    with ModelServer([calls, "Again."]) as server:
        async with project.agent(server, api, tools=[submit], policy="coding") as agent:
            result = await agent.run("Go")
            assert (result.status, result.text, result.changed_files, result.steps) == (
                "completed",
                "All done.",
                (),
                1,
            )
            assert (await agent.run("More")).text == "Again." and server.refusals == []


@pytest.mark.parametrize(
    ("guard", "code"),
    [(Check("false", retries=0), "check_failed"), (AnswerSchema(int, retries=0), "schema_failed")],
)
async def test_finishing_from_a_tool_does_not_skip_a_check_or_a_schema(project, guard, code):
    result, _ = await take_turn(project, [call("submit", answer="Done.")], tools=[submit], extensions=[guard])
    assert result.error.code == code


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_a_tool_can_compact_and_learns_what_went(project, api):
    reports = []

    @tool(effects=[])
    async def tidy(context: ToolContext) -> str:
        reports.append(await context.compact())
        return "Tidied."

    project.write("big", "a long line of text\n" * 900)
    replies = [
        call("read", path="big"),
        call("ls"),
        [call("find", pattern="*"), call("tidy"), call("ls")],
        "Done.",
    ]
    session = project.root / "session.jsonl"
    result, requests = await take_turn(project, replies, api, tools=[tidy], session=session)
    (report,) = reports
    assert result.status == "completed" and report.tokens_after < report.tokens_before / 4
    assert [message.name for message in report.removed] == ["read"] and len(report.added) == 1
    assert requests[-1].results[-2] == "Tidied." and len(requests[-1].results) == 5
    _, (later,) = await take_turn(project, ["Done."], api, session=session)
    assert later.results == requests[-1].results


@tool(effects=[])
async def consult(model: str, context: ToolContext) -> str:
    usage = Usage(input_tokens=1_000_000)
    await context.record_delegation("Ask", model=model, text="", usage=usage, error=Failure("busy", "Busy."))
    return "Asked."


async def test_a_tool_can_record_a_delegation_and_its_usage_counts(project):
    transcript, replies = project.root / "run.jsonl", [call("consult", model="chat:expert"), "Done."]
    arguments = {"tools": [consult], "prices": {"expert": Price(2, 2)}}
    result, _ = await take_turn(project, replies, transcript=transcript, **arguments)
    start, end = (record for record in read_records(transcript) if record["type"].startswith("delegation"))
    assert (start["child"], start["model"], end["status"]) == ("external-1", "chat:expert", "failed")
    assert end["usage"]["cost_usd"] == 2 and result.usage.input_tokens > 1_000_000
    assert project.cli("transcript", "verify", transcript).code == 0
    result, requests = await take_turn(project, replies, limits=Limits(tokens=500_000), **arguments)
    assert (result.error.code, len(requests)) == ("token_budget", 1)


async def test_a_tool_can_list_the_background_tasks(project):
    listed = []

    @tool(effects=[])
    async def start_two(context: ToolContext) -> None:
        await context.tasks.wait(await context.tasks.start("echo over; exit 3"))
        await context.tasks.start("sleep 100")
        listed.extend(context.tasks.list())

    await take_turn(project, [call("start_two"), "Done."], tools=[start_two], policy="coding")
    assert [(task.id, task.command, task.running, task.status, task.output.strip()) for task in listed] == [
        (1, "echo over; exit 3", False, 3, "over"),
        (2, "sleep 100", True, None, ""),
    ]
