"""Each way of publishing a run, with the defaults that come from the CI event and the checkout."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from ...errors import AgentError, InvalidInput, PolicyBreached, TaskFailed
from ...util.git import Repository
from ..connection import Connection
from ..events import Event
from ..folder import RunFolder
from ..history import History, ask_checkout, find_checkout
from ..protocol import ForgeError, PullRequest, Target
from . import comments
from .answers import Labels, Replies, Review
from .branches import BranchPublisher, PatchRules
from .posts import Poster, until_confirmed
from .review import ReviewPublisher, reviewed_commit

How = Literal["review", "replies", "comment", "labels", "pull-request", "push"]


class Choices(Struct, frozen=True, kw_only=True):
    """What the operator said. None leaves it to the event, the checkout or the result."""

    workspace: str = "."
    number: int | None = None
    on_pull: bool | None = None
    key: str | None = None
    commit: str | None = None
    labels: Sequence[str] = ()
    base: str | None = None
    branch: str | None = None
    draft: bool = False
    resolve: bool = False
    report_failure: bool = False


def read_review(folder: RunFolder, workspace: str) -> Review:
    """Return the run's review, with paths from the top of the repository."""
    workspace = os.path.realpath(workspace)
    checkout = Repository.around(workspace)
    return folder.answer(Review, "review").from_root(
        os.path.relpath(workspace, checkout.root) if checkout else "."
    )


class Publisher:
    def __init__(
        self,
        folder: RunFolder,
        poster: Poster,
        connection: Connection,
        event: Event,
        choices: Choices,
        patch_rules: Callable[[], PatchRules],
    ) -> None:
        self._folder, self._report, self._poster, self._forge = folder, folder.report, poster, poster.forge
        self._connection, self._event, self._choices, self._patch_rules = (
            connection,
            event,
            choices,
            patch_rules,
        )
        self._template = PurePosixPath((folder.report.template or "run").rpartition(":")[2]).stem
        self._key = choices.key or self._template
        self._number = choices.number or (event.target and event.target.number)

    def publish(self, hows: Sequence[How]) -> None:
        """Publish in each of these ways, in order. The first that fails ends it."""
        actions = {
            "review": self._review,
            "replies": self._replies,
            "comment": self._comment,
            "labels": self._labels,
            "pull-request": self._pull_request,
            "push": self._push,
        }
        try:
            for how in hows:
                until_confirmed(actions[how])
        except (TaskFailed, PolicyBreached) as error:
            if self._choices.report_failure and self._number:
                self._report_failure(error)
            raise
        if self._choices.report_failure and self._number and "comment" not in hows:
            self._withdraw_failure()

    def _withdraw_failure(self) -> None:
        try:
            comments.withdraw_failure(self._poster, self._key, self._target())
        except ForgeError as failure:  # the result is published, and that is what counts
            self._poster.say(f"A comment on an earlier failure may still stand. {failure.message}")

    def _report_failure(self, error: AgentError) -> None:
        refusal = partial(comments.post_refusal, self._poster, self._report, self._key, self._target())
        try:
            until_confirmed(partial(refusal, error.message) if self._report.is_completed else self._comment)
        except ForgeError as failure:  # the first error is the one to end with
            self._poster.say(f"The failure could not be reported. {failure.message}")

    def _comment(self) -> None:
        comments.post_comment(self._poster, self._report, self._key, self._target())

    def _labels(self) -> None:
        if not self._choices.labels:
            raise InvalidInput("--as labels adds only labels from your list. Give it with --label.")
        answer = self._folder.answer(Labels, "triage")
        comments.add_labels(self._poster, answer, self._choices.labels, self._target(is_issue=True))

    def _review(self) -> None:
        choices = self._choices
        review, pull = read_review(self._folder, choices.workspace), self._pull()
        reviewed = choices.commit or self._report.base_commit
        commit, shifted = reviewed_commit(self._forge, pull, reviewed, choices.workspace)
        ReviewPublisher(self._poster, self._report, review, self._key, pull, commit).publish(shifted)

    def _replies(self) -> None:
        answer = self._folder.answer(Replies, "address-review")
        comments.post_replies(
            self._poster, self._report, answer, self._pull(), self._event, resolve=self._choices.resolve
        )

    def _push(self) -> None:
        with self._branches() as branches:
            branch = self._choices.branch
            if not branch and self._number:
                pull = self._pull()
                if pull.is_fork or not pull.is_open:
                    state = "comes from a fork" if pull.is_fork else "is closed"
                    raise PolicyBreached(f"Pull request {pull.number} {state}, so we do not push to it.")
                branch = pull.head_branch
            if not (branch := branch or self._current_branch()):
                raise InvalidInput("No branch is checked out. Give --number or --branch.")
            branches.push(branch)

    def _pull_request(self) -> None:
        choices = self._choices
        with self._branches() as branches:
            base = choices.base or self._current_branch() or self._forge.project().default_branch
            issue = None
            if self._number and not self._forge.issue(self._target(is_issue=True)).is_pull:
                issue = self._number
            branches.pull_request(base, choices.branch, issue, draft=choices.draft)

    @contextmanager
    def _branches(self) -> Iterator[BranchPublisher]:
        patch, rules, connection = self._patch, self._patch_rules(), self._connection
        with History.open(find_checkout(rules.workspace), partial(connection.remote, self._forge)) as history:
            yield BranchPublisher(self._poster, history, self._report, patch, rules, connection.environ)

    @cached_property
    def _patch(self) -> bytes:
        return self._folder.read_patch()

    def _current_branch(self) -> str | None:
        """Return the branch whose build failed, or else the one that is checked out."""
        if self._event.build:
            return self._event.build.branch
        ref = ask_checkout(self._choices.workspace, "symbolic-ref", "--quiet", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else self._connection.environ.get("CI_COMMIT_BRANCH")

    def _pull(self) -> PullRequest:
        return self._forge.pull_request(self._target().number)

    def _target(self, *, is_issue: bool = False) -> Target:
        """`is_issue` says what the number most likely is, if neither the operator nor the event does."""
        if not self._number:
            raise InvalidInput("No CI event names an issue or a pull request. Give --number.")
        if self._choices.on_pull is not None:
            return Target(self._number, self._choices.on_pull)
        if self._event.target and self._event.target.number == self._number:
            return self._event.target
        return Target(self._number, not (is_issue or self._template in ("triage", "implement")))
