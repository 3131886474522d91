"""Gitea, and Forgejo, which has the same API."""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import quote

from msgspec import field

from agenthome.errors import FailedError
from agenthome.landing.remote.forge import address, gitea_jobs
from agenthome.landing.remote.forge.base import BEHIND, STRATEGIES, ForgeClient, Scheduling
from agenthome.landing.remote.forge.gaps import Gaps, unless_forbidden
from agenthome.landing.remote.forge.shapes import (
    BranchRules,
    CiResult,
    ForgeUser,
    Head,
    Pull,
    PullReview,
    Remark,
    Thread,
    ci_result,
)
from agenthome.results import Strategy
from agenthome.util.value import Value

_IS_CHECKING = "try again later"  # It looks for conflicts in the background, after each push.
_SCHEDULED, _UNSCHEDULED = "pull_scheduled_merge", "pull_cancel_scheduled_merge"


class _CommitStatus(Value):
    id: int
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None


class _Branch(Value):
    enable_status_check: bool = False
    status_check_contexts: tuple[str, ...] | None = None
    required_approvals: int = 0


class _Comment(Remark):
    path: str = ""
    position: int = 0
    original_position: int = 0
    resolver: ForgeUser | None = None


class _TimelineEvent(Value):
    type: str


class _Allowed(Value):
    merge: bool = field(name="allow_merge_commits", default=True)
    squash: bool = field(name="allow_squash_merge", default=True)
    rebase: bool = field(name="allow_rebase", default=True)


def api_url(site: str) -> str:
    return f"{site}/api/v1"


def headers(user: str, token: str) -> dict[str, str]:
    """A credential helper may hold a password and not a token. This form takes either."""
    return {"Authorization": f"Basic {b64encode(f'{user}:{token}'.encode()).decode()}"}


class Gitea(ForgeClient):
    PAGE_SIZE = {"limit": "50"}
    REQUESTS_CHANGES = "REQUEST_CHANGES"
    ISSUE_FILTER = {"type": "issues"}

    def _fields_to_open(self, head: Head, title: str, draft: bool) -> dict[str, object]:
        """The start of the title is how Gitea marks a draft."""
        return {"head": head.label, "title": f"WIP: {title}" if draft else title}

    def checks(self, commit: str, gaps: Gaps) -> list[CiResult]:
        statuses: list[_CommitStatus] = []
        with gaps.reading("CI's commit statuses"):  # The newest come first.
            path = f"commits/{commit}/statuses"
            statuses.extend(self._list(path, _CommitStatus, sort="leastindex"))
        latest = {s.context: s for s in sorted(statuses, key=lambda status: status.id)}.values()
        return list(map(self._result_of, latest))

    def _result_of(self, status: _CommitStatus) -> CiResult:
        url, state = status.target_url or "", status.status
        if url.startswith("/"):
            url = address.origin_of(self.api.url) + url
        if not gitea_jobs.PAGE.search(url):
            return ci_result(status.context, state, url, status.description)
        # Gitea calls a cancelled job a failure, but that says nothing about the work.
        is_cancelled = status.description == "Has been cancelled"
        return ci_result(status.context, "stalled" if is_cancelled else state, url)

    def _read_rules(self, branch: str) -> BranchRules:
        found = _Branch()
        with unless_forbidden():
            found = self.api.call("GET", f"{self.path}/branches/{quote(branch)}", _Branch)
        patterns = (found.status_check_contexts or ("*",)) if found.enable_status_check else ()
        return BranchRules(patterns, needs_approval=found.required_approvals > 0)

    def is_named(self, required: str, check: CiResult) -> bool:
        """Gitea's patterns are those of `fnmatch`, with `{a,b}` and backslashes besides."""
        if choice := re.search(r"(?<!\\)\{([^{}]*)\}", required):
            before, after = required[: choice.start()], required[choice.end() :]
            return any(self.is_named(before + one + after, check) for one in choice[1].split(","))
        return fnmatchcase(check.name, re.sub(r"\\(.)", r"[\1]", required.replace("[^", "[!")))

    def log(self, pull: Pull, check: CiResult) -> str | None:
        page = gitea_jobs.PAGE.search(check.url)
        if page is None:
            return None
        if pull.is_public:  # The link on the job's own page takes no token.
            with suppress(FailedError):
                repo = self.path.removeprefix("/repos")
                return self.api.download(f"{self.api.connection.url}{repo}{page[0]}/logs")
        if job := gitea_jobs.find(self.api, self.path, self._list, pull.head.sha, page):
            return self._job_log(job)
        hint = "Before 1.26, Gitea lists jobs only for a repo's owner. Read the log on the forge."
        raise FailedError("no_permission", "its job was not found", hint)

    def threads(self, number: int, reviews: Sequence[PullReview]) -> list[Thread]:
        """Gitea has no ids for threads. A reply joins the review and the line that it answers."""
        by_place: dict[tuple[int, str, int], list[_Comment]] = {}
        for review in (r for r in reviews if r.comments_count and r.state != "PENDING"):
            comments = self._list(f"pulls/{number}/reviews/{review.id}/comments", _Comment)
            for comment in sorted(comments, key=lambda comment: comment.id):
                line = comment.position or comment.original_position
                by_place.setdefault((review.id, comment.path, line), []).append(comment)
        return [Thread(path, line, tuple(found)) for (_, path, line), found in by_place.items()]

    def resolved(self, number: int, threads: Sequence[Thread]) -> list[Thread]:
        return [thread for thread in threads if getattr(thread.comments[0], "resolver", None)]

    def is_by_team(self, remark: Remark) -> bool:
        return remark.author in self._team

    @cached_property
    def _team(self) -> set[str]:
        """Only an admin may ask for someone's permissions, but anyone for who can be assigned."""
        users = self.api.call("GET", f"{self.path}/assignees", list[ForgeUser])
        return {user.login for user in users}

    def _read_strategies(self) -> set[Strategy]:
        allowed = self.api.call("GET", self.path, _Allowed)
        return {strategy for strategy in STRATEGIES if getattr(allowed, strategy)}

    def schedule_merge(self, pull: Pull, strategy: Strategy) -> Scheduling:
        """With no rule to wait for, Gitea would merge it before CI has even started."""
        rules = self.rules(pull.base.ref)
        if not (rules.checks or rules.needs_approval):
            return "declined"
        try:
            self._merge(pull, strategy, merge_when_checks_succeed=True)
        except FailedError as error:
            if _IS_CHECKING in error.message:
                return "unknown"
            if error.details.get("status") != 409:  # It is scheduled already.
                raise
        return "scheduled"

    def is_merge_scheduled(self, pull: Pull) -> bool:
        events = self._list(f"issues/{pull.number}/timeline", _TimelineEvent)
        return [e.type for e in events if e.type in (_SCHEDULED, _UNSCHEDULED)][-1:] == [_SCHEDULED]

    def cancel_merge(self, pull: Pull) -> bool:
        try:
            self.api.call("DELETE", f"{self.path}/pulls/{pull.number}/merge", object)
        except FailedError as error:
            if error.details.get("status") != 404:
                raise
            return False
        return True

    def merge(self, pull: Pull, strategy: Strategy) -> str | None:
        """Gitea misses a scheduled merge if the last check is skipped. Its errors have no codes."""
        try:
            self._merge(pull, strategy)
        except FailedError as error:
            if "is behind the base branch" in error.message:
                return BEHIND
            # If it is making the scheduled merge at that moment, it answers with a server's error.
            if _IS_CHECKING not in error.message and self.read(pull.number).outcome == "open":
                raise
        return None

    def _merge(self, pull: Pull, strategy: Strategy, **options: bool) -> None:
        fields = {"Do": strategy, "head_commit_id": pull.head.sha, **options}
        self.api.call("POST", f"{self.path}/pulls/{pull.number}/merge", object, fields)

    def update_branch(self, pull: Pull) -> None:
        self.api.call("POST", f"{self.path}/pulls/{pull.number}/update", object)
