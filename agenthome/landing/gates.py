"""The checks that work must pass to land. A land and its dry run go through the same lists.

A gate returns nothing, and raises if it says no. In a dry run it does all that it can without
running a command or storing a verdict.
"""

from dataclasses import dataclass
from typing import Any

from agenthome.config import load, settings
from agenthome.errors import CheckError, InputError, RefusedError, some
from agenthome.git import objects, refs
from agenthome.git.trees import Change
from agenthome.landing import main_checkout, merge_check, stacked_commits
from agenthome.landing.delivery import Delivery
from agenthome.lease import check, from_main, rules, violations
from agenthome.process import project_hooks
from agenthome.progress import Event
from agenthome.results import Violation
from agenthome.state import trust
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.tasks import findings, task_state, verify


@dataclass(frozen=True)
class Candidate:
    """A delivery merged with one tip of main."""

    delivery: Delivery
    main: str
    result: str
    """The commit that main would move to. In a dry run, only its tree."""
    changes: list[Change]


def check_delivery(context: Context, delivery: Delivery, *, dry_run: bool) -> None:
    for gate in (_no_teammates_commits, _lease_holds, _task_is_done):
        gate(context, delivery, dry_run)


def check_merge(context: Context, candidate: Candidate, *, dry_run: bool) -> None:
    """These run again each time that main moves during a land."""
    for gate in (_merge_keeps_lease, _settings_and_lease_load, _land_check_passes):
        gate(context, candidate, dry_run)


def require_usable_settings(context: Context, main: str) -> None:
    """Refuse if `land.check` is not trusted, or if the settings that we read have missed it."""
    if context.settings.land.check.strip():
        trust.require(context, "land", "pass_env")
        project_hooks.require_trust(context, "setup", "teardown")
        return
    # Settings are read from the main checkout, which may be on another branch.
    is_on_main = context.main and refs.points_at(context.main, "HEAD") == context.main_branch
    if not is_on_main and _settings_in(context, main).get("land", {}).get("check"):
        message = (
            f"{context.main_branch} sets land.check, but {context.root / settings.FILE} does not"
        )
        hint = f"Switch that checkout to {context.main_branch}, or copy the setting there."
        raise RefusedError("gate_missing", message, hint)


def _no_teammates_commits(context: Context, delivery: Delivery, dry_run: bool) -> None:
    stacked_commits.check(context, delivery.agent, delivery.commit)


def _lease_holds(context: Context, delivery: Delivery, dry_run: bool) -> None:
    context.emit(Event("step", "check the lease", delivery.agent.name))
    found = check.of_agent(context, delivery.agent, status=delivery.status)
    _refuse_violations(delivery.agent, found.violations)


def _task_is_done(context: Context, delivery: Delivery, dry_run: bool) -> None:
    record, assignment, status = delivery.agent, delivery.assignment, delivery.status
    if assignment is None or not task_state.look_up(context, record, assignment, status).is_open:
        return
    if dry_run:
        failures = [] if assignment.signal else ["signal: none was given"]
        failures += findings.failures(context, record, assignment.task, status)
    else:
        failures = verify.verify_as_seen(context, record, assignment, status).failures
    if failures:
        hint = f"Ask {record.name} to finish it, or drop it with `agenthome task cancel {record.name}`."
        raise CheckError("task_failed", f"{record.name}'s task fails: {some(failures)}", hint)


def _merge_keeps_lease(context: Context, candidate: Candidate, dry_run: bool) -> None:
    """Main may have a new lease by now, or a rename that carries the agent's edit elsewhere."""
    record = candidate.delivery.agent
    lease = from_main.of(context, record, candidate.main)
    found = violations.in_changes(record.worktree, lease, candidate.changes)
    _refuse_violations(record, violations.in_order(found))


def _settings_and_lease_load(context: Context, candidate: Candidate, dry_run: bool) -> None:
    """A broken settings file or lease on main would stop the whole team."""
    name, changed = candidate.delivery.agent.name, {change.path for change in candidate.changes}
    try:
        if settings.FILE in changed:
            _settings_in(context, candidate.result)
        if rules.FILE in changed:
            from_main.read(context.repo, candidate.result, "the merge")
    except InputError as error:
        hint = f"Main is unchanged. Ask {name} to fix that file, then run `agenthome land {name}` again."
        raise CheckError(
            "check_failed", f"with {name}'s work merged, {error.message}", hint
        ) from error


def _land_check_passes(context: Context, candidate: Candidate, dry_run: bool) -> None:
    has_check = bool(context.settings.land.check.strip())
    # Moving main tests this too. Here it saves a long check that could not be used.
    if has_check or dry_run:
        main_checkout.require_no_overlap(context, candidate.main, candidate.result)
    if has_check and not dry_run:
        merge_check.run(context, candidate.delivery.agent, candidate.result)


def _refuse_violations(record: Record, found: tuple[Violation, ...]) -> None:
    if found:
        reasons = some(f"{violation.path} ({violation.reason})" for violation in found)
        hint = f"Ask {record.name} to undo that, or run `agenthome lease reset {record.name}`."
        message = f"{record.name} has broken its lease: {reasons}"
        raise CheckError("lease_broken", message, hint, violations=found)


def _settings_in(context: Context, tree: str) -> dict[str, Any]:
    entry = objects.entry(context.repo, tree, settings.FILE)
    if entry is None or not entry.mode.startswith("100"):
        return {}
    raw = objects.content(context.repo, entry.id)
    return settings.parse(load.decode(raw, settings.FILE), settings.FILE)
