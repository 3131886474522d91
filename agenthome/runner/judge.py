"""Deciding what an attempt has come to, once its agent has signalled, stopped or timed out."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import FailedError, RefusedError
from agenthome.git import merged_work
from agenthome.landing.delivery import read_delivery
from agenthome.results.tasks import Report
from agenthome.runner import observe, outages, progress
from agenthome.runner.decide import Limits
from agenthome.sessions import window
from agenthome.sessions.activity import Status
from agenthome.state import agents, events, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.task_store import Assignment, TaskState
from agenthome.tasks import feedback, outputs, reports, reviews, submissions, verify

# These refusals are about the team. Any other is about what the agent did to its own worktree.
_NOT_THE_AGENTS_FAULT = ("locked", "untrusted", "not_allowed")


def judge(context: Context, limits: Limits, entry: Entry, attempt: Attempt) -> None:
    record = agents.find(context.store, attempt.agent)
    status = window.status(context, record) if record else Status("stopped")
    if record:
        window.stop(context, record)
    assignment = observe.assignment_of(context, record, attempt)
    stored = task_store.load(context, str(attempt.task))
    if stored and stored.status == TaskState.LANDED and not attempt.reviews:
        progress.landed(context, entry, attempt)
    elif record is None or assignment is None or assignment.state.is_closed:
        _fail(context, entry, attempt, f"someone retired {attempt.agent}, or cancelled its task")
    elif attempt.stage is not Stage.WORKING:
        _judge_again(context, limits, entry, attempt, record, assignment)
    elif attempt.reviews and _has_given_verdict(context, attempt):
        progress.advance(context, entry, attempt, Stage.DONE)
    elif attempt.reviews and not assignment.state.is_workable:
        said = assignment.block.note if assignment.block else "it ran `task done`"
        _fail(context, entry, attempt, f"it gave no verdict: {said}")
    elif assignment.block:
        _set_aside_as_blocked(context, entry, attempt, record, assignment.block.note)
    elif not assignment.state.is_workable:
        _verify(context, entry, attempt, record)
    else:
        _judge_undelivered(context, limits, entry, attempt, record, status)


def fail_with_report(context: Context, entry: Entry, attempt: Attempt, otherwise: str) -> None:
    """Fail an attempt for the reason in its latest report, if that is one of a failure."""
    report = reports.latest(context, attempt.agent, str(attempt.task))
    if report and not report.ok:
        progress.fail(context, entry, attempt, feedback.reason(report), report.path)
    else:
        _fail(context, entry, attempt, otherwise)


def _fail(context: Context, entry: Entry, attempt: Attempt, reason: str) -> None:
    """For a failure that no verification has logged."""
    events.append(context, EventKind.FAILED, reason, attempt.agent, attempt.task)
    progress.fail(context, entry, attempt, reason)


def _judge_again(
    context: Context,
    limits: Limits,
    entry: Entry,
    attempt: Attempt,
    record: Record,
    assignment: Assignment,
) -> None:
    """Something has happened to an attempt that was blocked, verified or submitted."""
    has_failed = assignment.state is TaskState.FAILED
    if url := observe.closed_pull_request(context, record, attempt):
        reason = f"{url} was closed, and not merged"
        progress.advance(
            context, entry, attempt, Stage.FAILED, reason, lambda e: replace(e, outcome="abandoned")
        )
        events.append(context, EventKind.ABANDONED, reason, task=entry.id)
        progress.tell(context, entry, f"abandoned: {reason}")
    elif assignment.state is TaskState.SUBMITTED:
        submission = submissions.unlanded_for(context, record, attempt.task)
        pull_request = submission.pull_request if submission else None
        progress.advance(context, entry, attempt, Stage.SUBMITTED, pull_request=pull_request)
    elif has_failed and attempt.stage is not Stage.BLOCKED:
        # A pull request is fixed on its own branch, since its reviewers speak of those commits.
        if attempt.stage is Stage.SUBMITTED and entry.tries(entry.counted_from) < limits.attempts:
            reason = str(feedback.task_detail(context, record, assignment)).removeprefix("failed: ")
            progress.advance(
                context, entry, attempt, Stage.WAITING, reason, fixes=attempt.fixes + 1
            )
            progress.tell(context, entry, f"its pull request has come back: {reason}", record.name)
            window.forget_exit(context, record)
        else:
            fail_with_report(context, entry, attempt, "its work was sent back")
    else:
        progress.advance(context, entry, attempt, Stage.WAITING)
        window.forget_exit(context, record)


def _has_given_verdict(context: Context, attempt: Attempt) -> bool:
    author = agents.find(context.store, str(attempt.reviews))
    decisions = reviews.decisions(context, author) if author else []
    return any(decision.reviewer == attempt.agent for decision in decisions)


def _set_aside_as_blocked(
    context: Context, entry: Entry, attempt: Attempt, record: Record, note: str
) -> None:
    if progress.advance(context, entry, attempt, Stage.BLOCKED, note):
        answer = f"Answer with `agenthome send {record.name} TEXT`"
        progress.tell(context, entry, f"blocked: {note}. {answer}", record.name)


def _judge_undelivered(
    context: Context, limits: Limits, entry: Entry, attempt: Attempt, record: Record, status: Status
) -> None:
    if cause := outages.cause(status, window.output(context, record)):
        _pause(context, entry, attempt, record, cause)
    elif status.activity != "stopped" or (status.by_request and _is_late(attempt, limits)):
        _fail(context, entry, attempt, f"it timed out after {limits.timeout:g} s")
    else:
        why = f"it stopped without delivering: {status.detail or 'someone stopped it'}"
        if attempt.fixes:  # Its latest report is the one that it was asked to fix.
            _fail(context, entry, attempt, why)
        else:
            fail_with_report(context, entry, attempt, why)


def _is_late(attempt: Attempt, limits: Limits) -> bool:
    return time.time() >= attempt.launched + limits.timeout


def _pause(context: Context, entry: Entry, attempt: Attempt, record: Record, cause: str) -> None:
    """The agent keeps its place and its work, and goes on with the same attempt later."""
    number = attempt.outages + 1
    is_last = number >= outages.MAX_IN_A_ROW
    seconds = 0 if is_last else outages.pause_seconds(number)
    reason = f"its provider is not available: {cause}"
    so_far, until = 0 if is_last else number, time.time() + seconds
    progress.advance(
        context, entry, attempt, Stage.PAUSED, reason, outages=so_far, paused_until=until
    )
    window.forget_exit(context, record)
    if is_last:
        raise FailedError("outage", f"{reason} ({number} times)", "Run again when it is back.")
    progress.tell(context, entry, f"{reason}. It goes on in {seconds:g} s", record.name)


def _verify(context: Context, entry: Entry, attempt: Attempt, record: Record) -> None:
    try:
        report = verify.verify(context, record.name)
        commit = read_delivery(context, record).commit if report.ok else None
    except RefusedError as error:
        if error.code in _NOT_THE_AGENTS_FAULT:
            raise
        _fail(context, entry, attempt, error.message)
        return
    if commit is None:
        progress.fail(context, entry, attempt, feedback.reason(report), report.path)
        return
    kept = _keep_reports(entry, record, report)
    if report.changed and not merged_work.is_merged(context.repo, commit, context.main_tip()):
        _win(context, entry, attempt, Stage.VERIFIED, report, kept)
    elif kept:
        _win(context, entry, attempt, Stage.DONE, report, kept)
    else:  # Checks that already pass on main prove nothing about the task.
        _fail(context, entry, attempt, "it committed no change, and wrote no report")


def _win(
    context: Context,
    entry: Entry,
    attempt: Attempt,
    stage: Stage,
    report: Report,
    kept: Path | None,
) -> None:
    """One write records the winner of a race and cancels the others, so there is only ever one."""

    def end_race(latest: Entry) -> Entry:
        why = f"{attempt.agent} was first"
        latest = latest.with_rest_cancelled(why, task_store.now(), keep=attempt.agent)
        return replace(latest, outcome="verified") if stage is Stage.DONE else latest

    if progress.advance(
        context, entry, attempt, stage, None, end_race, report=report.path, reports=kept
    ):
        where = f"; its reports are in {kept}" if stage is Stage.DONE else ""
        progress.tell(context, entry, f"verified{where}", attempt.agent)


def _keep_reports(entry: Entry, record: Record, report: Report) -> Path | None:
    """Copy what the agent wrote in its home to the store, where it outlives the agent."""
    folder = report.path.parent / "written"
    in_home = ["reports", *(o for o in entry.definition.outputs if not outputs.repo_path(o))]
    written = {file for output in in_home for file in outputs.files_of(record, output)}
    written = {file for file in written if file.stat().st_size}
    for file in written:
        copy = folder / file.relative_to(record.home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder if written else None
