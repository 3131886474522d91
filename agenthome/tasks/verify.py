"""`task verify`. The verdict comes from disk and git, never from the agent."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.agents.workspace import health, included, worktree
from agenthome.errors import InputError, short_list
from agenthome.git import refs
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, reviews, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.results.tasks import CheckRun, Finding, Report
from agenthome.sessions.process import as_agent, project_hooks, tracking
from agenthome.tasks import close, feedback, findings, observe, reports
from agenthome.util.text import cut


def verify(context: Context, name: str, *, is_stopped: bool = False) -> Report:
    """`is_stopped` says that the agent cannot be writing, so any new file is from the checks."""
    with health.locked(context, name, Permission.VERIFY, "verifying") as agent:
        agent = close.record_outcomes(agent)
        report = feedback.conclude(agent, *_examine_as_it_stands(agent, is_stopped))
        with suppress(InputError):  # A damaged review stops a land, which says how to repair it.
            _uphold_rejection(agent, report)
        return report


def verify_with_status(
    agent: Agent, assignment: Assignment, status: Status, *, needs_signal: bool
) -> Report:
    """Verify the work in `status`, and store the verdict. The caller holds the agent's lock."""
    return feedback.conclude(agent, *_examine(agent, assignment, status, False, needs_signal))


def _uphold_rejection(agent: Agent, report: Report) -> None:
    """A review is no part of a task's verdict, so a verified commit may still be unable to land."""
    for reviewer, problem in reviews.poll_reviewers(agent).items():
        reviewer.warn(problem)
    is_reviewed = agent.has_worktree and reviews.decisions(agent)
    tip = refs.tip(agent.repo, agent.checkout.branch) if is_reviewed else None
    if tip and (rejection := reviews.rejection(agent, tip)):
        why = f"{rejection.finding.detail}: {cut(rejection.note, 200)}"
        agent.warn(f"its work cannot land until it is fixed or approved, since {why}")
        if report.ok:
            feedback.keep_note(agent, rejection.finding)


@at_site
def _examine_as_it_stands(agent: Agent, is_stopped: bool) -> tuple[Report, str]:
    health.require_healthy(agent)
    if agent.has_worktree:
        worktree.require_git_acts_here(agent)
    assignment = observe.require_open(agent)
    status = findings.status_for_verifying(agent, assignment)
    return _examine(agent, assignment, status, is_stopped, True)


@at_site
def _examine(
    agent: Agent,
    assignment: Assignment,
    status: Status | None,
    is_stopped: bool,
    needs_signal: bool,
) -> tuple[Report, str]:
    """Run the checks, and store the report. Returns that, and a digest of the work it judged."""
    spec, signal = assignment.spec, assignment.signal
    judged = observe.work_digest(agent, spec, status)
    tracked = observe.work_digest(agent, spec, status, untracked=False)
    detail = f"given at {signal.time}" if signal else "the agent has not run `agenthome task done`"
    found = [Finding("signal", signal is not None or not needs_signal, detail)]
    found += findings.inspect(agent, assignment, status)
    stem = reports.new_file_stem(agent, assignment.task.id)
    run_check = _run_check_or_twice if all(finding.ok for finding in found) else _run_check
    runs = {
        script: run_check(agent, script, Path(f"{stem}-check{number}.log"), is_stopped)
        for number, script in enumerate(assignment.checks, 1)
    }
    if runs:
        after = _status_after_checks(agent, status, is_stopped) if status else None
        if observe.work_digest(agent, spec, after, untracked=False) == tracked:
            judged = observe.work_digest(agent, spec, after)  # What the checks left is no change.
        else:
            found.append(Finding("work", False, "it changed while the checks ran"))
    for task in (task for task in assignment.earlier if task.spec.checks):
        passes = all(runs[check].ok for check in task.spec.checks)
        found.append(findings.about_earlier(task, None if passes else "its checks now fail"))
    warnings = tuple(_dependency_warnings(agent)) if status and runs else ()
    report = reports.write(agent, assignment, status, found, list(runs.values()), warnings)
    return report, judged


def _dependency_warnings(agent: Agent) -> Iterator[str]:
    """Node and uv look for dependencies in every folder above the worktree."""
    yield from included.shared_dependencies(agent.worktree)
    main = agent.context.main_checkout
    names = ["node_modules"] if (agent.worktree / ".venv").exists() else ["node_modules", ".venv"]
    in_main = (folder for folder in agent.home.parents if main and folder.is_relative_to(main))
    for shared in (folder / name for folder in in_main for name in names):
        if shared.is_dir():
            yield (
                f"the checks could load the main checkout's dependencies from {shared}, "
                "and so test main's code instead of the agent's. "
                "Add an agent without `homes_dir`, so that its home is beside the checkout"
            )


def _status_after_checks(agent: Agent, before: Status, is_stopped: bool) -> Status:
    """The new status. Ignored files that the checks wrote are marked as not the agent's work.

    New untracked files only get a warning if the agent may have written them.
    """
    after = agent_changes.of_agent(agent, ignored=True)
    agent_changes.mark_provided(agent, after.ignored - before.ignored)
    new = sorted(after.untracked - before.untracked)
    if new and is_stopped:
        agent_changes.mark_provided(agent, new)
        return after.replace(untracked=after.untracked.difference(new))
    if new:
        left = f"the checks left {short_list(new)}"
        agent.warn(f"{left}: remove or ignore those files before landing")
    return after


def _run_check_or_twice(agent: Agent, script: str, log: Path, is_stopped: bool) -> CheckRun:
    """A failure counts only if it happens again."""
    first = _run_check(agent, script, log, is_stopped)
    if first.ok or not task_store.open_assignment(agent):  # `task drop` may have stopped it.
        return first
    second = _run_check(agent, script, log.with_stem(f"{log.stem}-again"), is_stopped)
    if not second.ok:
        return first
    agent.warn(f"flaky: {first.summary}, and then passed. The log is {log}")
    return replace(second, flaky=first.summary)


def _run_check(agent: Agent, script: str, log: Path, is_stopped: bool) -> CheckRun:
    """A check may fail and write what was missing, such as a snapshot, and so pass next time."""
    before = _untracked(agent) if is_stopped and agent.has_worktree else None
    masked_script = agent.context.masked(script)
    agent.announce(f"check: {masked_script}")
    tracking.stop(agent, "check")
    command = as_agent.as_agent(agent, ("sh", "-c", script), "check")
    outcome = project_hooks.run_and_track(agent, "check", command, log)
    if before is not None and not outcome.ok:
        for path in _untracked(agent) - before:
            with suppress(OSError):  # It may be a nested repo.
                (agent.worktree / path).unlink()
    return outcome.as_check(masked_script, log)


def _untracked(agent: Agent) -> frozenset[str]:
    return agent_changes.of_checkout(agent.worktree, hidden_edits=False).untracked
