"""Where a run comes from: the commit that it starts at, and the CI job that it is part of."""

from collections.abc import Mapping

from msgspec import Struct

from ..util.git import Repository
from ..workspace.status import Head, read_head


class Origin(Struct, frozen=True):
    head: Head | None = None
    repository: str | None = None  # OWNER/NAME
    job_url: str | None = None

    @classmethod
    def find(cls, workspace: str, environ: Mapping[str, str]) -> "Origin":
        repository = environ.get("CI_PROJECT_PATH") or environ.get("GITHUB_REPOSITORY") or None
        head = read_head(checkout) if (checkout := Repository.around(workspace)) else None
        return cls(head, repository, environ.get("CI_JOB_URL") or _actions_url(environ))

    @property
    def commit(self) -> str | None:
        """None outside a repository, and in one with no commit yet."""
        return self.head.commit if self.head else None


def _actions_url(environ: Mapping[str, str]) -> str | None:
    """Build the address of a workflow run. Gitea and Forgejo set GitHub's variables too."""
    by_number = environ.get("GITEA_ACTIONS") or environ.get("FORGEJO_ACTIONS")
    run = environ.get("GITHUB_RUN_NUMBER" if by_number else "GITHUB_RUN_ID")
    server, repository = environ.get("GITHUB_SERVER_URL"), environ.get("GITHUB_REPOSITORY")
    return f"{server.rstrip('/')}/{repository}/actions/runs/{run}" if server and repository and run else None
