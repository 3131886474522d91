"""What we ask of a forge, and the requests that are the same on GitHub and Gitea."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import ClassVar, Literal, TypeVar
from urllib.parse import quote

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.gaps import Gaps, unless_forbidden
from agenthome.landing.remote.forge.http import Api
from agenthome.landing.remote.forge.shapes import (
    BranchRules,
    CiResult,
    ForgeIssue,
    ForgeUser,
    Head,
    Pull,
    PullReview,
    Remark,
    Thread,
)
from agenthome.results import Strategy

T = TypeVar("T")

Scheduling = Literal["scheduled", "declined", "unknown"]

# In the order that they are tried, if the project's own is not allowed.
STRATEGIES: tuple[Strategy, ...] = ("merge", "squash", "rebase")
BEHIND = "it must be brought up to date with its base branch"


class ForgeClient(ABC):
    """One repo on one forge, for one command."""

    PAGE_SIZE: ClassVar[dict[str, str]]
    REQUESTS_CHANGES: ClassVar[str]
    """The state of a review that asks for changes."""
    ISSUE_FILTER: ClassVar[dict[str, str]]

    def __init__(self, api: Api, repo: str) -> None:
        self.api = api
        self.path = f"/repos/{quote(repo)}"
        self.owner, _, self.name = repo.partition("/")
        self.rules = cache(self._read_rules)
        self.strategies = cache(self._read_strategies)

    def user(self) -> str:
        """Whose token it is."""
        return self.api.call("GET", "/user", ForgeUser).login

    # Pull requests

    def open(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> Pull:
        fields = self._fields_to_open(head, title, draft) | {"base": base, "body": body}
        try:
            return self.api.call("POST", f"{self.path}/pulls", Pull, fields)
        except FailedError as error:
            # The request may have worked though its answer was lost, or another may have won.
            if error.code in ("forge_down", "forge_failed") and (pull := self.find(head)):
                return pull
            raise

    def find(self, head: Head) -> Pull | None:
        """The open pull request from this branch."""
        with unless_forbidden():  # A token that may only push still gets to push.
            for pull in self._list("pulls", Pull, state="open", **self._head_filter(head)):
                if pull.comes_from(head):
                    return pull
        return None

    def open_pulls(self, numbers: Collection[int]) -> dict[int, Pull]:
        """Those that the list of open ones has, as far as that is cheaper than reading each."""
        found: dict[int, Pull] = {}
        oldest, pages = min(numbers, default=0), len(numbers) // 3
        (size,) = map(int, self.PAGE_SIZE.values())
        for pull in islice(self._list("pulls", Pull, state="open"), pages * size):
            if pull.number in numbers:
                found[pull.number] = pull
            if pull.number <= oldest:  # The newest come first.
                break
        return found

    def can_read_pulls(self) -> bool:
        with unless_forbidden():
            next(self._list("pulls", Pull), None)
            return True
        return False

    def read(self, number: int) -> Pull:
        return self.api.call("GET", f"{self.path}/pulls/{number}", Pull)

    def edit(self, number: int, **fields: str) -> Pull:
        return self.api.call("PATCH", f"{self.path}/pulls/{number}", Pull, fields)

    @abstractmethod
    def _fields_to_open(self, head: Head, title: str, draft: bool) -> dict[str, object]: ...

    def _head_filter(self, head: Head) -> dict[str, str]:
        """The query that lists only this branch's pull requests, if the forge has one."""
        return {}

    # CI

    @abstractmethod
    def checks(self, commit: str, gaps: Gaps) -> list[CiResult]: ...

    @abstractmethod
    def _read_rules(self, branch: str) -> BranchRules: ...

    def is_named(self, required: str, check: CiResult) -> bool:
        """Whether one of the rules' checks means this one."""
        return required == check.name

    @abstractmethod
    def log(self, pull: Pull, check: CiResult) -> str | None:
        """The end of its log. None if it is no job of the forge's own CI."""

    def _job_log(self, job: int) -> str:
        return self.api.download(f"{self.api.url}{self.path}/actions/jobs/{job}/logs")

    # Reviews

    def reviews(self, number: int) -> list[PullReview]:
        """Oldest first."""
        return sorted(self._list(f"pulls/{number}/reviews", PullReview), key=lambda r: r.id)

    @abstractmethod
    def threads(self, number: int, reviews: Sequence[PullReview]) -> list[Thread]:
        """Those of these reviews, resolved or not."""

    @abstractmethod
    def resolved(self, number: int, threads: Sequence[Thread]) -> list[Thread]: ...

    @abstractmethod
    def is_by_team(self, remark: Remark) -> bool:
        """Whether its author belongs to the project. On a public repo, anyone can write one."""

    # Merging

    @abstractmethod
    def _read_strategies(self) -> set[Strategy]:
        """The ways of merging that the repo allows."""

    @abstractmethod
    def schedule_merge(self, pull: Pull, strategy: Strategy) -> Scheduling:
        """Have the forge merge it when its rules are met. It declines if there are none to meet."""

    @abstractmethod
    def is_merge_scheduled(self, pull: Pull) -> bool: ...

    @abstractmethod
    def cancel_merge(self, pull: Pull) -> bool:
        """Returns whether it was scheduled."""

    @abstractmethod
    def merge(self, pull: Pull, strategy: Strategy) -> str | None:
        """Merge it now, if that breaks no rule. Returns what stands in the way, if anything.

        That is `BEHIND` if `update_branch` would help.
        """

    @abstractmethod
    def update_branch(self, pull: Pull) -> None:
        """Have the forge merge the base branch into the pull request's."""

    # Issues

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

    def _list(self, path: str, item: type[T], key: str = "", **query: str) -> Iterator[T]:
        return self.api.pages(f"{self.path}/{path}", item, self.PAGE_SIZE | query, key)


@contextmanager
def _about_issues() -> Iterator[None]:
    """The usual hints are for pull requests."""
    try:
        yield
    except FailedError as error:
        if error.code == "no_permission":
            error.hint = "Check that the token may read this repo's issues, and that those are on."
        raise
