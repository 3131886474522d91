"""What GitHub's and Gitea's APIs have in common, which is most of what we use."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, Literal, TypeVar
from urllib.parse import quote

from msgspec import Struct

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.http import Api
from agenthome.util.value import Value

T = TypeVar("T")


class User(Struct, frozen=True):
    login: str


class Repo(Struct, frozen=True):
    id: int


class Side(Struct, frozen=True):
    ref: str
    sha: str
    repo: Repo | None = None


class Pull(Struct, frozen=True):
    number: int
    html_url: str
    state: str
    head: Side
    base: Side
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None

    @property
    def outcome(self) -> Literal["open", "merged", "closed"]:
        if self.merged_at:
            return "merged"
        return "open" if self.state == "open" else "closed"


class Review(Struct, frozen=True):
    id: int
    state: str
    user: User | None = None
    body: str | None = None
    dismissed: bool = False


class Comment(Struct, frozen=True):
    path: str
    body: str
    line: int | None = None
    position: int | None = None


class Check(Value):
    """One CI result for a commit."""

    name: str
    result: Literal["passed", "failed", "pending"]
    details: str


class ChangeRequest(Value):
    id: int
    reviewer: str
    text: str


class Forge(ABC):
    """One repo on one forge."""

    PAGE_SIZE: ClassVar[dict[str, str]]
    REQUESTS_CHANGES: ClassVar[str]
    """The state of a review that asks for changes."""

    def __init__(self, api: Api, repo: str) -> None:
        self.api = api
        self.path = f"/repos/{quote(repo)}"
        self.owner = repo.partition("/")[0]

    @abstractmethod
    def _create(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull: ...

    @abstractmethod
    def checks(self, commit: str) -> list[Check]: ...

    @abstractmethod
    def _open_pulls_query(self, branch: str) -> dict[str, str]: ...

    @abstractmethod
    def _place_of(self, comment: Comment) -> str: ...

    def user(self) -> str:
        """Whose token it is."""
        return self.api.call("GET", "/user", User).login

    def open(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        try:
            return self._create(branch, base, title, body, draft=draft)
        except FailedError as error:
            # The request may have worked though its answer was lost, or another may have won.
            if error.code in ("forge_down", "forge_failed") and (pull := self.find(branch)):
                return pull
            raise

    def find(self, branch: str) -> Pull | None:
        """The open pull request from this branch. A fork may have a branch of the same name."""
        with _unless_forbidden():  # A token that may only push still gets to push.
            for pull in self._list("pulls", Pull, self._open_pulls_query(branch)):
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

    def change_requests(self, number: int) -> list[ChangeRequest]:
        """Those that still stand: a reviewer's later approval or a dismissal ends one."""
        standing: dict[str, list[Review]] = {}
        for review in sorted(self._list(f"pulls/{number}/reviews", Review), key=lambda r: r.id):
            reviewer = review.user.login if review.user else "someone"
            if review.state in ("APPROVED", "DISMISSED"):
                standing.pop(reviewer, None)
            elif review.state == self.REQUESTS_CHANGES:
                standing.setdefault(reviewer, []).append(review)
        # Gitea marks a reviewer's earlier requests as dismissed, so only the last mark counts.
        return [
            ChangeRequest(review.id, reviewer, self._text_of(number, review))
            for reviewer, reviews in standing.items()
            if not reviews[-1].dismissed
            for review in reviews
        ]

    def _text_of(self, number: int, review: Review) -> str:
        comments = self._list(f"pulls/{number}/reviews/{review.id}/comments", Comment)
        parts = [review.body, *(f"{self._place_of(c)}: {c.body}" for c in comments)]
        return "\n\n".join(filter(None, parts))

    def _list(
        self, path: str, item: type[T], query: Mapping[str, str] | None = None
    ) -> Iterator[T]:
        shape = list[item]  # type: ignore[valid-type]
        return self.api.pages(
            f"{self.path}/{path}", shape, {**self.PAGE_SIZE, **(query or {})}, list
        )


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    try:
        yield
    except FailedError as error:
        if error.code != "no_permission":
            raise


def status_check(name: str, state: str, *details: str | None) -> Check:
    """A commit status, which has the same states on both forges."""
    text = "\n".join(filter(None, details))
    if state in ("failure", "error"):
        return Check(name, "failed", text)
    return Check(name, "pending" if state == "pending" else "passed", text)
