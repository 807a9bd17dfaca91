"""Replies for several agents at once, told apart by their first message."""

from collections import Counter

from tests.support.server import ModelServer


class Cast:
    """Maps a task to its agent's replies. A reply may be a function of the request; the last one repeats."""

    def __init__(self, **parts):
        self._parts, self._said = parts, Counter()
        self.seen = {}

    def __call__(self, request):
        task = request.user_texts[0]
        self.seen[task] = request
        part = self._parts[task.split()[0]]
        reply = part[min(self._said[task], len(part) - 1)]
        self._said[task] += 1
        return reply(request) if callable(reply) else reply


async def perform(project, cast, **arguments):
    with ModelServer(cast) as server:
        async with project.agent(server, **{"policy": "coding"} | arguments) as agent:
            result = await agent.run("lead")
    assert server.refusals == []
    return result
