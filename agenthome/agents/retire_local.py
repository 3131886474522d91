"""Retiring an agent on this machine: check it, save its work, then remove its parts in order."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agenthome.agents import retire_checks
from agenthome.agents.archive import catalog, save
from agenthome.agents.list_retired import describe_retired
from agenthome.agents.summary import describe
from agenthome.agents.workspace import home, moved_repo, spares, worktree
from agenthome.errors import AgenthomeError, InputError, RefusedError, short_list
from agenthome.git import gitconfig, merged_work, refs, worktree_commands
from agenthome.project.agent import Agent
from agenthome.project.context import Context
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
from agenthome.sessions.process import daemons, project_hooks
from agenthome.util import files, trash

# For each operation, the step after which there is a complete agent to save.
_COMPLETE_AFTER: dict[str, str] = {"add": StepName.CHECK_OUT, "restore": StepName.UNPACK_WORKTREE}


def preview(agent: Agent, *, force: bool) -> AgentSummary:
    retire_checks.check(agent, force=force)
    is_resumed = agent.operation and agent.operation.kind == "retire"
    planned = agent if is_resumed else agent.replace(operation=None)
    summary = describe(agent, journal.pending(planned, _steps(agent, force)))
    tip = agent.site.tip() if agent.has_worktree else None
    kept = tip is not None and not _can_delete_branch(agent, tip)
    dropped = _check_savable(agent)
    return replace(summary, state="retired", branch_kept=kept, dropped=dropped)


def _check_savable(agent: Agent) -> tuple[str, ...]:
    """Refuse if something cannot be saved. Returns the paths that the save would drop.

    If there is a `teardown` hook, only warn, since the hook may remove what cannot be saved.
    """
    try:
        return save.check_savable(agent)
    except RefusedError as error:
        if not (agent.has_worktree and project_hooks.command(agent.context, "teardown")):
            raise
        agent.warn(f"unless teardown removes it, {error.message}")
        return ()


def retire(agent: Agent, *, force: bool) -> AgentSummary:
    """The caller holds the agent's lock."""
    agent = _retirable(agent, force)
    return conclude(*_run(agent, _steps(agent, force)))


def save_only(agent: Agent, *, force: bool) -> None:
    """Begin to retire an agent, and stop before anything is deleted."""
    agent = _retirable(agent, force)
    steps = _steps(agent, force)
    _run(agent, steps[: [step.name for step in steps].index(StepName.SAVE) + 1])


def conclude(agent: Agent, steps: tuple[str, ...]) -> AgentSummary:
    archive = catalog.of_operation(agent)
    records.delete(agent.store, agent.name)
    events.append_for(agent, EventKind.RETIRED, f"saved as {archive.id}")
    _warn_of_hooks_that_need_home(agent)
    for submission in submissions.of_agent(agent):
        if submission.is_open and submission.pull_request:
            agent.note(f"{submission.pull_request.url} is still open")
    return describe_retired(agent.context, archive, steps)


def _run(agent: Agent, steps: list[Step]) -> tuple[Agent, tuple[str, ...]]:
    """Returns the record after the steps, and the names of those that were run."""
    earlier = agent.operation
    # Check before stopping the agent, or anything that `setup` started. With nothing to stop,
    # this check can be skipped: a save that fails cancels the retirement.
    if window.last_launch(agent) or project_hooks.command(agent.context, "setup"):
        _check_savable(agent)
    agent = _begin(agent)
    on_error = partial(_undo_if_save_failed, agent, earlier)
    return journal.run(agent, steps, on_error), journal.pending(agent, steps)


def _undo_if_save_failed(agent: Agent, earlier: Operation | None, error: AgenthomeError) -> None:
    """Nothing is deleted before the save has ended, so the agent can go back to what it was."""
    if error.details.get("step") != StepName.SAVE:
        return
    name, archive = agent.name, catalog.of_operation(agent)
    torn_down = agent.has_worktree and project_hooks.command(agent.context, "teardown")
    with suppress(AgenthomeError, OSError):
        catalog.remove(agent.context, archive)
        operation = None if earlier and earlier.kind == "retire" else earlier
        agent.replace(operation=operation).save()
        error.aftermath = (
            f"The save of {name} is incomplete, so nothing was deleted and {name} can still be used"
            f"{', though its teardown has run' if torn_down else ''}."
        )


def find(context: Context, name: str, force: bool) -> Agent | None:
    """With `force`, the last good copy stands in for a damaged record."""
    try:
        return context.find_agent(name)
    except InputError as error:
        can_use_last_good = force and error.code == "damaged_record"
        if record := records.last_good(context.store, name) if can_use_last_good else None:
            return Agent(context, record)
        raise


def _retirable(agent: Agent, force: bool) -> Agent:
    if force or agent.operation:
        agent = moved_repo.repair(agent)
    retire_checks.check(agent, force=force)
    return agent


def already_retired(context: Context, name: str) -> AgentSummary:
    archive = catalog.latest(context, records.check_name(name), "retired", "partial")
    if archive is None:
        raise records.unknown_agent_error(context.store, name)
    return describe_retired(context, archive)


def _begin(agent: Agent) -> Agent:
    earlier = agent.operation
    if earlier and earlier.kind == "retire":
        with suppress(InputError):
            catalog.of_operation(agent)
            return agent
        message = "the interrupted retirement's archive is gone, so what is left is saved again"
        agent.warn(message)
    # An unfinished add or restore is archived as partial, so that `team restore` still picks the
    # older, complete archive.
    is_partial = (
        earlier
        and earlier.kind in _COMPLETE_AFTER
        and _COMPLETE_AFTER[earlier.kind] not in earlier.done
    )
    archive = catalog.create(agent, "partial" if is_partial else "retired")
    return journal.begin(agent, Operation("retire", archive=archive.id))


def _steps(agent: Agent, force: bool) -> list[Step]:
    teardown = partial(_run_hook, name="teardown", force=force)
    delete = partial(_run_hook, name="identity_delete", force=force)
    return [
        Step(StepName.STOP, window.stop_and_forget, window.last_launch(agent)),
        Step(
            StepName.TEARDOWN,
            teardown,
            agent.has_worktree and project_hooks.command(agent.context, "teardown"),
        ),
        Step(StepName.SAVE, _save),
        Step(StepName.REMOVE_WORKTREE, _remove_worktree, agent.has_worktree),
        Step(StepName.UNLINK_MAIN, home.unlink_main, home.main_link_target(agent)),
        Step(
            StepName.IDENTITY_DELETE,
            delete,
            project_hooks.command(agent.context, "identity_delete"),
        ),
        Step(StepName.DELETE_SECRETS, _delete_secrets),
        Step(StepName.REMOVE_HOME, _remove_home),
        Step(StepName.DELETE_MERGED_BRANCH, delete_branch_if_merged, agent.has_worktree),
    ]


def _run_hook(agent: Agent, name: str, force: bool) -> None:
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
    daemons.stop(agent)
    reviews.collect(agent)
    archive = catalog.of_operation(agent)
    files.remove_temporary_files(catalog.folder(agent.context, archive.id))
    if agent.has_worktree:
        archive = save.save_worktree(agent, archive)
    save.save_home(agent, archive)
    if archive.worktree and (work := archive.worktree.work_in_caches):
        agent.note(f"a cache was saved, since it holds {short_list(work)}")


def _warn_of_hooks_that_need_home(agent: Agent) -> None:
    """`pre-commit install` writes the path of its own Python into the shared hooks."""
    for hook in sorted(agent.context.common.glob("hooks/*")) if agent.context.has_repo else ():
        with suppress(OSError):
            if os.fsencode(f"{agent.home}/") in hook.read_bytes():
                message = f"{hook} runs a program from its home: install that hook again"
                agent.warn(message)


def _remove_worktree(agent: Agent) -> None:
    save.resave_worktree_if_changed(agent, catalog.of_operation(agent))
    slot = agent.checkout.slot
    spares.release(agent.context, slot)
    worktree.remove(agent.context, slot, agent.worktree, folder=home.belongs_to_agent(agent))


def _delete_secrets(agent: Agent) -> None:
    """Destroy the secrets, but not the identity file: that proves the home is this agent's."""
    if home.belongs_to_agent(agent):
        archive = catalog.of_operation(agent)
        if copied := catalog.secrets_in(
            agent.context, archive, secrets.current_and_former(agent.home)
        ):
            agent.warn(f"a file that was saved holds {short_list(copied)}: rotate it")
        folder = agent.home / identity.SECRETS
        for file in folder.iterdir() if files.is_real_folder(folder) else ():
            trash.discard(agent.store, file)
        (agent.home / identity.LAUNCH).unlink(missing_ok=True)


def _keep_late_files(agent: Agent) -> None:
    """If another process has recreated `worktree/`, rename it so that it is saved with the home."""
    was_removed = catalog.of_operation(agent).worktree is not None
    if was_removed and home.belongs_to_agent(agent) and files.is_real_folder(agent.worktree):
        files.remove_empty_folders(agent.worktree)
        if agent.worktree.exists() and not os.path.lexists(agent.worktree / ".git"):
            agent.worktree.rename(agent.home / f"worktree-late-{files.random_hex(3)}")


def _remove_home(agent: Agent) -> None:
    _keep_late_files(agent)
    if not home.belongs_to_agent(agent):
        foreign_folder = agent.home if agent.home.exists() else None
    elif agent.has_worktree and files.is_real_folder(agent.worktree):
        foreign_folder = agent.worktree
    else:
        foreign_folder = None
    if foreign_folder:
        message = f"{foreign_folder} may not belong to this agent, so it was left in place"
        agent.warn(message)
    save.resave_home_if_changed(agent, catalog.of_operation(agent))
    if foreign_folder == agent.worktree:
        # The home cannot be emptied around that folder in one rename. So remove only the identity
        # file, which turns the home into a plain folder.
        (agent.home / identity.FILE).unlink(missing_ok=True)
    else:
        home.remove(agent)


def delete_branch_if_merged(agent: Agent) -> None:
    archive, branch = catalog.of_operation(agent), agent.checkout.branch
    tip = refs.tip(agent.repo, branch)
    if tip and tip == archive.tip and _can_delete_branch(agent, tip):
        with locks.repo(agent.context, f"deleting the branch {branch}"):
            if not worktree_commands.checkouts_of(agent.repo, branch, agent.context.main_checkout):
                if any(
                    key.rpartition(".")[0] == f"branch.{branch}" for key in agent.context.git_config
                ):
                    gitconfig.edit(agent.context.common, "--remove-section", f"branch.{branch}")
                refs.delete(agent.repo, refs.HEADS + branch, tip)
                tip = None
    worktree.remove_guard(agent)
    catalog.save(agent.context, archive.replace(branch_kept=tip is not None))


def _can_delete_branch(agent: Agent, tip: str) -> bool:
    """A merged branch can be deleted, unless the agent reused it and never moved it."""
    if agent.record.branch == agent.context.main_branch or (
        agent.record.reused_branch and tip == agent.record.base
    ):
        return False
    main = refs.tip(agent.repo, agent.context.main_branch)
    return bool(main and merged_work.is_merged(agent.repo, tip, main))
