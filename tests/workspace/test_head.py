"""Reading what is checked out."""

from agentcore.util.git import Repository
from agentcore.workspace.status import Head, read_head


def test_a_file_named_head_is_never_taken_for_the_commit(project):
    project.git("init", "-q", "-b", "main")
    project.write("HEAD")
    repository = Repository.at(str(project.workspace))
    assert read_head(repository) == Head(None, "main")

    project.commit()
    commit = project.git("rev-parse", "--verify", "HEAD").strip()
    assert read_head(repository) == Head(commit, "main")

    project.git("switch", "-q", "--detach")
    assert read_head(repository) == Head(commit, None)
