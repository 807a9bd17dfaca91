"""Rendering the starter files for a forge and a choice of jobs."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from msgspec import Struct, structs

from ..errors import InvalidInput
from ..forge.collect import WRITING_JOBS, Job
from ..forge.protocol import ForgeName
from ..providers.vendors import VENDORS

GITLAB_PIPELINE, GITLAB_INCLUDE = ".gitlab/ci/agent.yml", ".gitlab-ci.yml"
# The project has no public address, so the pipelines name these until the user names a copy.
PLACEHOLDERS = {
    "github": "OWNER/agent@REF",
    "gitea": "https://HOST/OWNER/agent@REF",
    "gitlab": "git+https://HOST/OWNER/agent.git@REF",
}


class Starter(Struct, frozen=True, kw_only=True):
    forge: ForgeName
    jobs: Sequence[Job]
    source: str
    model: str
    check: str
    labels: Sequence[str]
    workflows: Sequence[str]  # whose failure starts fix-build

    def __post_init__(self) -> None:
        if self.forge != "gitlab" and not re.fullmatch(r"[\w./:@+-]+", self.source):
            raise InvalidInput(f"--source must name the action, as in {PLACEHOLDERS[self.forge]}.")
        if any("$" in name or "\n" in name for name in (*self.labels, *self.workflows)):
            raise InvalidInput(
                "A --label or --workflow cannot hold a line break, or a $, which CI would expand."
            )

    @property
    def source_is_placeholder(self) -> bool:
        """Whether the source still holds a word that the manual's examples leave for the user to replace."""
        return re.search(r"\b(HOST|OWNER|REF|COMMIT)\b", self.source) is not None

    @property
    def key_variable(self) -> str | None:
        vendor = VENDORS.get(self.model.partition(":")[0])
        return next(iter(vendor.key_variables), None) if vendor and vendor.needs_key else None

    @property
    def writes(self) -> bool:
        return any(job in WRITING_JOBS for job in self.jobs)

    def settings(self) -> dict[str, str]:
        """Return the policies and configs, by their paths in the repository."""
        names = [("policy.yaml", "config.yaml"), ("coding-policy.yaml", "coding.yaml")]
        files = {}
        for writes in (False, True) if self.writes else (False,):
            policy, config = names[writes]
            files[f".agents/{policy}"] = self._render("policy", writes=writes)
            files[f".agents/{config}"] = self._render("config", writes=writes)
        return files

    def pipelines(self) -> dict[str, str]:
        if self.forge == "gitlab":
            return {GITLAB_PIPELINE: self._render("gitlab")}
        files = {}
        for job in self.jobs:
            name, writes = "agent" if job == "review" else f"agent-{job}", job in WRITING_JOBS
            config = "coding.yaml" if writes else "config.yaml"
            files[f".{self.forge}/workflows/{name}.yml"] = self._render(
                job, job=job, writes=writes, config=config
            )
        return files

    def _render(self, name: str, **values: object) -> str:
        environment = jinja2.Environment(
            # Jinja's own braces are those of a workflow's expressions.
            *("[%", "%]", "[[", "]]", "[#", "#]"),
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        environment.filters["yaml"] = _as_yaml
        template = environment.get_template(f"{name}.yaml.j2")
        return template.render(structs.asdict(self), key_variable=self.key_variable, **values).rstrip() + "\n"


def _as_yaml(value: object) -> str:
    """Write a value as JSON, which YAML reads too, unless it is a model's name and needs no quotes."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[a-z-]+:[\w./:-]*\w", value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
