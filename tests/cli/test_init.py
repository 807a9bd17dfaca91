"""`agent init`. tests/forge runs and lints the pipelines that it writes."""

import pytest
import yaml

from agent_cli.commands.init import init
from agent_cli.lint.files import LintReport, lint_files
from agentcore import InvalidInput

POLICY, CONFIG, WORKFLOW = ".agents/policy.yaml", ".agents/config.yaml", ".github/workflows/agent.yml"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_it_writes_files_that_pass_lint_and_their_tests(project):
    ran = project.cli("init", "new project")
    folder = project / "new project"

    assert ran.code == 0
    assert files_in(folder) == {POLICY, CONFIG, WORKFLOW}
    assert "Next, in 'new project':" in ran.stdout
    assert lint_files([str(folder / POLICY), str(folder / CONFIG)]) == LintReport([], [])
    assert project.cli("policy", "test", POLICY, cwd=folder).code == 0


def test_one_file_in_the_way_stops_all(project):
    project.write(WORKFLOW, "mine")
    ran = project.cli("init")

    assert ran.code == 2
    assert WORKFLOW in ran.stderr
    assert files_in(project.workspace) == {WORKFLOW}
    assert (project / WORKFLOW).read_text() == "mine"


def test_force_replaces_files_and_links_but_not_what_a_link_points_to(project):
    project.write(CONFIG, "mine")
    shared = project.write("shared.yaml", "theirs")
    (project / POLICY).symlink_to(shared)

    assert project.cli("init", "--force").code == 0
    assert "model:" in (project / CONFIG).read_text()
    assert "rules:" in (project / POLICY).read_text()
    assert shared.read_text() == "theirs"


def test_a_folder_that_cannot_be_made_leaves_no_files(project):
    project.write(".github", "a file")
    with pytest.raises(InvalidInput, match=r"Cannot write .*\.github"):
        init(project.workspace)

    assert files_in(project.workspace) == {".github"}


@pytest.mark.parametrize("forge", ["github", "gitea", "gitlab"])
def test_every_job_has_settings_that_pass_lint_and_their_tests(project, forge):
    check = "make 'a: b' # \"c\""
    ran = project.cli("init", "--forge", forge, "--job", "all", "--check", check, "-m", "openai:gpt-5")
    settings = sorted(map(str, (project / ".agents").iterdir()))

    assert (ran.code, len(settings)) == (0, 4) and "OPENAI_API_KEY" in ran.stdout
    assert lint_files(settings) == LintReport([], [])
    assert yaml.safe_load((project / ".agents/coding.yaml").read_text())["check"] == check
    assert len(files_in(project.workspace)) == 4 + (2 if forge == "gitlab" else 5)
    if forge == "github":
        assert project.cli("policy", "test", ".agents/coding-policy.yaml").code == 0


def test_adding_a_job_keeps_the_settings_and_gitlabs_own_pipeline(project):
    mine = [project.write(name, "mine") for name in (CONFIG, ".gitlab-ci.yml")]
    ran = project.cli("init", "--forge", "gitlab", "--job", "triage")

    assert ran.code == 0 and "local: .gitlab/ci/agent.yml" in ran.stdout and "webhook" in ran.stdout
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("source", "is_placeholder"),
    [("https://HOST/OWNER/agent@COMMIT", True), ("acme/agent@REF", True), ("acme/agent@v0.2.0", False)],
)
def test_a_source_copied_from_the_manual_is_named_as_one_to_replace(project, source, is_placeholder):
    ran = project.cli("init", "--forge", "gitea", "--source", source)

    assert ran.code == 0
    assert (f"replace {source} with" in ran.stdout) == is_placeholder
