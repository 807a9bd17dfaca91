"""`--as comment`, `--as replies` and `--as labels`."""

from collections.abc import Sequence

from ...errors import InvalidInput
from ...util.text import count, one_line
from ..conversation import REQUEST_ID, request_subject
from ..events import Event
from ..folder import Report
from ..markers import comment_marker, marked, marker, markers_in, unmarked
from ..protocol import PullRequest, Target, Thread
from . import wording
from .answers import Labels, Replies
from .posts import Poster

_NOT_COMPLETED = "The run did not complete"
_NOT_PUBLISHED = "The run completed, but its result was not published."
_WITHDRAWN = "*An earlier run failed here. A later one has been published.*"


def post_comment(poster: Poster, report: Report, key: str, target: Target) -> None:
    """Post the run's answer, or why there is none. A later run with the same key replaces it."""
    if report.is_completed:
        # The labels that the model chose may not be the operator's, and those that are show on the issue.
        blocks = list(wording.answer(report, without="labels")) or ["The run completed, with no answer."]
    else:
        heading = f"{_NOT_COMPLETED}: {report.status}, exit {report.exit_code}."
        blocks = wording.failure(heading, report.error.message if report.error else "")
    poster.set_comments(target, key, poster.parts([*blocks, wording.footer(report, poster.job_url)]))
    poster.say(f"Comment on {target.number}: the run's {'answer' if report.is_completed else 'failure'}.")


def post_refusal(poster: Poster, report: Report, key: str, target: Target, reason: str) -> None:
    """Say why a completed run was not published."""
    blocks = wording.failure(_NOT_PUBLISHED, reason)
    poster.set_comments(target, key, poster.parts([*blocks, wording.footer(report, poster.job_url)]))
    poster.say(f"Comment on {target.number}: why the result was not published.")


def withdraw_failure(poster: Poster, key: str, target: Target) -> None:
    """Replace our comment on an earlier run's failure, if there is one."""
    mark = comment_marker(key, 0)
    earlier = poster.ours(poster.forge.comments(target)).get(mark)
    if earlier and unmarked(earlier.body).startswith((f"**{_NOT_COMPLETED}: ", f"**{_NOT_PUBLISHED}**")):
        poster.update(earlier, marked([mark], _WITHDRAWN))


def add_labels(poster: Poster, answer: Labels, allowed: Sequence[str], target: Target) -> None:
    """Add those of the model's labels that the operator listed, as the operator spelled them."""
    spellings = {label.casefold(): label for label in allowed}
    for label in answer.labels[:20]:
        if label.casefold() not in spellings:
            poster.say(f"The label '{one_line(label, 60)}' is not among --label, and was left out.")
    chosen = {label.casefold() for label in answer.labels}
    wanted = [label for folded, label in spellings.items() if folded in chosen]

    def missing() -> list[str]:
        present = {label.casefold() for label in poster.forge.issue(target).labels}
        return [label for label in wanted if label.casefold() not in present]

    if new := missing():
        poster.forge.add_labels(target, new)
        if not poster.dry_run and (ignored := missing()):  # Gitea does not create a label, nor say so
            raise InvalidInput(f"The forge did not add {', '.join(ignored)}. Create it in the repository.")
    poster.say(f"Labels on {target.number}: {', '.join(wanted) or 'none'}.")


def post_replies(
    poster: Poster, report: Report, answer: Replies, pull: PullRequest, event: Event, *, resolve: bool
) -> None:
    """Answer each thread. With `resolve`, close those that the model says its change settles."""
    forge = poster.forge
    threads = {thread.id: thread for thread in forge.threads(pull.number)}
    replies = {str(reply.id): reply for reply in answer.replies}
    unknown = [id for id in replies if id not in threads and id != REQUEST_ID]
    if unknown and len(unknown) == len(replies):
        raise InvalidInput(
            f"Pull request {pull.number} has no thread '{one_line(unknown[0])}'. Check --number."
        )
    texts = {id: poster.parts(wording.prose(reply.body)) for id, reply in replies.items()}
    settled = {id for id, reply in replies.items() if resolve and reply.resolved and id in threads}
    if settled:
        settled -= forge.resolved_threads(pull.number)
    for id, parts in texts.items():
        if id in threads:
            _reply(poster, pull, threads[id], report.base_commit, parts)
            if id in settled and not forge.resolve(pull, threads[id]):
                poster.say(f"Thread {id} stays open: this forge's API cannot resolve it.")
        elif id == REQUEST_ID:
            poster.set_comments(Target(pull.number, is_pull=True), request_subject(event), parts)
        else:
            poster.say(f"There is no thread '{one_line(id)}' any more, so its reply was left out.")
    poster.say(f"Replies in {count(len(replies) - len(unknown), 'thread')}. {pull.url}")


def _reply(
    poster: Poster, pull: PullRequest, thread: Thread, commit: str | None, parts: Sequence[str]
) -> None:
    for index, text in enumerate(parts):
        mark = marker("reply", thread.id, commit, index)
        body = marked([mark], text)
        if earlier := poster.ours(thread.comments).get(mark):
            later = thread.comments[thread.comments.index(earlier) + 1 :]
            is_answered = any(not markers_in(comment.body) for comment in later)
            # Once a person has answered our reply, other words are a new reply and no correction.
            if not is_answered or earlier.body.strip() == body.strip():
                poster.update(earlier, body)
                continue
        poster.forge.reply(pull, thread, body)
