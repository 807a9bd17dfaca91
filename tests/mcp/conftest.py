import json
import sys

import pytest

from agentcore import Policy
from agentcore.mcp import McpServers
from tests.mcp import stub
from tests.support.project import processes_with, read_records
from tests.support.server import ModelServer


class Stubs:
    """Config entries for the stub server, and what became of the servers."""

    def __init__(self, project):
        self.project, self.folder = project, project.root / "stub-logs"
        self.folder.mkdir()

    def entry(self, name="s", **options):
        arguments = ["-S", stub.__file__, json.dumps({"log": str(self.folder / name), **options})]
        return {"command": sys.executable, "args": arguments}

    def config(self, **servers):
        return self.project.outside("config/mcp.json", json.dumps({"mcpServers": servers}))

    def started(self, name="s"):
        return (self.folder / name).exists()

    def received(self, method, name="s"):
        messages = read_records(self.folder / name) if self.started(name) else []
        return [message for message in messages if message["method"] == method]

    def alive(self):
        return processes_with(str(self.folder))

    async def run(self, servers, replies, api="chat", **arguments):
        """One turn, which may use every MCP tool unless the arguments have a policy."""
        self.transcript = self.project.root / "transcript.jsonl"
        extension = servers if isinstance(servers, McpServers) else McpServers(servers)
        defaults = {
            "policy": Policy.load("readonly").allow("tool", "mcp.*"),
            "transcript": self.transcript,
            "extensions": [extension, *arguments.pop("extensions", ())],
        }
        with ModelServer(replies) as self.model:
            async with self.project.agent(self.model, api, **defaults | arguments) as agent:
                result = await agent.run("Do the task.")
        assert self.model.refusals == []
        assert self.alive() == []
        return result

    @property
    def results(self):
        return self.model.requests[-1].results

    @property
    def warnings(self):
        return [record["message"] for record in read_records(self.transcript) if record["type"] == "warning"]


@pytest.fixture
def stubs(project):
    return Stubs(project)
