"""The record of work that was pushed to a remote. It outlives its task, and its agent."""

import time
from typing import Literal

from msgspec import field

from agenthome.git import merged_work, refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.store.stored import Stored
from agenthome.project.task import Attempt, Signal, Task
from agenthome.results import Evidence
from agenthome.results.pull_request import PullRequest
from agenthome.util.text import now
from agenthome.util.value import Value

# A forge takes a moment to notice that its rules are met.
_SECONDS_TO_UNBLOCK = 60


class AutoMerge(Value):
    """The request that a pull request be merged once the forge's rules are met."""

    state: Literal["unknown", "scheduled", "declined", "withdrawn", "off"] = "unknown"
    """What the forge has of it.

    `unknown`: it is still to be asked, and may have it from before. `declined`: it will not merge
    by itself, so `pull` does. `withdrawn`: we have taken it back for now. `off`: a person has.
    """
    asked: str = field(default_factory=now)
    """When a command last asked for it."""
    head: str = ""
    since: float = 0
    """When the pull request was first seen at `head`."""
    blocked_by: str | None = None
    """What stands in the way, other than CI."""
    blocked_since: float = 0
    pull_updated: str | None = None
    """When the pull request had last changed, at the last try to merge it."""

    def blocked(self, why: str | None) -> "AutoMerge":
        since = self.blocked_since if why == self.blocked_by else time.time()
        return self.replace(blocked_by=why, blocked_since=since)

    def is_stuck(self, at: float) -> bool:
        return self.blocked_by is not None and at > self.blocked_since + _SECONDS_TO_UNBLOCK


class Submission(Value):
    """One remote branch, and its pull request."""

    id: str
    time: str
    agent: str
    agent_id: str
    task: str | None
    branch: str
    commit: str | None = None
    """The latest commit that is known to have arrived."""
    pushed: tuple[str, ...] = ()
    """Each commit is listed before it is pushed, so that after a kill we know it for our own."""
    others: tuple[str, ...] = ()
    """The commits that someone else has pushed. Every later push must keep them."""
    signal: Signal | None = None
    """The `task done` that the latest commit was submitted under."""
    earlier_tasks: tuple[str, ...] = ()
    """The agent's other tasks whose work is in the same commits."""
    pull_request: PullRequest | None = None
    reported: tuple[str, ...] = ()
    """The keys of the failures that the agent has been told of."""
    landed: bool = False
    """Whether `pull` has seen it merged. Work that has no task has no other record of that."""
    evidence: Evidence | None = None
    """That of `commit`."""
    lands_on: str | None = None
    """The local name of the branch that it is to be merged into, if that is not main."""
    merge_base: str | None = field(name="fork", default=None)
    """Where `commit` left that branch."""
    remote: str | None = None
    """The remote that has `branch`, if that is not the one that main comes from."""
    auto_merge: AutoMerge | None = None
    is_sent_back: bool = False
    """Since it was last submitted. Work that has no task has no other record of that."""

    @property
    def active_auto_merge(self) -> AutoMerge | None:
        return self.auto_merge if self.auto_merge and self.auto_merge.state != "off" else None

    def is_for(self, task: str | None) -> bool:
        return task in (self.task, *self.earlier_tasks)

    @property
    def is_open(self) -> bool:
        is_closed = self.pull_request is not None and self.pull_request.state == "closed"
        return self.commit is not None and not (self.landed or is_closed)


_REPAIR = "Delete it. The pull request is then no longer followed."
_SUBMISSIONS = Stored("state/{}.json", Submission, _REPAIR)


def of_agent(agent: Agent) -> list[Submission]:
    """Oldest first."""
    return of_team(agent.context, agent.id)


def of_team(context: Context, agent_id: str = "*") -> list[Submission]:
    loaded = _SUBMISSIONS.load_all(context.store, _key(agent_id, "*"))
    return sorted(loaded, key=lambda submission: submission.time)


def are_used(context: Context) -> bool:
    return any(context.store.glob("state/*/submissions"))


def unlanded_for(agent: Agent, task: str | None) -> Submission | None:
    matching = (s for s in reversed(of_agent(agent)) if s.is_for(task) and not s.landed)
    return next(matching, None)


def pull_request_to_show(agent: Agent, task: str | None) -> PullRequest | None:
    """The pull request of the agent's latest task, unless that is over and another is open."""
    relevant = [s for s in of_agent(agent) if s.task == task or s.is_open]
    shown = max(relevant, key=lambda s: (s.is_open, s.task == task, s.time), default=None)
    return shown.pull_request if shown else None


def pull_request_of(context: Context, attempt: Attempt) -> PullRequest | None:
    """The attempt's own copy is older, but is still there once `gc` has removed its agent."""
    return (of_attempt(context, attempt) or attempt).pull_request


def evidence_of(context: Context, attempt: Attempt) -> Evidence | None:
    """That of the attempt's work, if it has landed or is waiting to be merged."""
    if attempt.end:
        return attempt.end.evidence
    is_submitted = attempt.verdict and attempt.verdict.is_submitted
    submission = of_attempt(context, attempt) if is_submitted else None
    return submission.evidence if submission else None


def of_attempt(context: Context, attempt: Attempt) -> Submission | None:
    key = _key(str(attempt.agent_id), str(attempt.submission))
    return _SUBMISSIONS.load(context.store, key) if attempt.submission else None


def tasks_of(context: Context, submission: Submission) -> list[Task]:
    """Its tasks, except those that were cancelled. The latest comes last."""
    ids = filter(None, (*submission.earlier_tasks, submission.task))
    found = filter(None, (task_store.find(context, task_id) for task_id in ids))
    return [task for task in found if not task.attempt_by(submission.agent).has_ended("cancelled")]


def is_cancelled(context: Context, submission: Submission) -> bool:
    is_known = submission.task and task_store.find(context, submission.task)
    return bool(is_known) and not tasks_of(context, submission)


def live_agent(context: Context, submission: Submission) -> Agent | None:
    """None if the agent has retired, even if another now has its name."""
    agent = context.find_agent(submission.agent)
    return agent if agent and agent.id == submission.agent_id else None


def reload(context: Context, submission: Submission) -> Submission:
    return _SUBMISSIONS.load(context.store, _key(submission.agent_id, submission.id)) or submission


def save(context: Context, submission: Submission) -> Submission:
    _SUBMISSIONS.save(context.store, submission, _key(submission.agent_id, submission.id))
    return submission


def keep_commit(context: Context, submission: Submission, commit: str) -> None:
    """The agent's branch moves on to its next task, and the remote's may be deleted."""
    ref = f"{merged_work.SUBMITTED}{submission.agent_id}/{submission.id}"
    refs.move(context.repo, ref, commit, None, "agenthome submit")


def _key(agent_id: str, submission_id: str) -> str:
    return f"{agent_id}/submissions/{submission_id}"
