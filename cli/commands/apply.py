"""`agent apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from . import CI
from .forge_options import Ceiling, Config, PolicyOption, Sha256, resolve_policy

if TYPE_CHECKING:
    from agentcore.forge.apply import WorkingTree
    from agentcore.forge.folder import RunFolder

SECTION = CI
EXAMPLES = """Examples:

agent run "Fix the typos" -p coding --isolate --out out && agent apply out

agent apply results --only api --only web

Exit codes: 0 applied, 1 a patch does not apply or no run completed, 2 invalid, 3 refused by the policy."""


def apply(
    path: Annotated[str, typer.Argument(metavar="DIR", help="The --out folder of a run or a batch.")],
    only: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this job of the batch.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would apply, and change nothing.")
    ] = False,
    sha256: Sha256 = None,
    workspace: Annotated[str, typer.Option("--workspace", "-w", metavar="DIR", help="As for `run`.")] = ".",
    policy: PolicyOption = None,
    ceiling: Ceiling = None,
    config: Config = None,
) -> None:
    """Apply a run's patch, or those of a batch's completed jobs, each whole or not at all."""
    from agentcore import AgentError, InvalidInput, TaskFailed
    from agentcore.forge.apply import WorkingTree, run_folders
    from agentcore.forge.folder import RunFolder
    from agentcore.util.text import did_you_mean, one_line

    from ..output import console

    paths = run_folders(path)
    if sha256 is not None and paths != [path]:
        raise InvalidInput(f"--sha256 is the digest of one result, and {path} is a batch's folder.")
    folders = [(each, RunFolder(each, sha256)) for each in paths]
    ids = [folder.report.id for _, folder in folders if folder.report.id]
    for id in only or ():
        if id not in ids:
            raise InvalidInput(f"{path} has no job '{one_line(id)}'. {did_you_mean(id, ids)}")
    folders = [(name, folder) for name, folder in folders if not only or folder.report.id in only]
    judge = resolve_policy(policy=policy, ceiling=ceiling, config=config, workspace=workspace)
    exit_code = 0
    with WorkingTree.open(workspace, judge, dry_run=dry_run) as tree:
        if paths == [path]:
            return console.out(_apply_one(tree, folders[0][1], dry_run))
        for name, folder in folders:
            name = one_line(folder.report.id or name)
            if not (folder.report.is_completed or only):
                console.out(f"{name}: Skipped, as it ended as {folder.report.status}.")
                continue
            try:
                console.out(f"{name}: {_apply_one(tree, folder, dry_run)}")
            except AgentError as error:
                console.err(f"error: {name}: {error.message}")
                exit_code = max(exit_code, error.exit_code)
    if not any(folder.report.is_completed for _, folder in folders):
        raise TaskFailed(f"No job in {path} completed, so nothing was applied.")
    raise typer.Exit(exit_code)


def _apply_one(tree: "WorkingTree", folder: "RunFolder", dry_run: bool) -> str:
    from agentcore.util.text import count, one_line, some_names

    changed = tree.apply(folder.read_patch(needs_digest=False))
    if changed is None:
        return "The workspace has this change already."
    names = f": {one_line(some_names(sorted(changed)), 400)}" if changed else "."
    return f"{'Would change' if dry_run else 'Changed'} {count(len(changed), 'file')}{names}"
