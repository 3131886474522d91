"""Acting on the news of one submission: closing its task, or sending it back to its agent."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Literal

from agenthome.agents.workspace import health
from agenthome.errors import RefusedError, short_list
from agenthome.git import merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing import finish
from agenthome.landing.diff import branch_tip
from agenthome.landing.remote import remote_branch
from agenthome.landing.remote.status import Status
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import events, locks, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import Submission
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Task, TaskState
from agenthome.results.remotes import Tracked
from agenthome.results.tasks import Finding
from agenthome.tasks import assign, brief, close, feedback
from agenthome.util.text import count
from agenthome.util.value import Value

_MAX_FINDINGS = 20


class News(Value):
    submission: Submission
    status: Status | None
    """None if it has no pull request. Git alone can still tell of a merge or a conflict."""
    remote: Upstream
    main: str
    """The remote's main, as just fetched."""

    @property
    def commit(self) -> str:
        assert self.submission.commit
        return self.submission.commit


def act_on(context: Context, news: News, *, dry_run: bool) -> Tracked:
    name = news.submission.agent
    with nullcontext() if dry_run else locks.agent(context, name, "following the pull request of"):
        stored = submissions.reload(context, news.submission)
        if stored != news.submission:  # Another command has been at it since the forge was asked.
            return _tracked(stored, "landed" if stored.landed else "open")
        if agent := submissions.live_agent(context, stored):
            agent.site.update()
        submission = stored.replace(pull_request=news.status.summary) if news.status else stored
        if _is_on_main(context, news):
            submission = submission.replace(landed=True)
            result = _tracked(submission, "landed", _left_out(context, news))
            if not dry_run:
                _close_task(context, news)
        elif news.status and news.status.pull.outcome != "open":
            result = _ended_elsewhere(context, news, submission, dry_run=dry_run)
        else:
            submission, result = _send_back(context, news, submission, dry_run=dry_run)
        if submission != stored and not dry_run:
            submissions.save(context, submission)
        return result


def _merge_commit(context: Context, news: News) -> str | None:
    """The commit that the forge says the pull request was merged as, if main has that."""
    pull = news.status.pull if news.status else None
    merged_as = pull.merge_commit_sha if pull and pull.outcome == "merged" else None
    commit = refs.resolve(context.repo, merged_as) if merged_as else None
    return commit if commit and refs.is_ancestor(context.repo, commit, news.main) else None


def _is_on_main(context: Context, news: News) -> bool:
    is_merged_on_forge = _merge_commit(context, news) is not None
    return is_merged_on_forge or merged_work.is_merged(context.repo, news.commit, news.main)


def _agents_tip(context: Context, news: News) -> str | None:
    """The tip of the agent's branch, if that still has the submitted commit."""
    agent = submissions.live_agent(context, news.submission)
    tip = refs.tip(context.repo, agent.record.branch) if agent and agent.record.branch else None
    return tip if tip and refs.is_ancestor(context.repo, news.commit, tip) else None


def _left_out(context: Context, news: News) -> str:
    """A fix may have been made while the pull request was being merged."""
    tip, name = _agents_tip(context, news), news.submission.agent
    if tip is None:
        return ""
    later = git(context.repo, "rev-list", "--no-merges", tip, "--not", news.commit, news.main, "--")
    commits = count(len(later.lines), "newer commit")
    return f"{name} has {commits} that it lacks: `agenthome submit {name}`" if later.raw else ""


def _close_task(context: Context, news: News) -> None:
    submission = news.submission
    merged_as = _merge_commit(context, news)
    if merged_as and not refs.is_ancestor(context.repo, news.commit, news.main):
        merged_work.remember(context.repo, submission.agent_id, news.commit, merged_as)
    agent = submissions.live_agent(context, submission)
    where = news.status.pull.html_url if news.status else submission.branch
    summary, tasks = f"{where} was merged", submissions.tasks_of(context, submission)
    current = task_store.open_assignment(agent) if agent else None
    for task in tasks:
        close.mark_landed(context, task, submission.agent, merged_as or news.main, summary)
    if not tasks:
        events.append_once(context, EventKind.LANDED, summary, submission.agent, submission.task)
    if agent and not health.problems(agent):
        agent = agent.replace(landed=True).save()
        if current is None or submission.is_for(current.task.id):
            brief.follow_task(agent)
            tip, main = branch_tip(agent), context.main_tip()
            if merged_work.is_merged(context.repo, tip, main):
                finish.follow_main(agent, tip, main)


def _ended_elsewhere(
    context: Context, news: News, submission: Submission, *, dry_run: bool
) -> Tracked:
    """The agent is not told. Whether to try again is for a lead to decide."""
    assert news.status
    pull = news.status.pull
    if pull.outcome == "merged":
        detail = f"it was merged into {pull.base.ref}, but is not on {news.remote}"
        return _tracked(submission, "open", detail)
    if news.submission.is_open and not dry_run:
        kind = EventKind.PULL_REQUEST_CLOSED
        events.append(context, kind, pull.html_url, submission.agent, submission.task)
    detail = f"not merged; cancel its task, or run `agenthome submit {submission.agent}`"
    return _tracked(submission, "closed", detail)


def _send_back(
    context: Context, news: News, submission: Submission, *, dry_run: bool
) -> tuple[Submission, Tracked]:
    fetched = news.remote.fetched_tip(context.repo, submission.branch)
    head = fetched if fetched and fetched not in submission.pushed else news.commit
    conflict = _conflict(context, news, head)
    failures = dict(news.status.failures) if news.status else {}
    if conflict and not _has_resolved_conflict(context, news):
        failures |= conflict
    if submission.pull_request:
        summary = replace(submission.pull_request, conflicts=bool(conflict))
        submission = submission.replace(pull_request=summary)
    task = next(reversed(submissions.tasks_of(context, submission)), None)
    verdict = task.attempt_by(submission.agent).verdict if task else None
    new = [finding for key, finding in failures.items() if key not in submission.reported]
    if not new or (task and task.winner) or submissions.is_cancelled(context, submission):
        return submission, _tracked(submission, "open")
    reasons = context.masked(short_list(finding.detail for finding in new))
    # This replaces the failure in the brief, so it repeats any that the agent is still fixing.
    unfixed = failures.values() if verdict and verdict.failure else ()
    findings = list(dict.fromkeys([*new, *unfixed]))[:_MAX_FINDINGS]
    if not refs.is_ancestor(context.repo, head, news.commit):
        findings.append(remote_branch.others_finding(context, news.remote, submission, head))
    try:
        if not dry_run:
            _tell_agent(context, submission, task, findings)
    except RefusedError as error:
        return submission, _tracked(submission, "waiting", f"{reasons}; but {error.message}")
    submission = submission.replace(reported=tuple(sorted({*submission.reported, *failures})))
    return submission, _tracked(submission, "sent_back", reasons)


def _conflict(context: Context, news: News, head: str) -> dict[str, Finding]:
    """Git answers this at once. A forge works it out in the background, and may not have yet."""
    paths = trees.merge(context.repo, news.main, head).conflicts
    remedy = f"merge {context.main_branch} into your branch"
    detail = f"it conflicts with {context.main_branch} in {short_list(paths, 20)}; {remedy}"
    return {f"conflict {head}": Finding("conflict", False, detail)} if paths else {}


def _has_resolved_conflict(context: Context, news: News) -> bool:
    """The agent may have merged main already, and only the next submit is missing."""
    tip = _agents_tip(context, news)
    return tip is not None and not trees.merge(context.repo, news.main, tip).conflicts


def _has_left_it(agent: Agent, current: Assignment | None, submission: Submission) -> bool:
    """A reset, or an assignment that was interrupted, moves the branch but keeps the task."""
    if current is None or not submission.is_for(current.task.id):
        return True
    is_empty = refs.is_ancestor(agent.repo, branch_tip(agent), agent.context.main_tip())
    return is_empty and current.state is TaskState.SUBMITTED


def _tell_agent(
    context: Context, submission: Submission, task: Task | None, findings: list[Finding]
) -> None:
    agent = submissions.live_agent(context, submission)
    if agent is None:
        message = f"{submission.agent} has retired (`agenthome team restore` brings it back)"
        raise RefusedError("unknown_agent", message, "Restore it.")
    current = task_store.open_assignment(health.require_healthy(agent))
    if task and _has_left_it(agent, current, submission):
        agent = assign.hand_back(agent, task, str(submission.commit))
    elif task is None and current:
        raise RefusedError("task_open", f"{agent.name} has gone on to a task", "Wait for it.")
    feedback.fail(agent, findings)


def _tracked(
    submission: Submission,
    outcome: Literal["open", "landed", "sent_back", "waiting", "closed"],
    detail: str = "",
) -> Tracked:
    agent, task, branch = submission.agent, submission.task, submission.branch
    return Tracked(agent, task, branch, submission.pull_request, outcome, detail)
