"""The error for each result that says a check did not pass. None if it passed."""

from __future__ import annotations

from collections.abc import Sequence

import agenthome
from agenthome.errors import AgenthomeError, CheckError, short_list
from agenthome.util.text import count


def interrupted(
    message: str, hint: str = "Nothing is lost. Run the same command to go on.", **details: object
) -> AgenthomeError:
    """For a long command that Ctrl-C has ended."""
    error = AgenthomeError("interrupted", message, hint, **details)
    error.exit_code = 130
    return error


def of_report(report: agenthome.Report) -> CheckError | None:
    if report.ok:
        return None
    hint = f"Wait for {report.agent} to run `agenthome task done`."
    if report.claimed:
        hint = f"{report.agent} has the reason in its TASK.md. "
        hint += "Once it is running, wait for it again."
    message = f"{report.agent}'s task failed verification"
    return CheckError("task_failed", message, hint, output=report.failed_output)


def of_wait(result: agenthome.Waited, team: agenthome.Team, *, any_one: bool) -> CheckError | None:
    if result.ok:
        return None
    if result.blocked:
        hint = f"Answer with `agenthome send {result.blocked[0]} TEXT`."
        blocked = {name.lower() for name in result.blocked}
        reasons = (
            f"{a.name} cannot go on ({a.activity_detail})"
            for a in team.agents()
            if a.name.lower() in blocked
        )
        return CheckError("blocked", short_list(reasons), hint)
    if result.stopped and not (any_one and result.pending):
        hint = f"Read `agenthome team logs {result.stopped[0]}`, then start it again."
        message = f"{short_list(result.stopped)} stopped without delivering"
        return CheckError("stopped", message, hint)
    hint = f"Wait again, or read `agenthome team logs {result.pending[0]}`."
    return CheckError("timeout", f"timed out waiting for {short_list(result.pending)}", hint)


def of_lease(result: agenthome.LeaseCheck) -> CheckError | None:
    if result.ok:
        return None
    hint = "Undo those changes."
    if result.agent:
        hint = f"Undo those changes, or start over with `agenthome lease reset {result.agent}`."
    message = f"{count(len(result.violations), 'violation')} of the lease"
    return CheckError("lease_broken", message, hint)


def of_conflicts(pairs: Sequence[agenthome.Conflict]) -> CheckError | None:
    if not pairs:
        return None
    hint = "Land one side, then ask the other agent to merge main and resolve the conflicts."
    return CheckError("conflict", f"{count(len(pairs), 'pair')} would conflict", hint)


def of_batch(batch: agenthome.Batch, *, is_trial: bool = False) -> CheckError | None:
    if batch.ok:
        return None
    names = short_list((failure.agent for failure in batch.failed), 20)
    message = f"{names} {'would not' if is_trial else 'did not'} land"
    return CheckError("not_landed", message, "Follow the hint shown for each.")


def of_run(summary: agenthome.RunSummary) -> CheckError | None:
    if summary.ok:
        return None
    hint = "Deal with what needs you, and then run again." if summary.needs else "Run again."
    message = f"{count(len(summary.left), 'task')} left: {short_list(summary.left)}"
    return CheckError("tasks_left", message, hint)


def of_diagnosis(result: agenthome.Diagnosis) -> CheckError | None:
    if result.ok:
        return None
    message = f"found {count(len(result.problems), 'problem')}"
    return CheckError("unhealthy", message, "Follow the remedy shown for each problem.")


def of_access(result: agenthome.Access) -> CheckError | None:
    if result.ok:
        return None
    failed = [check.name for check in result.checks if check.result == "failed"]
    hint = (
        "Check that the remote is up. Over HTTPS it needs a token that may push: "
        f"`agenthome secret set {result.agent} GIT_TOKEN` sets or replaces one."
    )
    if failed == ["pull_request"]:
        hint = "It can push, so `agenthome submit` would leave a branch with no pull request."
    return CheckError("no_access", f"{short_list(failed)} failed", hint)


def of_host(result: agenthome.HostCheck) -> CheckError | None:
    if result.ok:
        return None
    failed = [check for check in result.checks if check.ok is False]
    message = f"{result.host} fails these checks: {', '.join(check.name for check in failed)}"
    hint = " ".join(dict.fromkeys(check.remedy for check in failed))
    return CheckError("host_not_ready", message, hint)
