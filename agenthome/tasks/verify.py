"""`task verify`. The verdict comes from disk and git, never from the agent."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.errors import InputError, short_list
from agenthome.git import refs
from agenthome.git.status import Status
from agenthome.hosts.dispatch import on_host
from agenthome.process import as_agent, daemons, project_hooks
from agenthome.progress import Event
from agenthome.results.tasks import CheckRun, Finding, Report
from agenthome.state import agent_changes, agents, locks, permissions, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.task_store import Assignment, Signal
from agenthome.tasks import feedback, findings, reports, reviews, task_state
from agenthome.util.text import cut
from agenthome.workspace import health, worktree


def verify(context: Context, name: str, *, is_stopped: bool = False) -> Report:
    """`is_stopped` says that the agent cannot be writing, so any new file is from the checks."""
    agents.get(context.store, name)
    permissions.require(context, Action.VERIFY, name)
    with locks.agent(context, name, "verifying"):
        record = health.load_healthy(context, name)
        report = reports.with_our_paths(context, name, _verify(context, record, is_stopped))
        with suppress(InputError):  # A damaged review stops a land, which says how to repair it.
            _uphold_rejection(context, record, report)
        return report


def _uphold_rejection(context: Context, record: Record, report: Report) -> None:
    """A review is no part of a task's verdict, so a verified commit may still be unable to land."""
    reviews.glance_at_reviewers(context, record)
    is_reviewed = record.branch and reviews.decisions(context, record)
    tip = refs.resolve(context.repo, f"refs/heads/{record.branch}") if is_reviewed else None
    if tip and (rejection := reviews.rejection(context, record, tip)):
        why = f"{rejection.finding.detail}: {cut(rejection.note, 200)}"
        context.warn(
            f"its work cannot land until it is fixed or approved, since {why}", record.name
        )
        if report.ok:
            feedback.keep_note(context, record, rejection.finding)


@on_host
def _verify(context: Context, record: Record, is_stopped: bool) -> Report:
    health.require_healthy(context, record)
    if record.has_worktree:
        worktree.require_git_acts_here(context, record)
    assignment = task_state.require_unlanded(context, record)
    status = findings.status_for_verifying(context, record, assignment.task)
    return verify_with_status(context, record, assignment, status, is_stopped=is_stopped)


def verify_with_status(
    context: Context,
    record: Record,
    assignment: Assignment,
    status: Status | None,
    *,
    is_stopped: bool = False,
) -> Report:
    """Verify the work in `status`, and store the verdict. The caller holds the agent's lock."""
    task, signal = assignment.task, assignment.signal
    judged = task_state.evidence(record, task, status)
    all_findings = [signal_finding(signal), *findings.inspect(context, record, task, status)]
    stem = reports.new_file_stem(context, record, task)
    runs = tuple(
        _run_check(context, record, script, f"{stem}-check{number}.log")
        for number, script in enumerate(task.checks, 1)
    )
    if runs:
        after = task_state.evidence(
            record, task, _status_after_checks(context, record, status, is_stopped)
        )
        if after.without_untracked == judged.without_untracked:
            judged = after  # The files that the checks left must not make the verdict stale.
        else:
            all_findings.append(Finding("work", False, "it changed while the checks ran"))
    warnings = tuple(findings.dependency_warnings(context, record)) if status and runs else ()
    result = reports.build(context, record, assignment, status, all_findings, runs)
    result = replace(result, warnings=warnings)
    feedback.conclude(context, record, assignment, result, judged.everything)
    return result


def signal_finding(signal: Signal | None) -> Finding:
    detail = f"given at {signal.time}" if signal else "the agent has not run `agenthome task done`"
    return Finding("signal", signal is not None, detail)


def _status_after_checks(
    context: Context, record: Record, before: Status | None, is_stopped: bool
) -> Status | None:
    """The new status. Ignored files that the checks wrote are marked as not the agent's work.

    New untracked files only get a warning if the agent may have written them.
    """
    if before is None:
        return None
    after = agent_changes.of_agent(context, record, ignored=True)
    agent_changes.mark_provided(context, record, after.ignored - before.ignored)
    new = sorted(after.untracked - before.untracked)
    if new and is_stopped:
        agent_changes.mark_provided(context, record, new)
        return replace(after, untracked=after.untracked.difference(new))
    if new:
        warning = f"the checks left {short_list(new)}: remove or ignore those files before landing"
        context.warn(warning, record.name)
    return after


def _run_check(context: Context, record: Record, script: str, log: str) -> CheckRun:
    masked_script = secrets.mask(script, secrets.current_and_former(record.home))
    context.emit(Event("step", f"check: {masked_script}", record.name))
    daemons.stop(context, record, "check")
    command = as_agent.as_agent(context, record, ("sh", "-c", script), "check")
    outcome = project_hooks.run_and_track(context, record, "check", command, Path(log))
    seconds = round(outcome.seconds, 2)
    return CheckRun(masked_script, outcome.ok, outcome.status, seconds, Path(log), outcome.tail)
