"""`agent init`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentcore import InvalidInput

from ..output import console
from . import SET_UP
from .forge_options import chosen, split_commas

if TYPE_CHECKING:
    from agentcore.starter.files import Starter

SECTION = SET_UP
EXAMPLES = """Examples:

agent init

agent init --forge gitlab --job review,fix-build --check "pytest -q" --model openai:gpt-5"""

_LABELS = ["bug", "enhancement", "question", "documentation"]


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The top of the repository.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace files that are there.")] = False,
    forge: Annotated[Literal["github", "gitlab", "gitea"], typer.Option(case_sensitive=False)] = "github",
    job: Annotated[
        list[str] | None,
        typer.Option(
            "--job",
            "--jobs",
            metavar="JOB",
            help="review (default), triage, fix-build, implement, address-review, all.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="S", help="Your copy of agent: the action, or on GitLab what pip takes."),
    ] = None,
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="PROVIDER:NAME")
    ] = "anthropic:claude-opus-5-5",
    check: Annotated[str, typer.Option(metavar="CMD", help="What a patch must pass.")] = "make test",
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A label that triage may add.")
    ] = None,
    workflow: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A workflow whose failure to fix. Default: CI.")
    ] = None,
) -> None:
    """Write a starter policy with tests, a config, and pipelines for the jobs that you pick."""
    from agentcore.forge.collect import JOBS
    from agentcore.starter.files import GITLAB_INCLUDE, GITLAB_PIPELINE, PLACEHOLDERS, Starter

    jobs = chosen("--job", job, (*JOBS, "all")) or ["review"]
    starter = Starter(
        forge=forge,
        jobs=JOBS if "all" in jobs else jobs,
        source=source or PLACEHOLDERS[forge],
        model=model,
        check=check,
        labels=split_commas(label) or _LABELS,
        workflows=workflow or ["CI"],
    )
    files = starter.settings()
    if job and not force:  # adding a job keeps the settings that the others use
        files = {name: text for name, text in files.items() if not os.path.lexists(folder / name)}
    files |= starter.pipelines()
    steps = list(_next_steps(starter))
    if forge == "gitlab":
        include = f"include:\n  - local: {GITLAB_PIPELINE}\n"
        if os.path.lexists(folder / GITLAB_INCLUDE):  # it is the user's own, even under --force
            steps.insert(0, f"In {GITLAB_INCLUDE}, add `- local: {GITLAB_PIPELINE}` under `include:`.")
        else:
            files[GITLAB_INCLUDE] = include
    _write({folder / name: text for name, text in files.items()}, force)
    where = "" if folder == Path() else f", in {shlex.quote(str(folder))}"
    numbered = (f"  {number}. " + step.replace("\n", "\n     ") for number, step in enumerate(steps, 1))
    console.out("\n".join([f"\nNext{where}:", *numbered]))


def _write(files: dict[Path, str], force: bool) -> None:
    taken = [str(target) for target in files if os.path.lexists(target)]
    if taken and not force:
        raise InvalidInput(f"Already there: {', '.join(taken)}. Nothing was written; --force replaces them.")
    try:
        for target in files:  # first, so that a folder that cannot be made leaves no half set
            target.parent.mkdir(parents=True, exist_ok=True)
        for target, text in files.items():
            target.unlink(missing_ok=True)  # a link is replaced, and what it points to is left alone
            target.write_bytes(os.fsencode(text))
            console.out(f"Wrote {target}")
    except OSError as error:
        raise InvalidInput(f"Cannot write {error.filename or target}: {error.strerror}.") from None


def _next_steps(starter: "Starter") -> Iterator[str]:
    yield (
        "Choose a model in .agents/config.yaml, set its key, and try a review:\n"
        "  agent run -c .agents/config.yaml -t review"
    )
    yield (
        "Fit the policy to the project, and check it:\n"
        "  agent policy lint .agents/policy.yaml && agent policy test .agents/policy.yaml"
    )
    if starter.writes:
        yield "In .agents/coding.yaml, set the check, and the setup that installs the dependencies."
    if starter.source_is_placeholder:
        yield f"In the pipelines, replace {starter.source} with the address and commit of your copy of agent."
    key = starter.key_variable or "the model's key"
    if starter.forge == "gitlab":
        yield f"Add {key} and two tokens as CI/CD variables, as the top of the pipeline says."
        if set(starter.jobs) - {"review", "fix-build"}:
            yield "GitLab has no trigger for issues and comments. Add a webhook, as the pipeline's end says."
    else:
        yield f"Add {key} as a repository secret."
        if starter.writes:
            purpose = "To open pull requests" if starter.forge == "gitea" else "For pushes that start CI"
            yield f"{purpose}, add a bot account's token as the secret AGENT_PUBLISH_TOKEN."
    if starter.writes and starter.forge == "github":
        yield "Without that token, allow Actions to create pull requests, under Settings > Actions > General."
    if starter.writes and starter.forge != "github":
        yield "Jobs that change code need a runner that allows user namespaces. `agent doctor` tests it."
    yield "Merge these files first: the pipelines read .agents/ from the base branch."
