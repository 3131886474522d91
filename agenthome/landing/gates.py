"""The checks that work must pass to land. A dry run goes through the same ones.

Each check is a function, called a gate, that raises an error if the work fails it. In a dry run, a
gate checks as much as it can without running a command or storing a verdict.
"""

import os
import posixpath

from agenthome.agents.workspace.worktreeinclude import DEPENDENCY_FOLDERS
from agenthome.errors import CheckError, InputError, RefusedError, short_list
from agenthome.git import merged_work, objects, refs
from agenthome.git.status import Status
from agenthome.guard.lease import check, load_from_main, rules, violations
from agenthome.landing import stacked_commits
from agenthome.landing.candidate import Candidate
from agenthome.landing.delivery import Delivery
from agenthome.project import settings_files, trust
from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import reviews
from agenthome.project.store.task_store import Assignment
from agenthome.results.landing import Violation
from agenthome.sessions.process import project_hooks
from agenthome.tasks import findings, verify


def check_delivery(context: Context, delivery: Delivery, *, dry_run: bool) -> None:
    stacked_commits.check(delivery.agent, delivery.commit)
    check_for_rejection(context, delivery)
    _check_lease(context, delivery)
    _check_task(context, delivery, dry_run)
    _check_for_approval(context, delivery)


def check_merge(context: Context, candidate: Candidate) -> None:
    """These run again each time that main moves during a land. `land.check` comes after them."""
    check_for_rejection(context, candidate.delivery)
    for gate in (_check_lease_after_merge, _check_dependency_links, _check_config_files):
        if candidate.changes:
            gate(context, candidate)


def require_usable_settings(context: Context, main: str) -> None:
    """Refuse if `land.check` is not trusted, or if main sets a gate that our settings lack."""
    land = context.settings.land
    trust.require(context, "land.check", "land.tests")
    if land.command:
        trust.require(context, "land", "pass_env")
        project_hooks.require_trust(context, "setup", "teardown")
    # Settings are read from the main checkout, which may be on another branch.
    is_on_main = (
        context.main_checkout
        and refs.points_at(context.main_checkout, "HEAD") == context.main_branch
    )
    on_main = {} if is_on_main else settings.in_commit(context.repo, main).get("land", {})
    for key, is_loaded in (("check", land.command), ("review", land.review)):
        if on_main.get(key) and not is_loaded:
            settings_file = settings_files.to_edit(context)
            message = f"{context.main_branch} sets land.{key}, but {settings_file} does not"
            hint = f"Switch that checkout to {context.main_branch}, or copy the setting there."
            raise RefusedError("gate_missing", message, hint)


def check_for_rejection(context: Context, delivery: Delivery) -> None:
    """This also runs after `land.check`, since a review can end while that runs."""
    name = delivery.agent.name
    reviews.require_every_verdict(delivery.agent)
    if rejection := reviews.rejection(delivery.agent, delivery.commit):
        message = f"{rejection.finding.detail}, which is {name}'s work: {rejection.note:.200}"
        hint = f"Ask {name} to fix that. Only a change to the work, or an approval, lifts this."
        raise CheckError("rejected", message, hint, finding=rejection.finding)


def _check_for_approval(context: Context, delivery: Delivery) -> None:
    name, commit = delivery.agent.name, delivery.commit
    if reviews.is_approved(delivery.agent, commit):
        return
    if not context.settings.land.review:
        if approval := reviews.outdated_approval(delivery.agent, commit):
            context.warn(f"it has committed more since {approval.commit[:10]} was approved", name)
    elif not merged_work.is_merged(context.repo, commit, context.main_tip()):
        hint = (
            f"Run `agenthome review request {name} --by REVIEWER`, "
            f"or read `agenthome diff {name}` and run `agenthome review approve {name}`."
        )
        message = f"land.review is on, and nobody has approved {name}'s commit {commit[:10]}"
        raise CheckError("review_required", message, hint)


def _check_lease(context: Context, delivery: Delivery) -> None:
    delivery.agent.announce("check the lease")
    agent = delivery.agent
    if not agent.has_worktree_here:  # An agent could change what its site answers.
        _refuse_violations(agent, check.of_commit(agent, delivery.commit))
    _refuse_violations(agent, _violations(agent, delivery.status))


@at_site
def _violations(agent: Agent, status: Status) -> tuple[Violation, ...]:
    return check.of_agent(agent, status=status).violations


def _check_task(context: Context, delivery: Delivery, dry_run: bool) -> None:
    agent, assignment = delivery.agent, delivery.assignment
    if assignment is None or not assignment.state.is_unverified:
        return
    details: dict[str, object] = {}
    if dry_run:
        failures = _failures_without_checks(agent, assignment, delivery.status)
    else:
        report = verify.verify_with_status(agent, assignment, delivery.status)
        failures, details = report.failures, {"report": report.path, "output": report.failed_output}
    if failures:
        hint = (
            f"Ask {agent.name} to finish the task, "
            f"or cancel it with `agenthome task cancel {agent.name}`."
        )
        message = f"{agent.name}'s task fails: {short_list(failures, between='; ')}"
        raise CheckError("task_failed", message, hint, **details)


@at_site
def _failures_without_checks(agent: Agent, assignment: Assignment, status: Status) -> list[str]:
    unsignalled = [] if assignment.signal else ["signal: none was given"]
    return [*unsignalled, *findings.failures(agent, assignment, status)]


def _check_lease_after_merge(context: Context, candidate: Candidate) -> None:
    """Main may have changed the lease, or renamed an edited file to a path outside the lease."""
    agent = candidate.delivery.agent
    lease = load_from_main.for_agent(agent, candidate.main)
    breaches = violations.in_changes(
        agent.worktree if agent.has_worktree_here else context.repo, lease, candidate.changes
    )
    _refuse_violations(agent, violations.sorted_unique(breaches))


def _check_dependency_links(context: Context, candidate: Candidate) -> None:
    """Git would replace main's own `node_modules` with a link to itself."""
    name = candidate.delivery.agent.name
    for change in candidate.changes:
        if change.mode == "120000" and posixpath.basename(change.path) in DEPENDENCY_FOLDERS:
            target = os.fsdecode(objects.content(context.repo, change.id))
            leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), target))
            if leads_to.startswith(("/", "../")):
                message = f"{name} has committed {change.path}, a link to a folder outside the repo"
                hint = f"Ask {name} to remove the link with `git rm`."
                raise CheckError("check_failed", message, hint)


def _check_config_files(context: Context, candidate: Candidate) -> None:
    """A broken settings file or lease on main would stop the whole team."""
    name = candidate.delivery.agent.name
    changed = {change.path for change in candidate.changes}
    try:
        if settings.FILE in changed:
            settings.in_commit(context.repo, candidate.result)
        if rules.FILE in changed:
            load_from_main.read(context.repo, candidate.result, "the merge")
    except InputError as error:
        message = f"with {name}'s work merged, {error.message}"
        hint = f"Ask {name} to fix that file, then run `agenthome land {name}` again."
        raise CheckError("check_failed", message, hint) from error


def _refuse_violations(agent: Agent, breaches: tuple[Violation, ...]) -> None:
    if breaches:
        reasons = short_list(f"{violation.path} ({violation.reason})" for violation in breaches)
        hint = f"Ask {agent.name} to undo that, or run `agenthome lease reset {agent.name}`."
        message = f"{agent.name} has broken its lease: {reasons}"
        raise CheckError("lease_broken", message, hint, violations=breaches)
