"""What reviewers on the forge want changed: their requests for changes, and their open threads."""

from collections.abc import Collection, Sequence

from agenthome.errors import FailedError, Fault, short_list
from agenthome.landing.remote import outside_text
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.gaps import Gaps
from agenthome.landing.remote.forge.shapes import Pull, PullReview, Remark, Thread
from agenthome.project.context import Context
from agenthome.results.tasks import Finding
from agenthome.util.text import count

REVIEWS = "the reviews"
_ROOM_FOR_THREADS, _LEAST_ROOM = 30_000, 300


class Remarks:
    """With `team_only`, the agent gets no text that an outsider has written on a public repo."""

    def __init__(
        self, context: Context, forge: ForgeClient, pull: Pull, gaps: Gaps, *, team_only: bool
    ) -> None:
        self._context, self._forge, self._pull, self._gaps = context, forge, pull, gaps
        self._team_only = team_only and pull.is_public
        self._reviews: list[PullReview] = []
        self.outsiders = set[str]()
        with gaps.reading(REVIEWS):  # All or none, since a later review can undo an earlier one.
            self._reviews = forge.reviews(pull.number) if pull.outcome == "open" else []
        self.requests = self._standing_requests()

    def findings(self, reported: Collection[str]) -> dict[str, Finding]:
        findings = {}
        with self._gaps.reading(REVIEWS):
            for review in filter(self._is_passed_on, self.requests):
                text = outside_text.quoted(self._context, review.body or "")
                detail = f"{review.author} asked for changes"
                findings[f"review {review.id}"] = Finding("review", False, detail, text)
            # A thread is news again with each new comment. Many threads share one finding.
            threads = self._unresolved(reported)
            for is_old in (False, True):
                some = [thread for thread in threads if (_key(thread) in reported) == is_old]
                if some:
                    findings |= dict.fromkeys(map(_key, some), self._finding(some, is_old=is_old))
        return findings

    def _standing_requests(self) -> list[PullReview]:
        """A reviewer's later approval or a dismissal ends a request."""
        standing: dict[str, list[PullReview]] = {}
        for review in self._reviews:
            if review.state in ("APPROVED", "DISMISSED"):
                standing.pop(review.author, None)
            elif review.state == self._forge.REQUESTS_CHANGES:
                standing.setdefault(review.author, []).append(review)
        # Gitea marks a reviewer's earlier requests as dismissed, so only the last mark counts.
        kept = (reviews for reviews in standing.values() if not reviews[-1].dismissed)
        return [review for reviews in kept for review in reviews]

    def _unresolved(self, reported: Collection[str]) -> list[Thread]:
        forge, number = self._forge, self._pull.number
        threads = forge.threads(number, self._reviews) if self._reviews else []
        passed_on = self._passed_on(threads)
        # On GitHub the next request always counts, so it is only made if there may be news.
        if all(_key(thread) in reported for thread in passed_on):
            return passed_on
        try:
            resolved = forge.resolved(number, threads)
        except FailedError as error:
            if error.fault is Fault.PASSING:
                raise
            self._gaps["which threads are resolved"], resolved = error, []
        return self._passed_on([thread for thread in threads if thread not in resolved])

    def _passed_on(self, threads: Sequence[Thread]) -> list[Thread]:
        kept = (t.replace(comments=tuple(filter(self._is_passed_on, t.comments))) for t in threads)
        return [thread for thread in kept if thread.comments]

    def _is_passed_on(self, remark: Remark) -> bool:
        if self._team_only and not self._forge.is_by_team(remark):
            self.outsiders.add(remark.author)
        return remark.author not in self.outsiders

    def _finding(self, threads: Sequence[Thread], *, is_old: bool) -> Finding:
        authors = short_list(dict.fromkeys(thread.comments[-1].author for thread in threads))
        detail = f"{count(len(threads), 'unresolved thread')}, from {authors}"
        room = max(_LEAST_ROOM, _ROOM_FOR_THREADS // len(threads))
        # A review that only comments may say what its threads have in common.
        ids = {thread.comments[0].pull_request_review_id for thread in threads}
        reviews = (r for r in self._reviews if r.id in ids and r.body and r not in self.requests)
        whole = [*(f"{r.author}'s review: {r.body}" for r in reviews), *map(_text_of, threads)]
        texts = (outside_text.quoted(self._context, text, room) for text in whole)
        text = outside_text.quoted(self._context, "\n\n".join(texts), 2 * _ROOM_FOR_THREADS)
        return Finding("review", False, f"from earlier, {detail}" if is_old else detail, text)


def _key(thread: Thread) -> str:
    return f"comment {thread.comments[-1].id}"


def _text_of(thread: Thread) -> str:
    first, *replies = thread.comments
    place = f"{thread.path}:{thread.line}" if thread.line else thread.path
    answers = (f"{reply.author} replied: {reply.body}" for reply in replies)
    return "\n".join([f"{place}: {first.body}", *answers])
