"""`--as pull-request` and `--as push`: a run's patch as one commit on a branch.

The result names the commit that the run started from, and could lie. So the commit must be one that the
target branch already holds: otherwise a push would bring along history that nobody has judged.
"""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from msgspec import Struct

from ...errors import InvalidInput, PolicyBreached, TaskFailed
from ...policy.policy import Policy
from ...util.text import count, one_line
from ..folder import Report
from ..history import TRAILER, History
from ..inert import inert
from ..markers import marked, marker, markers_in
from ..patches import MAX_FILES, changes_between, check_policy, check_protected, patched_tree
from ..protocol import ForgeError, PullRequest
from . import wording
from .posts import Poster

# GitLab and Gitea take a title that starts so for a draft's.
_DRAFT = re.compile(r"(?:(?:draft|wip):|\[(?:draft|wip)\]|\(draft\))\s*", re.IGNORECASE)


class PatchRules(Struct, frozen=True, kw_only=True):
    policy: Policy
    root: str  # of the checkout
    workspace: str  # what the policy's patterns are relative to
    allow_protected: Sequence[str] = ()
    max_files: int = MAX_FILES
    require_check: bool = False


class BranchPublisher:
    def __init__(
        self,
        poster: Poster,
        history: History,
        report: Report,
        patch: bytes,
        rules: PatchRules,
        environ: Mapping[str, str],
    ) -> None:
        if report.base_commit is None:
            raise InvalidInput("The result names no base_commit. Run the agent in a git checkout.")
        if rules.require_check and not report.check:
            raise TaskFailed("The run had no --check, which --require-check asks for.")
        self._poster, self._forge, self._history, self._git = poster, poster.forge, history, history.git
        self._report, self._start, self._patch = report, report.base_commit, patch
        self._rules, self._environ = rules, environ

    def push(self, branch: str) -> None:
        """Add the commit to a branch that is still where the run found it."""
        self._check_branch(branch)
        if not self._patch:
            return self._poster.say("The run changed nothing, so there is nothing to push.")
        tip = self._tip_holding_start(branch)
        tree = self._judged_tree()
        if self._has_commit_with(tree, tip):
            return self._poster.say(f"{branch} has this change already.")
        if tip != self._start:
            problem = f"{branch} has moved on since the run, and we never force a push. Run the job again."
            raise PolicyBreached(problem, code="moved")
        return self._commit_and_push(tree, [tip], branch, "push")

    def pull_request(self, base: str, branch: str | None, issue: int | None, *, draft: bool) -> None:
        """Push the commit to a branch of our own, and open or update its pull request into `base`."""
        if not self._patch:
            raise TaskFailed("The run changed nothing, so there is no pull request to open.")
        branch = branch or self._default_branch_name(issue)
        self._check_branch(branch)
        if branch == base:
            raise PolicyBreached(
                f"{branch} is the pull request's base. Give another --branch.", code="branch"
            )
        base_tip = self._tip_holding_start(base)
        tree = self._judged_tree()
        mark = marker("pull-request", hashlib.sha256(self._patch).hexdigest())
        pulls = self._forge.pull_requests_from(branch, only_open=False)
        for pull in pulls:
            if not pull.is_open and mark in self._our_markers(pull):
                return self._poster.say(f"This change was proposed before, and is closed: {pull.url}")
        current = next((pull for pull in pulls if pull.is_open), None)
        if current and not self._our_markers(current):
            problem = f"{branch} is the head of {current.url}, which is not ours. Give another --branch."
            raise PolicyBreached(problem, code="branch")
        if current and current.base_branch != base:
            problem = f"{current.url} proposes {branch} for {current.base_branch}, not for {base}."
            raise PolicyBreached(f"{problem} Give that as --base, or another --branch.", code="branch")
        self._update_branch(branch, tree, base_tip)
        body = marked([mark], self._description(issue))
        earlier = " It was open already." if current else ""
        if not current:
            self._forge.open_pull_request(branch, base, self._title(), body, draft=draft)
            current = next(iter(self._forge.pull_requests_from(branch, only_open=True)), None)
        elif current.body.strip() != body.strip():
            self._forge.edit_pull_request(current, self._renewed_title(current, base_tip), body)
        url = current.url if current else ""
        return self._poster.say(f"Pull request from {branch} into {base}.{earlier} {url}")

    def _update_branch(self, branch: str, tree: str, base_tip: str) -> None:
        if not (tip := self._history.tip(branch)):
            return self._commit_and_push(tree, [self._start], branch, "pull-request")
        self._history.merge_base(tip, base_tip)  # fetches both, back to where they part
        is_ahead = self._history.merge_base(tip, self._start) == self._start
        if is_ahead and self._is_latest_attempt(tree, tip):
            return None
        # The new commit takes the place of all that the branch changed, which must be ours alone.
        if set(self._history.published_as(f"{base_tip}..{tip}")) != {"pull-request"}:
            problem = (
                f"{branch} is there, with other work than an earlier attempt. Delete it, or use --branch."
            )
            raise PolicyBreached(problem, code="branch")
        parted_at = self._history.merge_base(tip, base_tip)
        if parted_at and self._history.merge_base(parted_at, self._start) != parted_at:
            raise PolicyBreached(f"{branch} has a later run's change. Run the job again.", code="moved")
        return self._commit_and_push(tree, [tip] if is_ahead else [tip, self._start], branch, "pull-request")

    def _check_branch(self, branch: str) -> None:
        if branch.startswith(("-", "refs/")) or not self._git.succeeds(
            "check-ref-format", f"refs/heads/{branch}"
        ):
            raise InvalidInput(f"'{one_line(branch)}' is not a branch's name. Give a plain one as --branch.")
        if branch.casefold() in ("head", self._forge.project().default_branch.casefold()):
            problem = f"{branch} is the default branch, to which we never push. Use --as pull-request."
            raise PolicyBreached(problem, code="branch")

    def _tip_holding_start(self, branch: str) -> str:
        if not (tip := self._history.tip(branch)):
            raise InvalidInput(
                f"The repository has no branch '{one_line(branch)}'. Check --base and --branch."
            )
        self._history.fetch(tip)
        try:
            if self._history.merge_base(tip, self._start) == self._start:
                return tip
        except ForgeError:
            if self._history.has(self._start):  # otherwise the remote does not know the commit either
                raise
        problem = f"The run started from {self._start}, which is not on {branch}. Run it on that branch."
        raise PolicyBreached(problem, code="moved")

    def _judged_tree(self) -> str:
        rules = self._rules
        tree = patched_tree(self._git, self._start, self._patch)
        if not (changes := changes_between(self._git, self._start, tree)):
            raise TaskFailed("The patch changes nothing.")
        if len(changes) > rules.max_files:
            problem = (
                f"The patch changes {count(len(changes), 'file')}, and --max-files is {rules.max_files}."
            )
            raise PolicyBreached(problem, code="size")
        check_policy(self._git, changes, rules.policy, rules.root, rules.workspace)
        rule_files = [os.path.relpath(file, rules.root) for file in rules.policy.files]
        check_protected(self._git, self._start, changes, rule_files, rules.allow_protected)
        return tree

    def _has_commit_with(self, tree: str, tip: str) -> bool:
        """Whether the branch has had this tree since the run's start, as after a publish that crashed."""
        return tree in self._git.lines("log", "--format=%T", f"{self._start}..{tip}", "--")

    def _is_latest_attempt(self, tree: str, tip: str) -> bool:
        """Whether the branch has had this tree since the run's start, and no attempt has replaced it."""
        for how, found in self._log("%T", "--first-parent", f"{self._start}..{tip}"):
            if found == tree or how == "pull-request":
                return found == tree
        return False

    def _renewed_title(self, pull: PullRequest, base_tip: str) -> str:
        """Return this attempt's title in place of an earlier one's. What a person chose stays."""
        tip = self._history.tip(pull.head_branch) or base_tip  # a dry run has pushed no branch
        self._history.fetch(tip)
        draft = found[0] if (found := _DRAFT.match(pull.title)) else ""
        commits = self._log("%s", f"{base_tip}..{tip}")
        is_ours = ("pull-request", pull.title.removeprefix(draft)) in commits
        return draft + self._title() if is_ours else pull.title

    def _log(self, placeholder: str, *revisions: str) -> list[tuple[str, str]]:
        """For each of these commits, newest first, how we published it and one field of git's log."""
        fields = self._git.lines("log", f"--format={placeholder}", *revisions, "--")
        return list(zip(self._history.published_as(*revisions), fields, strict=True))

    def _commit_and_push(self, tree: str, parents: Sequence[str], branch: str, how: str) -> None:
        login = self._poster.identity.login
        host = urlsplit(self._forge.project().web_url).hostname
        name = self._environ.get("GIT_AUTHOR_NAME") or login
        email = self._environ.get("GIT_AUTHOR_EMAIL") or f"{login}@users.noreply.{host}"
        git = self._git.using(
            GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email
        )
        check = self._report.check
        checked = f"Checked with: {one_line(check.command, 200)}" if check else "Not checked."
        message = [self._title(), "", inert(checked, markdown=False), "", f"{TRAILER}: {how}"]
        options = [word for parent in parents for word in ("-p", parent)]
        commit = git("commit-tree", *options, tree, stdin="\n".join([*message, ""]).encode()).decode().strip()
        if self._poster.dry_run:
            return self._poster.say(f"git push {commit}:refs/heads/{branch}")
        self._history.push(commit, branch)
        return self._poster.say(f"Pushed {commit[:12]} to {branch}.")

    def _our_markers(self, pull: PullRequest) -> list[str]:
        return markers_in(pull.body) if pull.author.is_same(self._poster.identity) else []

    def _default_branch_name(self, issue: int | None) -> str:
        """Name it after what was asked, so that a second attempt with another patch finds the first."""
        if issue:
            return f"agent/issue-{issue}"
        if PurePosixPath(self._report.template or "").stem == "fix-build":
            return f"agent/fix-build-{self._start[:10]}"
        return f"agent/change-{hashlib.sha256(self._patch).hexdigest()[:10]}"

    def _title_field(self) -> str:
        output = self._report.output
        fields = (name for name in ("title", "summary") if isinstance(output, dict) and output.get(name))
        return next((name for name in fields if isinstance(output[name], str)), "")

    def _title(self) -> str:
        report, field = self._report, self._title_field()
        text = report.output[field] if field else report.text if report.output is None else ""
        line = one_line(text.strip().partition("\n")[0].lstrip("# "), 120)
        while found := _DRAFT.match(line):  # only --draft makes a draft
            line = line[found.end() :]
        return inert(line, markdown=False)[:240].strip() or "Apply an agent's change"

    def _description(self, issue: int | None) -> str:
        blocks = wording.answer(self._report, without="title")
        first, *rest = self._poster.parts(blocks)
        closing = [
            "*The rest of the answer is in the run's result.*" if rest else "",
            f"Closes #{issue}" if issue else "",
            wording.what_was_checked(self._report),
            wording.footer(self._report, self._poster.job_url),
        ]
        return "\n\n".join(filter(None, [first, *closing]))
