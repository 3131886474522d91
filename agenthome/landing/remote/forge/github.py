"""GitHub, on github.com and in its Enterprise editions."""

from collections.abc import Sequence
from urllib.parse import quote

from msgspec import field

from agenthome.errors import FailedError
from agenthome.landing.remote.forge import address
from agenthome.landing.remote.forge.base import BEHIND, STRATEGIES, ForgeClient, Scheduling
from agenthome.landing.remote.forge.gaps import Gaps, unless_forbidden
from agenthome.landing.remote.forge.github_ci import GitHubCi
from agenthome.landing.remote.forge.github_graphql import GraphQl
from agenthome.landing.remote.forge.http import Api
from agenthome.landing.remote.forge.shapes import (
    BranchRules,
    CiResult,
    Head,
    Pull,
    PullReview,
    Remark,
    Thread,
)
from agenthome.results import Strategy
from agenthome.util.value import Value

_TEAM = (None, "OWNER", "MEMBER", "COLLABORATOR")
# By `mergeable_state`.
_WHY_IT_WAITS = {
    "behind": BEHIND,
    "blocked": "a rule of its base branch is not met, such as one for reviews",
    "dirty": "it has conflicts",
    "draft": "it is a draft",
    "unstable": "a check has not passed, which this token cannot read",
}


class _Comment(Remark):
    path: str = ""
    line: int | None = None
    original_line: int | None = None
    in_reply_to_id: int | None = None


class _RequiredChecks(Value):
    contexts: tuple[str, ...] = ()
    enforcement_level: str = ""


class _Protection(Value):
    required_status_checks: _RequiredChecks = _RequiredChecks()


class _Branch(Value):
    protection: _Protection = _Protection()


class _RequiredCheck(Value):
    context: str


class _Parameters(Value):
    required_status_checks: tuple[_RequiredCheck, ...] = ()
    allowed_merge_methods: tuple[str, ...] = STRATEGIES


class _Rule(Value):
    type: str
    parameters: _Parameters = _Parameters()


class _Allowed(Value):
    merge: bool = field(name="allow_merge_commit", default=True)
    squash: bool = field(name="allow_squash_merge", default=True)
    rebase: bool = field(name="allow_rebase_merge", default=True)


def api_url(site: str) -> str:
    is_hosted = address.known_kind(site) == "github"
    return f"https://api.{address.host_of(site)}" if is_hosted else f"{site}/api/v3"


def headers(user: str, token: str) -> dict[str, str]:
    return {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
        "Authorization": f"Bearer {token}",
    }


class GitHub(ForgeClient):
    PAGE_SIZE = {"per_page": "100"}
    REQUESTS_CHANGES = "CHANGES_REQUESTED"
    ISSUE_FILTER = {"direction": "asc"}  # A new issue then moves no other to the next page.

    def __init__(self, api: Api, repo: str) -> None:
        super().__init__(api, repo)
        self._ci, self._graphql = GitHubCi(self._list), GraphQl(api)

    def _fields_to_open(self, head: Head, title: str, draft: bool) -> dict[str, object]:
        fields = {"title": title, "draft": draft, "head": head.label}
        has_same_owner = (head.fork_owner or "").lower() == self.owner.lower()
        return fields | {"head_repo": head.fork} if has_same_owner else fields

    def _head_filter(self, head: Head) -> dict[str, str]:
        return {"head": f"{head.fork_owner or self.owner}:{head.branch}"}

    def checks(self, commit: str, gaps: Gaps) -> list[CiResult]:
        return self._ci.results(commit, gaps)

    def _read_rules(self, branch: str) -> BranchRules:
        """A branch can have both a protection rule and rulesets. Neither needs an admin to read."""
        classic, rules = _RequiredChecks(), []
        with unless_forbidden():
            found = self.api.call("GET", f"{self.path}/branches/{quote(branch)}", _Branch)
            classic = found.protection.required_status_checks
        with unless_forbidden():  # A private repo on the free plan is refused.
            rules = list(self._list(f"rules/branches/{quote(branch)}", _Rule))
        checks = [] if classic.enforcement_level == "off" else list(classic.contexts)
        forbidden = set[Strategy]()
        for rule in rules:
            checks += (check.context for check in rule.parameters.required_status_checks)
            allowed = rule.parameters.allowed_merge_methods
            forbidden.update(strategy for strategy in STRATEGIES if strategy not in allowed)
            if rule.type == "required_linear_history":
                forbidden.add("merge")
        return BranchRules(
            tuple(dict.fromkeys(checks)),
            forbidden_strategies=frozenset(forbidden),
        )

    def log(self, pull: Pull, check: CiResult) -> str | None:
        return self._job_log(check.job) if check.job else None

    def threads(self, number: int, reviews: Sequence[PullReview]) -> list[Thread]:
        """Its author can read the comments of a review that is not sent yet."""
        unsent = {review.id for review in reviews if review.state == "PENDING"}
        by_first: dict[int, list[_Comment]] = {}
        for comment in self._list(f"pulls/{number}/comments", _Comment):
            if comment.pull_request_review_id not in unsent:
                by_first.setdefault(comment.in_reply_to_id or comment.id, []).append(comment)
        return [
            Thread(found[0].path, found[0].line or found[0].original_line, tuple(found))
            for found in by_first.values()
        ]

    def resolved(self, number: int, threads: Sequence[Thread]) -> list[Thread]:
        firsts = self._graphql.resolved_threads(self.owner, self.name, number)
        return [thread for thread in threads if thread.comments[0].id in firsts]

    def is_by_team(self, remark: Remark) -> bool:
        """An app can only write where it is installed."""
        is_app = remark.user is not None and remark.user.type == "Bot"
        return is_app or remark.author_association in _TEAM

    def _read_strategies(self) -> set[Strategy]:
        allowed = self.api.call("GET", self.path, _Allowed)
        return {strategy for strategy in STRATEGIES if getattr(allowed, strategy)}

    def schedule_merge(self, pull: Pull, strategy: Strategy) -> Scheduling:
        try:
            if pull.auto_merge is None:
                self._graphql.enable_auto_merge(pull.node_id, strategy)
        except FailedError as error:
            # GitHub refuses for one that it could merge now, and has no code for that.
            if not any(f"{state} status" in error.message for state in ("clean", "unstable")):
                raise
            return "declined"
        return "scheduled"

    def is_merge_scheduled(self, pull: Pull) -> bool:
        return pull.auto_merge is not None or self._graphql.queue(pull.node_id) == "queued"

    def cancel_merge(self, pull: Pull) -> bool:
        if self._graphql.queue(pull.node_id) == "queued":
            self._graphql.dequeue(pull.node_id)
        elif pull.auto_merge is not None:
            self._graphql.disable_auto_merge(pull.node_id)
        else:
            return False
        return True

    def merge(self, pull: Pull, strategy: Strategy) -> str | None:
        """GitHub would let an admin's token merge past the rules, so their verdict comes first."""
        rules, now = self.rules(pull.base.ref), self.read(pull.number)
        state = now.mergeable_state
        if now.outcome != "open" or now.head.sha != pull.head.sha or state == "unknown":
            return None
        is_ready = state in ("clean", "has_hooks") or (state == "unstable" and bool(rules.checks))
        why = None if is_ready else _WHY_IT_WAITS.get(state, f"its state is '{state}'")
        if now.auto_merge is not None:
            return why
        queue = self._graphql.queue(now.node_id)
        if queue == "queued":
            return None
        if why or queue == "required":
            return why or "it must be added to the merge queue"
        fields = {"sha": pull.head.sha, "merge_method": strategy}
        self.api.call("PUT", f"{self.path}/pulls/{pull.number}/merge", object, fields)
        return None

    def update_branch(self, pull: Pull) -> None:
        path = f"{self.path}/pulls/{pull.number}/update-branch"
        self.api.call("PUT", path, object, {"expected_head_sha": pull.head.sha})
