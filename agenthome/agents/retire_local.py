"""Retiring an agent where its files are: check it, save its work, then remove its parts."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agenthome.agents import finished, summary
from agenthome.agents.archive import catalog, save
from agenthome.agents.workspace import health, home, moved_repo, occupants, spares, worktree
from agenthome.errors import AgenthomeError, InputError, RefusedError, short_list
from agenthome.git import gitconfig, layout, refs, status
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import (
    events,
    identity,
    journal,
    locks,
    records,
    reviews,
    secrets,
    submissions,
)
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation
from agenthome.results.agents import AgentSummary
from agenthome.sessions import window
from agenthome.sessions.process import project_hooks, tracking
from agenthome.util import files, trash

# For each operation, the step after which there is a complete agent to save.
_COMPLETE_AFTER: dict[str, str] = {
    "add": StepName.CHECK_OUT,
    "restore": StepName.UNPACK_WORKTREE,
    "adopt": StepName.REGISTER_WORKTREE,
}


def find(context: Context, name: str, force: bool) -> Agent | None:
    """With `force`, the last good copy stands in for a damaged record."""
    try:
        return context.find_agent(name)
    except InputError as error:
        is_damaged = error.code == "damaged_record"
        if force and is_damaged and (record := records.last_good(context.store, name)):
            return Agent(context, record)
        raise


def preview(agent: Agent, *, force: bool, why_busy: str | None = None) -> AgentSummary:
    """On a host, `why_busy` is the lead's answer from `finished.why_not_to_stop`."""
    _check(agent, force, why_busy)
    planned = agent if journal.is_in(agent, "retire") else agent.replace(operation=None)
    live = summary.describe(agent, journal.pending(planned, _steps(agent, force)))
    tip = agent.site.tip() if agent.has_worktree else None
    kept = tip is not None and not can_delete_branch(agent, tip)
    return replace(live, state="retired", branch_kept=kept, dropped=_check_savable(agent))


def retire(agent: Agent, *, force: bool) -> AgentSummary:
    """The caller holds the agent's lock."""
    return conclude(*_run(agent, force))


def save_only(agent: Agent, *, force: bool, why_busy: str) -> None:
    """Begin to retire an agent, and stop before anything is deleted."""
    _run(agent, force, why_busy, last=StepName.SAVE)


def conclude(agent: Agent, steps: tuple[str, ...]) -> AgentSummary:
    """End a retirement whose steps are all done."""
    context, archive = agent.context, catalog.of_operation(agent)
    trash.discard(agent.store, agent.status_cache)
    records.delete(agent.store, agent.name)
    events.append_for(agent, EventKind.RETIRED, f"saved as {archive.id}")
    # `pre-commit install` writes the path of its own Python into the shared hooks.
    for hook in sorted(context.common.glob("hooks/*")) if context.has_repo else ():
        with suppress(OSError):
            if os.fsencode(f"{agent.home}/") in hook.read_bytes():
                agent.warn(f"{hook} runs a program from its home: install that hook again")
    if context.place.home == agent.home:
        agent.note(f"the folder that you were in is gone: cd {shlex.quote(str(context.root))}")
    for submission in submissions.of_agent(agent):
        if submission.is_open and submission.pull_request:
            merges = ", and set to merge by itself" if submission.pull_request.auto_merge else ""
            agent.note(f"{submission.pull_request.url} is still open{merges}")
    return replace(summary.describe_retired(context, archive), steps=steps)


def _check(agent: Agent, force: bool, why_busy: str | None) -> None:
    require_allowed(agent, force)
    if journal.is_in(agent, "adopt") and not _is_complete(journal.operation_of(agent)):
        raise journal.unfinished_error(agent)  # Its files may be between two places.
    require_no_other_worktree(agent)
    home.require_removable(agent)
    if force:
        return
    project_hooks.require_trust(agent.context, "teardown", "identity_delete")
    if reasons := list(reasons_to_refuse(agent, why_busy)):
        codes, messages = zip(*reasons, strict=True)
        hint = "Fix that first, or add --force, which saves everything for `team restore`."
        raise RefusedError(codes[0], f"{agent.name} was not retired: {'; '.join(messages)}", hint)


def _is_complete(operation: Operation) -> bool:
    last_needed = _COMPLETE_AFTER.get(operation.kind)
    return last_needed is None or last_needed in operation.done


def require_allowed(agent: Agent, force: bool) -> None:
    """A person may be in the home. So may a runtime that was started there by hand.

    One that we do not know still shows as a process in the home, which only `force` overrides. It
    has no terminal to give its commands.
    """
    caller = permissions.as_person_in_home(agent.context).caller
    may_be_agent = caller.has_agent_env or caller.agent or (force and not os.isatty(0))
    if may_be_agent and agent.home in caller.homes:
        hint = "Run it from outside that home, or ask a lead."
        raise RefusedError("retiring_self", f"{agent.name} cannot retire itself", hint)
    permissions.require(agent.context, Permission.RETIRE)


def require_no_other_worktree(agent: Agent) -> None:
    """Never delete a worktree that someone else added inside the home, even with --force."""
    worktrees = layout.linked_worktrees(agent.context.common) if agent.context.has_repo else {}
    for git_dir, folder in worktrees.items():
        is_own = folder == agent.worktree or git_dir.name == agent.record.slot
        is_guest = folder.is_relative_to(agent.home) and not is_own
        if is_guest and layout.point_to_each_other(folder, git_dir):
            hint = "Move it with `git worktree move`, or remove it with `git worktree remove`."
            raise RefusedError("other_worktree", f"{folder} is another worktree of this repo", hint)


def reasons_to_refuse(agent: Agent, why_busy: str | None) -> Iterator[tuple[str, str]]:
    """An error code and a message for each thing that only --force overrides."""
    if agent.operation is None:
        serious = health.serious_problems(health.disk_problems(agent))
        yield from ((problem.code, problem.message) for problem in serious)
        may_have_work = agent.has_worktree and not serious
    else:
        # A retirement that has begun saves any changes anyway, and its teardown may have made them.
        was_checked_out = StepName.CHECK_OUT in agent.operation.done or journal.is_in(
            agent, "adopt"
        )
        may_have_work = was_checked_out and save.worktree_is_present(agent)
    if may_have_work:
        try:
            if paused := status.paused_operation(agent.checkout.git_dir):
                yield "paused_operation", f"a {paused} is paused"
            if changed := worktree.uncommitted(agent):
                yield "uncommitted", f"uncommitted changes in {short_list(sorted(changed))}"
        except AgenthomeError as error:
            yield "unreadable", error.message
    yield from (("in_use", reason) for reason in _uses(agent, why_busy))


def _uses(agent: Agent, why_busy: str | None) -> Iterator[str]:
    if window.session(agent).is_running:
        if why_busy is None:
            why_busy = finished.why_not_to_stop(agent)
        if why_busy:
            yield f"it is {why_busy} (stop it with `agenthome team down {agent.name}`)"
            return
    if others := occupants.of_home(agent):
        yield f"its home is in use by {short_list(others)}"


def _check_savable(agent: Agent) -> tuple[str, ...]:
    """Refuse if something cannot be saved. Returns the paths that the save would drop.

    If there is a `teardown` hook, only warn, since the hook may remove what cannot be saved.
    """
    try:
        return save.check_savable(agent)
    except RefusedError as error:
        if not _has_teardown(agent):
            raise
        agent.warn(f"unless teardown removes it, {error.message}")
        return ()


def _has_teardown(agent: Agent) -> bool:
    return agent.has_worktree and bool(project_hooks.command(agent.context, "teardown"))


def _run(
    agent: Agent, force: bool, why_busy: str | None = None, last: StepName | None = None
) -> tuple[Agent, tuple[str, ...]]:
    """Returns the agent after the steps, and the names of those that were run."""
    if force or agent.operation:
        agent = moved_repo.repair(agent)
    _check(agent, force, why_busy)
    steps = _steps(agent, force)
    if last:
        steps = steps[: [step.name for step in steps].index(last) + 1]
    # Check before stopping the agent, or anything that `setup` started. With nothing to stop,
    # this check can be skipped: a save that fails cancels the retirement.
    if window.last_launch(agent) or project_hooks.command(agent.context, "setup"):
        _check_savable(agent)
    earlier = None if journal.is_in(agent, "retire") else agent.operation
    agent = _begin(agent)
    after = journal.run(agent, steps, partial(_cancel_if_save_failed, agent, earlier))
    return after, journal.pending(agent, steps)


def _begin(agent: Agent) -> Agent:
    if journal.is_in(agent, "retire"):
        with suppress(InputError):
            catalog.of_operation(agent)
            return agent
        agent.warn("the interrupted retirement's archive is gone, so what is left is saved again")
    # An unfinished add or restore is archived as partial, so that `team restore` still picks the
    # older, complete archive.
    kind = "partial" if agent.operation and not _is_complete(agent.operation) else "retired"
    return journal.begin(agent, Operation("retire", archive=catalog.create(agent, kind).id))


def _cancel_if_save_failed(agent: Agent, earlier: Operation | None, error: AgenthomeError) -> None:
    """Nothing is deleted before the save has ended, so the agent can go back to what it was."""
    if error.details.get("step") != StepName.SAVE:
        return
    name, archive = agent.name, catalog.of_operation(agent)
    with suppress(AgenthomeError, OSError):
        catalog.remove(agent.context, archive)
        agent.replace(operation=earlier).save()
        error.aftermath = (
            f"The save of {name} is incomplete, so nothing was deleted and {name} can still be used"
            f"{', though its teardown has run' if _has_teardown(agent) else ''}."
        )


def _steps(agent: Agent, force: bool) -> list[Step]:
    has_identity_hook = project_hooks.command(agent.context, "identity_delete")
    return [
        Step(StepName.STOP, window.stop_and_forget, window.last_launch(agent)),
        Step(StepName.TEARDOWN, partial(_hook, "teardown", force), _has_teardown(agent)),
        Step(StepName.SAVE, _save),
        Step(StepName.REMOVE_WORKTREE, _remove_worktree, agent.has_worktree),
        Step(StepName.UNLINK_MAIN, home.unlink_main, home.main_link_target(agent)),
        Step(StepName.IDENTITY_DELETE, partial(_hook, "identity_delete", force), has_identity_hook),
        Step(StepName.DELETE_SECRETS, _delete_secrets),
        Step(StepName.REMOVE_HOME, _remove_home),
        Step(StepName.DELETE_MERGED_BRANCH, delete_branch_if_merged, agent.has_worktree),
    ]


def _hook(name: str, force: bool, agent: Agent) -> None:
    can_run = save.worktree_is_present if name == "teardown" else home.belongs_to_agent
    if not can_run(agent):
        agent.warn(f"left undone: the {name} hook, because its folder is gone")
        return
    try:
        hint = "The home was kept. Fix the hook and run this again, or add --force."
        project_hooks.run(agent, name, hint)
    except AgenthomeError as error:
        if not force:
            raise
        agent.warn(f"left undone: {error.message}")


def _save(agent: Agent) -> None:
    tracking.stop(agent)
    reviews.collect(agent)
    archive = catalog.of_operation(agent)
    files.remove_temporary_files(catalog.folder(agent.context, archive.id))
    if agent.has_worktree:
        archive = save.save_worktree(agent, archive)
    save.save_home(agent, archive)
    if archive.worktree and (work := archive.worktree.work_in_caches):
        agent.note(f"a cache was saved, since it holds {short_list(work)}")


def _remove_worktree(agent: Agent) -> None:
    save.resave_worktree_if_changed(agent, catalog.of_operation(agent))
    slot = agent.checkout.slot
    spares.release(agent.context, slot)
    worktree.remove(agent.context, slot, agent.worktree, folder=home.belongs_to_agent(agent))


def _delete_secrets(agent: Agent) -> None:
    """Destroy the secrets, but not the identity file: that proves the home is this agent's."""
    if not home.belongs_to_agent(agent):
        return
    values = secrets.current_and_former(agent.home)
    if copied := catalog.secrets_in(agent.context, catalog.of_operation(agent), values):
        agent.warn(f"a file that was saved holds {short_list(copied)}: rotate it")
    folder = agent.home / identity.SECRETS
    for file in folder.iterdir() if files.is_real_folder(folder) else ():
        trash.discard(agent.store, file)
    (agent.home / identity.LAUNCH).unlink(missing_ok=True)


def _remove_home(agent: Agent) -> None:
    archive, is_ours = catalog.of_operation(agent), home.belongs_to_agent(agent)
    if is_ours and archive.worktree and files.is_real_folder(agent.worktree):
        # Another process has made the folder again. Under another name, it is saved with the home.
        files.remove_empty_folders(agent.worktree)
        if agent.worktree.exists() and not os.path.lexists(agent.worktree / ".git"):
            agent.worktree.rename(agent.home / f"worktree-late-{files.random_hex(3)}")
    has_foreign_worktree = is_ours and agent.has_worktree and files.is_real_folder(agent.worktree)
    if has_foreign_worktree or (not is_ours and agent.home.exists()):
        foreign = agent.worktree if is_ours else agent.home
        agent.warn(f"{foreign} may not belong to this agent, so it was left in place")
    save.resave_home_if_changed(agent, archive)
    if has_foreign_worktree:
        # The home cannot be emptied around that folder in one rename. So remove only the identity
        # file, which turns the home into a plain folder.
        (agent.home / identity.FILE).unlink(missing_ok=True)
    else:
        home.remove(agent)


def delete_branch_if_merged(agent: Agent) -> None:
    archive, tip = catalog.of_operation(agent), refs.tip(agent.repo, agent.checkout.branch)
    worktree.remove_guard(agent)
    if tip and not can_delete_branch(agent, tip):
        catalog.save(agent.context, archive.replace(branch_kept=True))
    else:
        delete_archived_branch(agent, archive)


def delete_archived_branch(agent: Agent, archive: catalog.Archive) -> None:
    """Delete a retired agent's branch, unless someone has moved it or is using it."""
    context, branch = agent.context, agent.checkout.branch
    tip, section = refs.tip(agent.repo, branch), f"branch.{branch}"
    if tip and tip == archive.tip and not _is_landed_on(agent):
        with locks.repo(context, f"deleting the branch {branch}"):
            if not worktree.checkouts_of(context, branch):
                if any(key.rpartition(".")[0] == section for key in context.git_config):
                    gitconfig.edit(context.common, "--remove-section", section)
                refs.delete(agent.repo, refs.HEADS + branch, tip)
                tip = None
    catalog.save(context, archive.replace(branch_kept=tip is not None))


def can_delete_branch(agent: Agent, tip: str) -> bool:
    """A merged branch can be deleted, unless the agent reused it and never moved it."""
    is_only_borrowed = agent.record.reused_branch and tip == agent.checkout.base
    return not (is_only_borrowed or _is_landed_on(agent)) and finished.is_landed(agent, tip)


def _is_landed_on(agent: Agent) -> bool:
    """Whether anyone's work is meant for the agent's branch. A retired agent may come back."""
    context = agent.context
    team = [other.record for other in context.agents()]
    if agent.record.reused_branch:  # No other branch can be older than its agent.
        team += [archive.record for archive in catalog.scan(context)[0]]
    return agent.checkout.branch in (context.main_branch, *(record.lands_on for record in team))
