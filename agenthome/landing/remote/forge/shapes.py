"""What a forge tells us, in forms that fit both GitHub and Gitea."""

from typing import Literal

from agenthome.results import Strategy
from agenthome.util.value import Value


class ForgeUser(Value):
    login: str = "someone"
    type: str = "User"


class ForgeRepo(Value):
    id: int
    full_name: str = ""
    private: bool = True


class Head(Value):
    """The branch that a pull request comes from."""

    branch: str
    fork: str | None = None
    """The `owner/name` of its repo, if that is not the pull request's own."""

    @property
    def fork_owner(self) -> str | None:
        return self.fork and self.fork.partition("/")[0]

    @property
    def label(self) -> str:
        return f"{self.fork_owner}:{self.branch}" if self.fork else self.branch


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
    updated_at: str | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    # Only GitHub has these.
    node_id: str = ""
    auto_merge: dict[str, object] | None = None
    mergeable_state: str = "unknown"

    @property
    def outcome(self) -> Literal["open", "merged", "closed"]:
        if self.merged_at:
            return "merged"
        return "open" if self.state == "open" else "closed"

    @property
    def is_public(self) -> bool:
        return self.base.repo is not None and not self.base.repo.private

    def comes_from(self, head: Head) -> bool:
        """Any fork may have a branch of the same name. Only the owner counts, as after a rename."""
        repo, base = self.head.repo, self.base.repo
        if self.head.ref != head.branch or not (repo and base):
            return False
        if repo.id == base.id:
            return head.fork is None
        return repo.full_name.lower().startswith(f"{head.fork_owner or ''}/".lower())


class Remark(Value):
    """A review, or a comment in one."""

    id: int
    user: ForgeUser | None = None
    body: str | None = None
    author_association: str | None = None
    pull_request_review_id: int | None = None

    @property
    def author(self) -> str:
        return (self.user or ForgeUser()).login


class PullReview(Remark):
    state: str = ""
    dismissed: bool = False
    comments_count: int = 0


class Thread(Value):
    """The comments on one place in the change, oldest first."""

    path: str
    line: int | None
    comments: tuple[Remark, ...]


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


_Result = Literal["passed", "failed", "pending", "stalled"]
_RESULTS: dict[str, _Result] = {
    "failure": "failed",
    "error": "failed",
    "pending": "pending",
    "stalled": "stalled",
}


class CiResult(Value):
    name: str
    result: _Result
    """`stalled` is one that was cancelled, or waits for a person's approval."""
    details: str = ""
    url: str = ""
    job: int | None = None
    """The id of its job in GitHub Actions."""


def ci_result(name: str, state: str, url: str | None, *details: str | None) -> CiResult:
    """Convert a commit status, which has the same states on both forges."""
    text = "\n".join(filter(None, [*details, url]))
    return CiResult(name, _RESULTS.get(state, "passed"), text, url or "")


class BranchRules(Value):
    """What the forge asks of a pull request before it is merged into a branch."""

    checks: tuple[str, ...] = ()
    """The names of the required checks. On Gitea, these are patterns."""
    needs_approval: bool = False
    forbidden_strategies: frozenset[Strategy] = frozenset()
