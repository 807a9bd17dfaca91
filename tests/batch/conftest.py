import json

import pytest

from tests.support.project import read_records


class Batches:
    """`agent batch` on a job file and an output folder that lie beside the project's workspace."""

    def __init__(self, project):
        self.project = project
        self.file, self.out = project.root / "jobs.jsonl", project.root / "out"

    def write(self, *jobs):
        """A job that is only a name has that as its id and its prompt."""
        lines = ({"id": job, "prompt": job} if isinstance(job, str) else job for job in jobs)
        self.file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))

    def start(self, server, *args, api="chat", output="json", **options):
        model = server.model_args(api) if server else []
        return self.project.start(
            "batch", self.file, "--out", self.out, "-o", output, *model, *args, **options
        )

    def run(self, server, *args, **options):
        return self.project.finish(self.start(server, *args, **options))

    def results(self):
        return read_records(self.out / "results.jsonl")

    def statuses(self):
        return {result["id"]: result["status"] for result in self.results()}

    def patch(self, folder):
        return (self.out / folder / "changes.patch").read_text()

    @staticmethod
    def asked(server):
        """The prompts of the conversations that began since the last call."""
        prompts = sorted(request.user_texts[0] for request in server.requests if not request.results)
        server.requests.clear()
        return prompts


@pytest.fixture
def batches(project):
    return Batches(project)
