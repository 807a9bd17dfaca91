from agentcore import events
from agentcore.extensions import Todos
from tests.support.project import bash
from tests.support.server import ModelServer, call


def plan(*statuses):
    tasks = [{"content": f"task {number}", "status": status} for number, status in enumerate(statuses)]
    return call("todo", phases=[{"name": "Build", "tasks": tasks}])


def test_stopping_with_work_open_brings_a_bounded_reminder(project):
    replies = [
        plan("in_progress", "in_progress"),
        plan("completed", "in_progress", *["pending"] * 100),
        *["Done."] * 3,
    ]
    ran = project.run(replies, "--with", "todo")
    assert (ran.code, len(ran.server.requests)) == (0, 5) and "only one" in ran.results[0]
    reminder = ran.server.requests[3].user_texts[-1]
    assert "task 1 (in_progress)" in reminder and "task 0" not in reminder and len(reminder) < 1000
    assert "todos: 1 of 102 done, now: task 1" in ran.stderr and len(ran.records("todos")) == 1


async def test_the_host_sees_changes_live_and_the_model_hears_of_the_hosts(project):
    todos = Todos()

    def add_one(event):
        if isinstance(event, events.TodosChanged) and len(event.phases) == 1:
            todos.store.save("main", (*event.phases, events.Phase("Extra", (events.Task("from the host"),))))

    with ModelServer([plan("completed"), call("todo", phases=[]), "Done."]) as server:
        async with project.agent(server, extensions=[todos]) as agent:
            agent.subscribe(add_one)
            assert (await agent.run("Go")).text == "Done."
    assert "Extra: from the host" in server.requests[1].user_texts[-1]


def test_a_call_to_a_hidden_tool_is_a_recoverable_error_and_runs_nothing(project):
    ran = project.run(
        [bash("touch ran"), "Done."], "--with", "todo", "--tools", "read,gre*", "--tools", "todo"
    )
    assert (
        ran.server.requests[0].tool_names == ["grep", "read", "todo"]
        and "give_up" not in ran.server.requests[0].system
    )
    assert (ran.code, ran.json["denials"]) == (0, []) and not (project / "ran").exists()


def test_no_tools_takes_names_or_none(project):
    def offered(*options):
        return {tool["name"] for tool in project.cli("tools", "-p", "coding", *options, "-o", "json").json}

    assert (
        offered() - offered("--no-tools", "bash,edit") == {"bash", "edit", "task"}
        and offered("--no-tools") == set()
    )
    assert "Did you mean 'bash'" in project.cli("tools", "--tools", "bsh").stderr


def test_open_work_is_remembered_on_resume(project):
    options = ["--with", "todo", "--session", "work"]
    project.run([plan("pending")], *options, "--max-steps", "1")
    ran = project.run(lambda request: "Done.", *options, "--resume", prompt=None)
    assert "task 0 (pending)" in ran.server.requests[-1].user_texts[-1]
