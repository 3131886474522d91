"""Verifying what a run's worker has delivered, and keeping the reports that it wrote."""

import shutil
from dataclasses import replace
from pathlib import Path

from agenthome.backlog import workers
from agenthome.backlog.entry import Entry, Stage
from agenthome.errors import RefusedError
from agenthome.git import merged_work
from agenthome.landing.delivery import read_delivery
from agenthome.results.tasks import Finding, Report
from agenthome.runner.case import Case
from agenthome.state import locks, task_store
from agenthome.state.agent import Agent
from agenthome.tasks import feedback, outputs
from agenthome.tasks import verify as verification

# These refusals are about the team. Any other is about what the agent did to its own worktree.
_NOT_THE_AGENTS_FAULT = (
    "locked",
    "untrusted",
    "not_allowed",
    "workspace_missing",
    "workspace_changed",
)


def verify(case: Case, agent: Agent) -> None:
    context = case.context
    _warn_if_cost_is_unknown(case)
    try:
        report = verification.verify(context, agent.name, is_stopped=True)
        commit = read_delivery(agent).commit if report.ok else None
    except RefusedError as error:
        if error.code in _NOT_THE_AGENTS_FAULT:
            raise
        if error.code == "uncommitted":  # This way, a worker that goes on is told why.
            with locks.agent(context, agent.name, "verifying"):
                feedback.fail_as_it_stands(agent, [Finding("work", False, error.message)])
        case.fail_as_reported(error.message)
        return
    if commit is None:
        case.fail_as_reported("it failed verification")
        return
    kept = _keep_reports(case.entry, agent, report)
    if report.changed and not merged_work.is_merged(context.repo, commit, context.main_tip()):
        _win(case, Stage.VERIFIED, report, kept)
    elif kept and _asks_for_a_report(case.entry, agent):
        _win(case, Stage.DONE, report, kept)
    else:  # Checks that already pass on main prove nothing, and a report may only be an excuse.
        wrote = (
            f"a report that the task does not name as an output, in {kept}" if kept else "no report"
        )
        case.fail(f"it committed no change, and wrote {wrote}", can_go_on=False)


def _warn_if_cost_is_unknown(case: Case) -> None:
    used = workers.usage(case.context, case.attempt)
    if case.limits.budget is not None and (used is None or used.cost_usd is None):
        case.tell(f"{case.attempt.agent} reported no cost, so the budget does not count it")


def _asks_for_a_report(entry: Entry, agent: Agent) -> bool:
    may_change_nothing = () in (agent.record.profile_allow, entry.definition.allow)
    return may_change_nothing or not all(map(outputs.repo_path, entry.definition.outputs))


def _win(case: Case, stage: Stage, report: Report, kept: Path | None) -> None:
    """One write records the winner of a race and cancels the others, so there is only ever one."""
    winner = case.attempt.agent

    def end_race(latest: Entry) -> Entry:
        latest = latest.with_rest_cancelled(f"{winner} was first", task_store.now(), keep=winner)
        return replace(latest, outcome="verified") if stage is Stage.DONE else latest

    if case.advance(stage, None, end_race, report=report.path, reports=kept):
        case.tell(f"verified; its reports are in {kept}" if stage is Stage.DONE else "verified")


def _keep_reports(entry: Entry, agent: Agent, report: Report) -> Path | None:
    """Copy what the agent wrote in its home to the store, where it outlives the agent."""
    folder = report.path.parent / "written"
    in_home = ["reports", *(o for o in entry.definition.outputs if not outputs.repo_path(o))]
    found = {file for output in in_home for file in outputs.files_of(agent, output)}
    written = [file for file in found if file.stat().st_size]
    for file in written:
        copy = folder / file.relative_to(agent.home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder if written else None
