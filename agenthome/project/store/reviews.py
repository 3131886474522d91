"""Stored reviews: who was asked to review which commit, and what was decided."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agenthome.errors import FailedError
from agenthome.git import merged_work, refs
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store import events, task_store
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.results.tasks import Finding


class ReviewRequest(Value):
    """Stored with the reviewer."""

    author_id: str
    commit: str
    task: str
    """The key of the reviewer's attempt."""
    author: str | None = None
    """The author's name, for a site that has no record of the author."""


class Decision(Value):
    time: str
    commit: str
    reviewer: str | None
    """None for a person."""
    approved: bool
    note: str

    @property
    def verdict(self) -> Literal["approved", "rejected"]:
        return "approved" if self.approved else "rejected"

    @property
    def finding(self) -> "Finding":
        from agenthome.results.tasks import Finding

        detail = f"{self.reviewer or 'a person'} rejected {self.commit[:10]}"
        return Finding("review", self.approved, detail, self.note)


class ChangedTests(Value):
    """Stored with the author, when its commit has failed main's version of these tests."""

    commit: str
    paths: tuple[str, ...]


_REQUEST = Stored("review-request.json", ReviewRequest, "Delete it, and ask again.")
_CHANGED_TESTS = Stored("changed-tests.json", ChangedTests, "Delete it, and land again.")
# The key is the author's id and a random part. An agent writes the second kind, in its inbox.
_DECISIONS = Stored("reviews/review-{}.json", Decision, "Delete it, and review the work again.")
_LEFT_FOR_LEAD = Stored("review-{}.json", Decision, None)


def request_of(reviewer: Agent) -> ReviewRequest | None:
    """The request that the reviewer's current task is about, if it is about one."""
    request = _REQUEST.load(reviewer.state_folder)
    latest = task_store.open_assignment(reviewer) if request else None
    return request if request and latest and latest.baseline.key == request.task else None


def save_request(reviewer: Agent, request: ReviewRequest) -> None:
    _save_request(reviewer, request)
    reviewer.site.call(_save_request, request)


def _save_request(agent: Agent, request: ReviewRequest) -> None:
    _REQUEST.save(agent.state_folder, request)


def leave_for_lead(reviewer: Agent, author_id: str, decision: Decision) -> None:
    """For a reviewer in a sandbox or on a host. `decisions` also looks in inboxes."""
    _LEFT_FOR_LEAD.save(reviewer.inbox, decision, f"{author_id}-{files.random_hex()}")


def poll_reviewers(author: Agent, *, wake: bool = False) -> dict[Agent, str]:
    """A verdict counts only once the lead has seen it. Returns why some could not be asked."""
    asked = (agent for agent in author.context.agents() if agent.is_isolated)
    asked = (agent for agent in asked if (req := request_of(agent)) and req.author_id == author.id)
    return author.context.sites.poll(asked, wake=wake)


def require_every_verdict(author: Agent) -> None:
    for reviewer, problem in poll_reviewers(author, wake=True).items():
        known = {(decision.reviewer, decision.commit) for decision in decisions(author)}
        if (request := request_of(reviewer)) and (reviewer.name, request.commit) not in known:
            message = f"{reviewer.name} may have rejected {author.name}'s work, but {problem}"
            hint = "Run this again when it is back, or see `agenthome host write-off --help`."
            raise FailedError("host_unreachable", message, hint)


def save(author: Agent, reviewer: Agent | None, decision: Decision) -> None:
    if not decision.approved:  # After an amend, `git gc` could take the commit to compare with.
        keeper = f"{merged_work.REJECTED}{author.id}/{decision.commit}"
        refs.move(author.repo, keeper, decision.commit, None, "agenthome review")
    if reviewer and not events.is_writable(author.context):
        leave_for_lead(reviewer, author.id, decision)
    else:
        _DECISIONS.save(author.state_folder, decision, f"{author.id}-{files.random_hex()}")


def decisions(author: Agent) -> list[Decision]:
    """Oldest first."""
    left = author.store.glob(f"state/*/inbox/review-{author.id}-*.json")
    found = [*_DECISIONS.load_all(author.state_folder), *filter(None, map(_from_inbox, left))]
    return sorted(found, key=lambda decision: decision.time)


def collect(reviewer: Agent) -> None:
    """Move a sandboxed reviewer's decisions to their authors' folders, where they outlive it."""
    for author in reviewer.context.agents() if reviewer.is_isolated else ():
        for file in reviewer.inbox.glob(f"review-{author.id}-*.json"):
            if decision := _from_inbox(file):
                _DECISIONS.save(author.state_folder, decision, file.stem.removeprefix("review-"))
                file.unlink()


def rejection(author: Agent, commit: str) -> Decision | None:
    """The rejection that blocks this commit, if any.

    Each reviewer's last word counts, and a person's approval overrides those before it.
    """
    standing: dict[str | None, Decision] = {}
    authors = (author, *_earlier_authors(author, commit))
    for decision in sorted((d for a in authors for d in decisions(a)), key=lambda d: d.time):
        if _has_same_work(author, decision.commit, commit):
            if decision.approved and decision.reviewer is None:
                standing.clear()
            standing[decision.reviewer] = decision
    return next((decision for decision in standing.values() if not decision.approved), None)


def is_approved(author: Agent, commit: str) -> bool:
    return any(d.approved and d.commit == commit for d in decisions(author))


def outdated_approval(author: Agent, commit: str) -> Decision | None:
    """The latest approval, if it is of unlanded work to which `commit` has added."""
    last = next((d for d in reversed(decisions(author)) if d.approved), None)
    if last is None or merged_work.is_merged(author.repo, last.commit, author.target_tip()):
        return None
    is_earlier = refs.is_ancestor(author.repo, last.commit, commit)
    return last if is_earlier and not _has_same_work(author, last.commit, commit) else None


def save_changed_tests(author: Agent, changed: ChangedTests) -> None:
    _CHANGED_TESTS.save(author.state_folder, changed)


def changed_tests(author: Agent, commit: str | None) -> tuple[str, ...]:
    """The tests for whose sake this commit needs an approval."""
    changed = _CHANGED_TESTS.load(author.state_folder)
    return changed.paths if changed and changed.commit == commit else ()


def _earlier_authors(author: Agent, commit: str) -> list[Agent]:
    """Stand-ins for the agents whose rejected commits this one has taken over."""
    if not any(author.store.glob("state/*/reviews")):
        return []
    repo, main = author.repo, author.target_tip()
    listing = ("--format=%(refname:lstrip=3)/%(authordate:unix)", f"--no-merged={main}")
    rejected = git(repo, "for-each-ref", *listing, merged_work.REJECTED).lines
    rows = (row.split("/") for row in rejected)
    others = [(id_, time) for id_, _, time in rows if id_ != author.id]
    if not others:
        return []
    # An amend and a rebase keep a commit's time, so that picks out the few that are worth a look.
    times = git(repo, "log", "--format=%at", f"{main}..{commit}", "--").lines
    return [author.replace(id=id_) for id_ in {id_ for id_, time in others if time in times}]


def _has_same_work(author: Agent, reviewed: str, commit: str) -> bool:
    return merged_work.is_same(author.repo, reviewed, commit, author.target_tip())


def _from_inbox(file: Path) -> Decision | None:
    """An agent wrote this file, so it cannot speak for a person, or on that agent's own work."""
    is_own_work = file.name.startswith(f"review-{file.parents[1].name}-")
    decision = _LEFT_FOR_LEAD.read(file)
    return decision if decision and decision.reviewer and not is_own_work else None
