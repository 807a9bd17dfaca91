"""The end of a run, by whichever way it came: stop all, account for every change, and give the verdict."""

import time
from collections.abc import Callable

from msgspec import structs

from ..contracts.result import Result
from ..errors import AgentError, Failure, PolicyBreached, TaskFailed
from ..events import RunEnded
from ..transcript.log import announce
from ..transcript.writer import TranscriptError
from ..util.text import count, some_names
from ..util.threads import to_thread_shielded
from ..version import __version__
from ..workspace.breaches import Breach
from ..workspace.settlement import Settlement, settle
from ..workspace.workspace import Workspace
from .attempts import Attempts
from .run import RunState


async def finalize_run(
    run: RunState, error: AgentError | None, attempts: Attempts, announce_start: Callable[[], None]
) -> Result:
    """Stop all commands, account for every change, and record and announce the result."""
    shared, log, workspace = run.shared, run.shared.log, run.workspace
    for shell in reversed(run.shell.family):
        await shell.close()
    settled = await to_thread_shielded(lambda: settle(workspace.changes, workspace.tree.git))
    warnings = [("breach", _report(run, breach)) for breach in settled.breaches]
    for decision in dict.fromkeys(settled.git.forbidden):
        reason = "A commit of the run changes it against the policy."
        run.permissions.count_denial("bash", structs.replace(decision, kind="write", reason=reason))
    warnings += settled.git.warnings
    try:
        warnings += await to_thread_shielded(lambda: _keep_to_what_was_checked(workspace, settled))
        warnings += await to_thread_shielded(lambda: _write_patch(workspace, settled))
    except AgentError as unwritable:
        error = unwritable
    finally:
        await to_thread_shielded(lambda: workspace.keep_ignored_changes(may_be_resumed=error is not None))
    error = _verdict(run, error, settled)
    patch_sha256 = workspace.patch.sha256 if workspace.patch else None
    if (trouble := settled.git.explain()) and not (error and trouble in error.message):
        warnings.append(("git_not_updated", trouble))
    ended = RunEnded(
        status=error.status if error else "completed",
        exit_code=error.exit_code if error else 0,
        text=run.answer,
        output=run.output,
        steps=shared.budget.steps,
        usage=shared.budget.usage,
        model=run.settings.provider.model,
        usage_by_model=dict(shared.budget.usage_by_model),
        denials=tuple(shared.denials),
        changed_files=tuple(settled.changed),
        changed_refs=tuple(settled.git.refs),
        sandbox=run.shell.report.backend if run.shell.report else None,
        transcript=log.writer.path,
        error=Failure.of(error) if error else None,
        version=__version__,
        seconds=round(time.monotonic() - shared.budget.started, 3),
        template=run.settings.summary().get("template"),
        base_commit=shared.origin.commit,
        patch_sha256=patch_sha256,
        check=shared.check and structs.replace(shared.check, patch_sha256=patch_sha256),
        attempts=(*attempts.ended, attempts.summarise(run, error)) if run.settings.attempts > 1 else (),
    )
    try:
        announce_start()
        for code, message in warnings:
            run.warn(code, message)
        ended = log.record(structs.replace(ended, warnings=tuple(log.warnings)))
    except TranscriptError as unwritable:
        failure = Failure.of(unwritable)
        ended = log.presentable(structs.replace(ended, status="internal_error", exit_code=70, error=failure))
        log.mirror_only(ended)
    # A private copy takes long to remove. Whoever hears of the end must find the agent free.
    await to_thread_shielded(lambda: workspace.close(is_complete=ended.status == "completed"))
    run.conversation.apply(ended)
    announce(log.listeners, ended)
    return Result.of(ended, log.writer.last_hash if log.writer.path else None)


def _keep_to_what_was_checked(workspace: Workspace, settled: Settlement) -> list[tuple[str, str]]:
    """Let the patch be the one that the check judged. Returns a warning if files have changed since."""
    checked = workspace.checked
    if (
        checked is None
        or settled.breaches
        or not (later := checked.differences(settled.now, settled.changed))
    ):
        return []
    message = f"Changed after the check had started: {some_names(later, 20)}."
    if workspace.patch:
        settled.now, settled.changed = checked.files, checked.changed
        message += " The patch is the one that was checked."
    return [("changed_after_check", message)]


def _write_patch(workspace: Workspace, settled: Settlement) -> list[tuple[str, str]]:
    """Write the patch, if one is wanted. Returns a warning on each kind of change that it lacks."""
    baseline = workspace.changes.baseline
    if workspace.patch is None:
        return []
    lacking = {
        "ignored files whose originals are gone, and files that cannot be read": workspace.patch.write(
            baseline, settled.now, settled.changed, workspace.folder
        ),
        "protected files that a checkout or somebody else changed": settled.withheld,
        "the files of new submodules and worktrees": baseline.new_checkouts(settled.now) if baseline else [],
    }
    return [
        ("patch_incomplete", f"The patch lacks {what}: {some_names(paths, 20)}")
        for what, paths in lacking.items()
        if paths
    ]


def _report(run: RunState, breach: Breach) -> str:
    """Count a breach among the denials, and return the warning on it."""
    if breach.is_ours:
        reason = "A command changed it against the policy."
        if breach.moved_to:
            reason += f" It was moved to {breach.moved_to}."
        if not breach.undone:
            reason += " The change could NOT be undone in full."
        elif not breach.moved_to:
            reason += " It was put back."
    else:
        reason = "It was changed during the run, perhaps by somebody else. It stays, and is not in the patch."
    made = breach.decision
    run.permissions.count_denial("bash", structs.replace(made, kind="write", reason=reason))
    return f"{made.subject} (rule {made.rule}): {reason}"


def _verdict(run: RunState, error: AgentError | None, settled: Settlement) -> AgentError | None:
    """Return why the run did not succeed. What cut it short goes first, then a denial, then a failure."""
    if error and not isinstance(error, TaskFailed):
        return error
    git, denials = settled.git, run.shared.denials
    if breaches := settled.breaches:
        names = some_names([breach.decision.subject for breach in breaches], 20)
        message = f"{count(len(breaches), 'file')} changed against the policy: {names}"
        return PolicyBreached(message, code="breach")
    if git.forbidden:
        return PolicyBreached(git.explain(), code="breach")
    if run.settings.fail_on_denial and denials:
        return PolicyBreached(f"{count(len(denials), 'call')} denied. The first: {denials[0].reason}")
    if error is None and git.problems:
        return TaskFailed(git.explain(), code=git.problems[0][0])
    if error is None and run.settings.require_changes and not settled.changed:
        ending = "The model finished, but" if run.shared.budget.steps else "The model was not called, so"
        return TaskFailed(f"{ending} no file changed.", code="no_changes")
    return error
