"""`--as review`: findings as inline comments where the forge's diff allows, and the rest in the body.

A commit has one review for each key. An inline comment is known by the lines that it is on, not by its
words, which a model changes each time. After posting we read back, since a forge may drop a comment in
silence: whatever is not inline by then goes into the body.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from msgspec import Struct

from ...errors import PolicyBreached
from ...util.text import count
from ..folder import Report
from ..history import ask_checkout
from ..hunks import DiffFile
from ..inert import code, suggestion
from ..markers import marked, marker, markers_in, unmarked
from ..protocol import Comment, Forge, ForgeError, InlineComment, PullRequest, Target
from . import wording
from .answers import Finding, Review
from .posts import Poster

MAX_INLINE = 50  # more than this meet GitHub's rate limits, and bury the reader

_REJECTED = (400, 422)


class _Placed(Struct, frozen=True):
    finding: Finding
    mark: str = ""
    inline: InlineComment | None = None


def reviewed_commit(
    forge: Forge, pull: PullRequest, reviewed: str | None, workspace: str
) -> tuple[str, Collection[str] | None]:
    """Return the pull request's commit that was reviewed, by default its head.

    With it come the files that the run saw otherwise than that commit has them, or None if any may be.
    """
    if reviewed is None or reviewed == pull.head_commit:
        return pull.head_commit, ()
    commits = {pull.head_commit, *forge.commits(pull)}
    if reviewed in commits:
        return reviewed, ()
    # CI often checks out a trial merge. Its second parent is read raw, as a shallow clone hides it.
    header = (ask_checkout(workspace, "cat-file", "commit", reviewed) or "").partition("\n\n")[0]
    parents = [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]
    if len(parents) == 2 and parents[1] in commits:
        differing = ask_checkout(workspace, "diff-tree", "-r", "-z", "--name-only", parents[1], reviewed)
        return parents[1], None if differing is None else differing.split("\0")
    raise PolicyBreached(
        f"The run reviewed {reviewed}, which pull request {pull.number} does not hold. If it was "
        "force-pushed, review it again. If the run was given the diff of another commit, use --commit.",
        code="moved",
    )


class ReviewPublisher:
    def __init__(
        self, poster: Poster, report: Report, review: Review, key: str, pull: PullRequest, commit: str
    ) -> None:
        self._poster, self._forge, self._report, self._review = poster, poster.forge, report, review
        self._key, self._pull, self._commit = key, pull, commit
        self._mark = marker("review", key, commit)
        self._placed: list[_Placed] = []

    def publish(self, shifted: Collection[str] | None) -> None:
        """Post or update the review. Findings in the `shifted` files, or in any if None, go in its body."""
        diff = [] if shifted is None else self._forge.diff(self._pull, self._commit)
        self._placed = list(
            self._place({file.path: file for file in diff if file.path not in (shifted or ())})
        )
        if not diff:
            self._placed = list(self._match_posted())
        self._parts(inline=())  # the longest that the body can get: refuse it before anything is posted
        summary, posted = self._read_back()
        earlier = " It updates our earlier review." if summary else ""
        for each in self._placed:
            if each.inline and each.mark in posted:
                self._poster.update(posted[each.mark], each.inline.body)
        # The summary's further markers name the findings that the forge would not take inline.
        tried = {*posted, *(markers_in(summary.body) if summary else ())}
        new = {each.mark: each.inline for each in self._placed if each.inline and each.mark not in tried}
        inline = {*posted, *new}
        if new or not summary:
            self._submit(new, posted, is_first=summary is None)
            if not self._poster.dry_run:
                summary, posted = self._read_back()
                inline = set(posted)
        first, *rest = self._parts(inline)
        if summary:
            self._poster.update(summary, first)
        self._poster.set_comments(Target(self._pull.number, is_pull=True), self._mark, rest)
        shown = sum(each.mark in inline for each in self._placed)
        findings = count(len(self._placed), "finding")
        self._poster.say(
            f"Review of {self._commit[:12]}: {findings}, {shown} inline.{earlier} {self._pull.url}"
        )

    def _place(self, files: dict[str, DiffFile]) -> Iterator[_Placed]:
        seen: Counter[tuple[str, ...]] = Counter()
        for finding in self._review.findings:
            file, first, last = files.get(finding.file), finding.line, finding.last_line
            if not file or first not in file.lines or seen.total() >= MAX_INLINE:
                yield _Placed(finding)
                continue
            is_whole = file.shows(first, last)
            last = last if is_whole else first
            body = "\n\n".join(self._describe(finding, is_applicable=is_whole))
            if len(body.encode()) > self._poster.room:
                yield _Placed(finding)
                continue
            place = (file.path, *(file.lines[number].text for number in range(first, last + 1)))
            seen[place] += 1
            mark = marker("finding", self._key, place, self._occurrence(file, first), seen[place])
            yield _Placed(finding, mark, InlineComment(file, first, last, marked([mark], body)))

    def _match_posted(self) -> Iterator[_Placed]:
        """Know our inline comments by their place and words, as their markers cannot be made with no diff."""
        posted = {
            (thread.path, thread.line, unmarked(comment.body).strip()): mark
            for thread in self._forge.threads(self._pull.number)
            for mark, comment in self._poster.ours(thread.comments).items()
        }
        for finding in self._review.findings:
            words = "\n\n".join(self._describe(finding, is_applicable=False)).strip()
            marks = (posted.get((finding.file, line, words)) for line in (finding.last_line, finding.line))
            yield _Placed(finding, next(filter(None, marks), ""))

    @staticmethod
    def _occurrence(file: DiffFile, line: int) -> int:
        """Count the equal lines above this one, which tells them apart and outlasts edits elsewhere."""
        text = file.lines[line].text
        return sum(number < line and each.text == text for number, each in file.lines.items())

    def _describe(self, finding: Finding, *, is_applicable: bool, place: str = "") -> Iterator[str]:
        yield f"**{finding.severity.capitalize()}** {place}".rstrip()
        yield from wording.prose(finding.message)
        if finding.suggestion is None:
            return
        replacement = finding.suggestion.replace("\r\n", "\n").removesuffix("\n")
        tag = self._forge.suggestion_tag(finding.last_line - finding.line + 1) if is_applicable else None
        if tag and (block := suggestion(replacement, tag)):
            yield block
        elif replacement:
            yield f"Suggested for {_lines(finding)}:"
            yield from wording.verbatim(replacement)
        else:
            yield f"Suggested: remove {_lines(finding)}."

    def _parts(self, inline: Collection[str]) -> list[str]:
        """Return the review's body and its continuations, given the markers of the inline comments."""
        elsewhere = [each for each in self._placed if each.mark not in inline]
        shown = [each.finding for each in self._placed if each.mark in inline]
        blocks = [
            f"**Review of {self._commit[:12]}:** {count(len(self._placed), 'finding')}.",
            *wording.prose(self._review.summary),
            "In inline comments:" if shown else "",
            *(f"- {finding.severity.capitalize()}: {self._link(finding)}" for finding in shown),
        ]
        for each in elsewhere:
            blocks += self._describe(each.finding, is_applicable=False, place=self._link(each.finding))
        first, *rest = self._poster.parts([*blocks, wording.footer(self._report, self._poster.job_url)])
        return [marked([self._mark, *(each.mark for each in elsewhere if each.inline)], first), *rest]

    def _link(self, finding: Finding) -> str:
        url = self._forge.file_url(self._commit, finding.file, finding.line)
        end = f"-{finding.last_line}" if finding.last_line > finding.line else ""
        return f"{code(f'{finding.file}:{finding.line}{end}')} ([view]({url}))"

    def _submit(self, new: dict[str, InlineComment], posted: Collection[str], *, is_first: bool) -> None:
        if is_first:
            body = self._parts({*posted, *new})[0]
        else:
            body = marked([marker("more", self._key)], f"More findings in {self._commit[:12]}.")
        try:
            self._forge.add_review(self._pull, self._commit, body, list(new.values()))
        except ForgeError as error:
            if not (new and error.http_status in _REJECTED):
                raise
            self._poster.say(f"The inline comments were refused, and go into the body. {error.message}")
            if is_first:
                self._forge.add_review(self._pull, self._commit, self._parts(posted)[0], [])

    def _read_back(self) -> tuple[Comment | None, dict[str, Comment]]:
        """Return our review of this commit, and our inline comments by their markers."""
        number = self._pull.number
        inline = (comment for thread in self._forge.threads(number) for comment in thread.comments)
        return self._poster.ours(self._forge.reviews(number)).get(self._mark), self._poster.ours(inline)


def _lines(finding: Finding) -> str:
    if finding.last_line == finding.line:
        return f"line {finding.line}"
    return f"lines {finding.line} to {finding.last_line}"
