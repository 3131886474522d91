"""Inspecting a delivery on disk and in git, without running the task's checks."""

from collections.abc import Iterator

from agenthome.errors import short_list
from agenthome.git.status import Status
from agenthome.guard.lease import check, rules, violations
from agenthome.project.agent import Agent
from agenthome.project.store import secrets
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Task
from agenthome.results.tasks import Finding
from agenthome.tasks import observe, outputs


def status_for_verifying(agent: Agent, assignment: Assignment | None) -> Status | None:
    """Run `git status` once, for both the lease and the task.

    There can be many ignored files, so they are listed only if the lease has forbidden paths, or
    if the task has checks, which may write such files.
    """
    needs_ignored = (
        bool(assignment and assignment.checks) or rules.for_agent(agent).has_forbidden_paths
    )
    return observe.worktree_status(agent, ignored=needs_ignored)


def failures(agent: Agent, assignment: Assignment, status: Status | None) -> tuple[str, ...]:
    findings = inspect(agent, assignment, status)
    return tuple(f"{finding.subject}: {finding.detail}" for finding in findings if not finding.ok)


def inspect(agent: Agent, assignment: Assignment, status: Status | None) -> Iterator[Finding]:
    for output, fault in outputs.problems(agent, assignment.baseline, status):
        success = "exists and has changed"
        if outputs.repo_path(output):
            success = "exists, has changed and is committed"
        yield Finding(output, fault is None, fault or success)
    if not assignment.spec.outputs and not assignment.spec.checks:
        yield _check_for_any_work(agent, assignment, status)
    for task in assignment.earlier:
        for output in filter(outputs.repo_path, task.spec.outputs):
            if outputs.digest(agent, output) in (outputs.ABSENT, outputs.EMPTY):
                yield about_earlier(task, f"its output {output} is gone")
    own_secrets = secrets.current_and_former(agent.home)
    home_outputs = [output for output in assignment.spec.outputs if not outputs.repo_path(output)]
    home_files = [file for output in home_outputs for file in outputs.files_of(agent, output)]
    names = [str(file.relative_to(agent.home)) for file in home_files]
    breaches = list(violations.leaks_in_files(agent.home, names, own_secrets))
    if status:
        if status.branch != agent.record.branch:
            yield Finding("branch", False, f"the worktree is not on {agent.record.branch}")
        if assignment.checks and (edits := sorted(status.staged | status.edited)):
            detail = f"the checks would run on uncommitted edits to {short_list(edits)}"
            yield Finding("work", False, secrets.mask(detail, own_secrets))
        breaches += check.of_agent(agent, status=status).violations
    for breach in breaches:
        yield Finding("lease", False, secrets.mask(f"{breach.path}: {breach.reason}", own_secrets))
    if status and not breaches:
        yield Finding("lease", True, "holds")


def about_earlier(task: Task, problem: str | None) -> Finding:
    subject = f"the earlier task {task.id}"
    if problem is None:
        return Finding(subject, True, "its checks still pass")
    way_out = f"if that is meant, a lead can run `agenthome task drop {task.id}`"
    return Finding(subject, False, f"it has not landed, and {problem} ({way_out})")


def _check_for_any_work(agent: Agent, assignment: Assignment, status: Status | None) -> Finding:
    """A task with no outputs or checks still needs some work: `task done` is not enough."""
    if outputs.own_changes(agent, assignment.baseline, status.head if status else None):
        return Finding("work", True, "its commits change files")
    if outputs.has_new_report(agent, assignment.baseline):
        return Finding("work", True, "it has written in reports/")
    return Finding("work", False, "nothing was delivered: no committed change, and no new report")
