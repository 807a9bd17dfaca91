"""From a run's policy and workspace to the plan of its sandbox, and what the operator should know of it."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress

from ..events import SandboxReport
from ..policy.engine import Engine
from ..policy.paths import Access
from ..util.git import Repository
from ..util.text import some_names
from ..workspace.git.private import PrivateGit
from .backend import Plan

_OPEN_THE_REPOSITORY = (
    "Nor do they see the rest of the repository, such as its config and hoisted packages. "
    "To open it, pass --allow 'read:$REPOSITORY'."
)


def make_writable_folders(engine: Engine) -> list[str]:
    """Make the missing folders that rules allow writing in, and return them."""
    return [made for folder in engine.paths.writable_folders() for made in _make_folder(folder, engine)]


def cautions(
    plan: Plan, report: SandboxReport, git: PrivateGit | None, *, is_child: bool
) -> Iterator[tuple[str, str]]:
    """Yield a code and a message for each limit that the operator should hear of at the start."""
    yield from (("not_held", gap) for gap in report.not_held)
    if plan.layout.narrowed:
        yield "narrowed", "Too many mounts: commands can change the files that a glob allows, but add none."
    if is_child or not report.backend:
        return
    if (
        plan.original
        and report.backend != "bwrap"
        and glob.glob("*/pyvenv.cfg", root_dir=plan.workspace, include_hidden=True)
    ):
        message = f"{report.backend} shows the private copy at another path, where its virtual environment"
        yield "copy_elsewhere", f"{message} does not work. Use bwrap, or leave out --isolate."
    if git and git.masked:
        names = some_names(git.masked, 5)
        message = "Git tracks files that may not be read. A denial cannot hide what is committed"
        yield "committed_secret", f"{message}, as `git show` still prints it: {names}"
    repository = Repository.around(plan.original or plan.workspace)
    if repository and not plan.git and not plan.layout.access(repository.git_dir):
        message = f"Commands cannot use git: they may not read {repository.git_dir}."
        if repository.root != (plan.original or plan.workspace):
            message += f" {_OPEN_THE_REPOSITORY}"
        yield "no_git", message
    for store in plan.git.alternates.withheld if plan.git else ():
        yield "no_git", f"Git will miss objects: it borrows them from {store}, which may not be read."
    if (owner := os.stat(plan.workspace).st_uid) and not os.geteuid():
        message = f"User {owner} owns the workspace, and sandboxed root has no special rights to it"
        yield "foreign_owner", f"{message}. Run as that user, or first `chown -R root {plan.workspace}`."


def _make_folder(folder: str, engine: Engine) -> list[str]:
    """Make a folder that a `write` rule names.

    `reports/**` is no use to a command if `reports` is missing and its parent is read-only.
    """
    paths, parent = engine.paths, os.path.dirname(folder)
    if os.path.lexists(folder) or os.path.realpath(folder) != folder:
        return []
    if paths.access(paths.root.at(parent)) is Access.WRITE:
        return []
    made = _make_folder(parent, engine)
    with suppress(OSError):
        os.mkdir(folder)
        made.append(folder)
    return made
