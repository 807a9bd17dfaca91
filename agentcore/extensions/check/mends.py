"""Which of a check's changes go into the patch, and which break the policy."""

from msgspec import structs

from ...errors import PolicyBreached
from ...runtime.run import RunState
from ...util.text import some_names
from ...workspace.mirror import Sources
from .trial import Trial


def mends_of(run: RunState, trial: Trial, *, is_first: bool) -> Sources:
    """Return the changes to take into the patch. Raises `PolicyBreached` if the check overstepped.

    A tracked file's always count. Any other file may be a log or a report, which changes every time. So its
    change counts once, and only if the file is in the patch or the check failed, as a fixer does.
    """
    changes, made = run.workspace.changes, trial.changes.sources if trial.changes else {}
    has_failed = trial.result.status != 0
    mends = {
        path: source
        for path, source in made.items()
        if changes.was_tracked(path) or (is_first and (has_failed or path in trial.delivery.changed))
    }
    by_setup = [path for path in trial.changed_by_setup if not changes.was_disowned(path)]
    files = trial.changes.files if trial.changes else {}
    refused = []
    for path in dict.fromkeys((*by_setup, *made)):  # both commands run the model's code
        absolute = f"{run.workspace.path}/{path}"
        decision = run.engine.paths.judge_entry(absolute, is_link=path in files and files[path].is_link)
        if decision.allowed or absolute in changes.approved:
            continue
        if decision.decision == "deny" or (path in mends and changes.was_tracked(path)):
            reason = "The check or its setup changed it against the policy. The change was dropped."
            run.count_denial("check", structs.replace(decision, kind="write", reason=reason))
            refused.append(path)
        mends.pop(path, None)
    if refused:
        names = some_names(refused)
        raise PolicyBreached(f"The check or its setup changed, against the policy: {names}", code="breach")
    return mends
