"""Ending an agent's tasks, because they have landed or are no longer wanted."""

from agenthome.agents.workspace import health
from agenthome.git import merged_work, objects, trees
from agenthome.guard.lease import violations
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import End, Task, TaskState
from agenthome.results import Evidence
from agenthome.tasks import brief, feedback, noted_evidence, observe
from agenthome.util.text import now


def cancel(context: Context, name: str, task: Task | None = None) -> bool:
    """Cancel one of an agent's tasks, by default its current one. Returns whether there was one."""
    with health.locked(context, name, Permission.ASSIGN, "cancelling the task of") as agent:
        agent = record_outcomes(agent)
        current = task_store.open_assignment(agent)
        is_current = current and (task is None or task.id == current.task.id)
        if task := task or (current.task if current else None):
            mark_cancelled(context, task, agent.name)
        if is_current or task is None:
            brief.follow_task(agent)
        elif current and current.state is TaskState.FAILED:
            agent.note("its current task shows as failed until the next `task verify` or land")
    return task is not None


def record_outcomes(agent: Agent) -> Agent:
    """Store what the views already show of an agent's tasks. The caller holds its lock."""
    latest = task_store.open_assignment(agent)
    if latest is None or task_store.has_only_copies(agent):
        return agent
    if observe.is_approved_since(agent, latest.attempt):
        feedback.take_back_rejections(agent)
    passed = latest.attempt.last_pass
    if passed and passed.commit and task_store.is_on_main(agent.context, latest.attempt):
        mark_found_on_main(agent, latest, passed.commit, agent.target_branch)
        return brief.follow_task(agent)
    for task in latest.earlier:
        record_if_on_main(agent.context, task)
    return agent


def mark_found_on_main(agent: Agent, assignment: Assignment, commit: str, branch: str) -> None:
    """Close the tasks of a commit that the branch already has."""
    main = agent.context.tip_of(branch)
    # Compared with this main the work changes nothing, so go by where the first task began.
    baseline = (*assignment.earlier, assignment.task)[0].attempt_by(agent.name).baseline
    evidence = noted_evidence.find(agent.repo, commit, main)
    for task in tasks_in(agent, assignment, commit, (baseline and baseline.revision) or main):
        mark_landed(agent.context, task, agent.name, main, _already_had(branch), evidence)


def _already_had(branch: str) -> str:
    return f"{branch} already had the work"


def record_if_on_main(context: Context, task: Task) -> bool:
    for attempt in task_store.attempts_under_way(context, task):
        if not attempt.reviews and task_store.is_on_main(context, attempt):
            branch = task_store.target_of(context, attempt)
            main, work = context.tip_of(branch), attempt.last_pass and attempt.last_pass.commit
            evidence = noted_evidence.find(context.repo, work, main) if work else None
            mark_landed(context, task, attempt.agent, main, _already_had(branch), evidence)
            return True
    return False


def mark_cancelled(context: Context, task: Task, agent: str, reason: str | None = None) -> None:
    # A task of the backlog goes on without this attempt, and may be abandoned for it.
    why = reason or ("someone cancelled it" if task.in_backlog else None)
    if not task_store.end(context, task.id, agent, End("cancelled", now(), why)).winner:
        events.append(context, EventKind.CANCELLED, reason or task.spec.goal, agent, task.id)


def mark_landed(
    context: Context,
    task: Task,
    agent: str,
    main: str,
    summary: str,
    evidence: Evidence | None = None,
    *,
    is_news: bool = False,
) -> None:
    """Work that is on main has landed, even if its task was given up in the meantime."""
    with task_store.locked(context):  # A run and a land may both have seen it.
        task = task_store.get(context, task.id)
        attempt = task.attempt_by(agent)
        if not (attempt.reviews or attempt.has_ended("landed")):
            log = events.append if is_news else events.append_once
            log(context, EventKind.LANDED, summary, context.find_agent(agent) or agent, task.id)
            end = End("landed", now(), commit=main, evidence=evidence)
            task_store.save(context, task.with_end(agent, end))


def tasks_in(agent: Agent, assignment: Assignment, commit: str, main: str) -> list[Task]:
    """The tasks whose work this commit has. An earlier one that has lost its work is cancelled.

    `main` is a commit of main from before the work landed. The current task comes last.
    """
    kept = []
    for task in assignment.earlier:
        verdict = task.attempt_by(agent.name).verdict
        if verdict and verdict.commit and not _has_work(agent, verdict.commit, commit, main):
            reason = f"its commits were taken off {agent.name}'s branch"
            agent.warn(f"the task {task.id} is cancelled, since {reason}")
            mark_cancelled(agent.context, task, agent.name, reason)
        else:
            kept.append(task)
    return [*kept, assignment.task]


def _has_work(agent: Agent, verified: str, commit: str, main: str) -> bool:
    """After a rebase or an amend, the sign of that work is that its files are still changed."""

    def changed(tip: str) -> set[str]:
        fork = violations.fork_point(agent.repo, main, tip)
        return {change.path for change in trees.changes(agent.repo, fork, tip)}

    if not objects.kinds(agent.repo, [verified]):  # It was rewritten, and has been pruned.
        return True
    is_merged = any(merged_work.is_merged(agent.repo, verified, tip) for tip in (commit, main))
    return is_merged or not changed(verified).isdisjoint(changed(commit))
