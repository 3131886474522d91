"""What GitHub's and Gitea's APIs have in common, which is most of what we use."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Literal, TypeVar
from urllib.parse import quote

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.http import Api
from agenthome.util.value import Value

T = TypeVar("T")


class ForgeUser(Value):
    login: str


class ForgeRepo(Value):
    id: int


class PullBranch(Value):
    ref: str
    sha: str
    repo: ForgeRepo | None = None


class Pull(Value):
    number: int
    html_url: str
    state: str
    head: PullBranch
    base: PullBranch
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None

    @property
    def outcome(self) -> Literal["open", "merged", "closed"]:
        if self.merged_at:
            return "merged"
        return "open" if self.state == "open" else "closed"


class PullReview(Value):
    id: int
    state: str
    user: ForgeUser | None = None
    body: str | None = None
    dismissed: bool = False

    @property
    def reviewer(self) -> str:
        return self.user.login if self.user else "someone"


class PullComment(Value):
    path: str
    body: str
    line: int | None = None
    position: int | None = None


class ForgeLabel(Value):
    name: str = ""


class ForgeIssue(Value):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None = None
    labels: list[ForgeLabel | str] | None = None
    pull_request: dict[str, object] | None = None

    @property
    def is_pull_request(self) -> bool:
        """Both forges count each pull request as an issue."""
        return self.pull_request is not None

    def has_label(self, wanted: str) -> bool:
        names = (label if isinstance(label, str) else label.name for label in self.labels or ())
        return wanted.casefold() in map(str.casefold, names)


class CiResult(Value):
    name: str
    result: Literal["passed", "failed", "pending"]
    details: str


class ForgeClient(ABC):
    """One repo on one forge."""

    PAGE_SIZE: ClassVar[dict[str, str]]
    REQUESTS_CHANGES: ClassVar[str]
    """The state of a review that asks for changes."""
    LINE: ClassVar[str]
    """The field of a comment that has its line number."""
    ISSUE_FILTER: ClassVar[dict[str, str]]

    def __init__(self, api: Api, repo: str) -> None:
        self.api = api
        self.path = f"/repos/{quote(repo)}"
        self.owner = repo.partition("/")[0]

    @abstractmethod
    def checks(self, commit: str) -> list[CiResult]: ...

    @abstractmethod
    def _title_fields(self, title: str, draft: bool) -> dict[str, object]: ...

    def _branch_filter(self, branch: str) -> dict[str, str]:
        """The query that lists only this branch's pull requests, if the forge has one."""
        return {}

    def user(self) -> str:
        """Whose token it is."""
        return self.api.call("GET", "/user", ForgeUser).login

    def open(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        fields = self._title_fields(title, draft) | {"head": branch, "base": base, "body": body}
        try:
            return self.api.call("POST", f"{self.path}/pulls", Pull, fields)
        except FailedError as error:
            # The request may have worked though its answer was lost, or another may have won.
            if error.code in ("forge_down", "forge_failed") and (pull := self.find(branch)):
                return pull
            raise

    def find(self, branch: str) -> Pull | None:
        """The open pull request from this branch. A fork may have a branch of the same name."""
        with _unless_forbidden():  # A token that may only push still gets to push.
            for pull in self._list("pulls", Pull, state="open", **self._branch_filter(branch)):
                if (pull.head.ref, pull.head.repo) == (branch, pull.base.repo):
                    return pull
        return None

    def can_read_pulls(self) -> bool:
        with _unless_forbidden():
            next(self._list("pulls", Pull), None)
            return True
        return False

    def read(self, number: int) -> Pull:
        return self.api.call("GET", f"{self.path}/pulls/{number}", Pull)

    def edit(self, number: int, **fields: str) -> Pull:
        return self.api.call("PATCH", f"{self.path}/pulls/{number}", Pull, fields)

    def issue(self, number: int) -> ForgeIssue:
        with _about_issues():
            return self.api.call("GET", f"{self.path}/issues/{number}", ForgeIssue)

    def open_issues(self, label: str) -> list[ForgeIssue]:
        """Gitea ignores a label that it does not know, and lists every issue."""
        with _about_issues():
            found = self._list(
                "issues", ForgeIssue, state="open", labels=label, **self.ISSUE_FILTER
            )
            return [i for i in found if i.has_label(label) and not i.is_pull_request]

    def change_requests(self, number: int) -> dict[PullReview, str]:
        """The text of each that stands: a reviewer's later approval or a dismissal ends one."""
        standing: dict[str, list[PullReview]] = {}
        for review in sorted(self._list(f"pulls/{number}/reviews", PullReview), key=lambda r: r.id):
            if review.state in ("APPROVED", "DISMISSED"):
                standing.pop(review.reviewer, None)
            elif review.state == self.REQUESTS_CHANGES:
                standing.setdefault(review.reviewer, []).append(review)
        # Gitea marks a reviewer's earlier requests as dismissed, so only the last mark counts.
        kept = (reviews for reviews in standing.values() if not reviews[-1].dismissed)
        return {review: self._text_of(number, review) for reviews in kept for review in reviews}

    def _text_of(self, number: int, review: PullReview) -> str:
        parts = [review.body]
        for comment in self._list(f"pulls/{number}/reviews/{review.id}/comments", PullComment):
            line = getattr(comment, self.LINE)
            place = f"{comment.path}:{line}" if line else comment.path
            parts.append(f"{place}: {comment.body}")
        return "\n\n".join(filter(None, parts))

    def _list(self, path: str, item: type[T], **query: str) -> Iterator[T]:
        shape = list[item]  # type: ignore[valid-type]
        return self.api.pages(f"{self.path}/{path}", shape, self.PAGE_SIZE | query, list)


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    try:
        yield
    except FailedError as error:
        if error.code != "no_permission":
            raise


@contextmanager
def _about_issues() -> Iterator[None]:
    """The usual hints are for pull requests."""
    try:
        yield
    except FailedError as error:
        if error.code == "no_permission":
            error.hint = "Check that the token may read this repo's issues, and that those are on."
        raise


def ci_result(name: str, state: str, *details: str | None) -> CiResult:
    """Convert a commit status, which has the same states on both forges."""
    text = "\n".join(filter(None, details))
    if state in ("failure", "error"):
        return CiResult(name, "failed", text)
    return CiResult(name, "pending" if state == "pending" else "passed", text)
