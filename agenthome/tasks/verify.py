"""`task verify`. The verdict comes from disk and git, never from the agent."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.errors import InputError, short_list
from agenthome.git import refs
from agenthome.git.status import Status
from agenthome.hosts.dispatch import on_host
from agenthome.process import as_agent, daemons, project_hooks
from agenthome.results.tasks import CheckRun, Finding, Report
from agenthome.state import agent_changes, locks, permissions, secrets
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.task_store import Assignment, Signal
from agenthome.tasks import feedback, findings, reports, reviews, task_state
from agenthome.util.text import cut
from agenthome.workspace import health, worktree


def verify(context: Context, name: str, *, is_stopped: bool = False) -> Report:
    """`is_stopped` says that the agent cannot be writing, so any new file is from the checks."""
    context.agent(name)
    permissions.require(context, Action.VERIFY, name)
    with locks.agent(context, name, "verifying"):
        agent = health.load_healthy(context, name)
        report = reports.with_our_paths(context, name, _verify(agent, is_stopped))
        with suppress(InputError):  # A damaged review stops a land, which says how to repair it.
            _uphold_rejection(agent, report)
        return report


def _uphold_rejection(agent: Agent, report: Report) -> None:
    """A review is no part of a task's verdict, so a verified commit may still be unable to land."""
    reviews.glance_at_reviewers(agent)
    is_reviewed = agent.record.branch and reviews.decisions(agent)
    tip = refs.resolve(agent.repo, f"refs/heads/{agent.record.branch}") if is_reviewed else None
    if tip and (rejection := reviews.rejection(agent, tip)):
        why = f"{rejection.finding.detail}: {cut(rejection.note, 200)}"
        agent.warn(f"its work cannot land until it is fixed or approved, since {why}")
        if report.ok:
            feedback.keep_note(agent, rejection.finding)


@on_host
def _verify(agent: Agent, is_stopped: bool) -> Report:
    health.require_healthy(agent)
    if agent.has_worktree:
        worktree.require_git_acts_here(agent)
    assignment = task_state.require_unlanded(agent)
    status = findings.status_for_verifying(agent, assignment.task)
    return verify_with_status(agent, assignment, status, is_stopped=is_stopped)


def verify_with_status(
    agent: Agent,
    assignment: Assignment,
    status: Status | None,
    *,
    is_stopped: bool = False,
) -> Report:
    """Verify the work in `status`, and store the verdict. The caller holds the agent's lock."""
    task, signal = assignment.task, assignment.signal
    judged = task_state.evidence(agent, task, status)
    all_findings = [signal_finding(signal), *findings.inspect(agent, task, status)]
    stem = reports.new_file_stem(agent, task)
    runs = tuple(
        _run_check(agent, script, f"{stem}-check{number}.log")
        for number, script in enumerate(task.checks, 1)
    )
    if runs:
        after = task_state.evidence(agent, task, _status_after_checks(agent, status, is_stopped))
        if after.without_untracked == judged.without_untracked:
            judged = after  # The files that the checks left must not make the verdict stale.
        else:
            all_findings.append(Finding("work", False, "it changed while the checks ran"))
    warnings = tuple(findings.dependency_warnings(agent)) if status and runs else ()
    result = reports.build(agent, assignment, status, all_findings, runs)
    result = replace(result, warnings=warnings)
    feedback.conclude(agent, assignment, result, judged.everything)
    return result


def signal_finding(signal: Signal | None) -> Finding:
    detail = f"given at {signal.time}" if signal else "the agent has not run `agenthome task done`"
    return Finding("signal", signal is not None, detail)


def _status_after_checks(agent: Agent, before: Status | None, is_stopped: bool) -> Status | None:
    """The new status. Ignored files that the checks wrote are marked as not the agent's work.

    New untracked files only get a warning if the agent may have written them.
    """
    if before is None:
        return None
    after = agent_changes.of_agent(agent, ignored=True)
    agent_changes.mark_provided(agent, after.ignored - before.ignored)
    new = sorted(after.untracked - before.untracked)
    if new and is_stopped:
        agent_changes.mark_provided(agent, new)
        return replace(after, untracked=after.untracked.difference(new))
    if new:
        warning = f"the checks left {short_list(new)}: remove or ignore those files before landing"
        agent.warn(warning)
    return after


def _run_check(agent: Agent, script: str, log: str) -> CheckRun:
    masked_script = secrets.mask(script, secrets.current_and_former(agent.home))
    agent.announce(f"check: {masked_script}")
    daemons.stop(agent, "check")
    command = as_agent.as_agent(agent, ("sh", "-c", script), "check")
    outcome = project_hooks.run_and_track(agent, "check", command, Path(log))
    seconds = round(outcome.seconds, 2)
    return CheckRun(masked_script, outcome.ok, outcome.status, seconds, Path(log), outcome.tail)
