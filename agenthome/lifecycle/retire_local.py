"""Retiring an agent on this machine: check it, save its work, then remove its parts in order."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agenthome.archive import catalog, save
from agenthome.errors import AgenthomeError, InputError, RefusedError, short_list
from agenthome.git import gitconfig, merged_work, refs, worktree_commands
from agenthome.lifecycle import retire_checks
from agenthome.lifecycle.list_retired import describe_retired
from agenthome.process import daemons, project_hooks
from agenthome.results.agents import Agent
from agenthome.sessions import window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, events, identity, journal, locks, secrets
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.tasks import reviews, submissions
from agenthome.util import files, trash
from agenthome.workspace import home, moved_repo, spares, worktree

# For each operation, the step after which there is a complete agent to save.
_COMPLETE_AFTER: dict[str, str] = {"add": StepName.CHECK_OUT, "restore": StepName.UNPACK_WORKTREE}


def preview(context: Context, name: str, *, force: bool) -> Agent:
    record = _load_retirable(context, name, force)
    if record is None:
        return already_retired(context, name)
    is_resumed = record.operation and record.operation.kind == "retire"
    planned = record if is_resumed else replace(record, operation=None)
    agent = describe(context, record, journal.pending(planned, _steps(context, record, force)))
    tip = refs.tip(context.repo, record.branch) if record.branch else None
    kept = tip is not None and not _can_delete_branch(context, record, tip)
    dropped = _check_savable(context, record)
    return replace(agent, state="retired", branch_kept=kept, dropped=dropped)


def check(context: Context, name: str, force: bool) -> None:
    if record := _load_retirable(context, name, force):
        _check_savable(context, record)


def _check_savable(context: Context, record: Record) -> tuple[str, ...]:
    """Refuse if something cannot be saved. Returns the paths that the save would drop.

    If there is a `teardown` hook, only warn, since the hook may remove what cannot be saved.
    """
    try:
        return save.check_savable(context, record)
    except RefusedError as error:
        if not (record.has_worktree and project_hooks.command(context, "teardown")):
            raise
        context.warn(f"unless teardown removes it, {error.message}", record.name)
        return ()


def retire(context: Context, name: str, *, force: bool) -> Agent:
    """The caller holds the agent's lock."""
    record = _load_retirable(context, name, force, repair=True)
    if record is None:
        return already_retired(context, name)
    return conclude(context, *_run(context, record, _steps(context, record, force)))


def save_only(context: Context, name: str, *, force: bool) -> None:
    """Begin to retire an agent, and stop before anything is deleted."""
    if record := _load_retirable(context, name, force, repair=True):
        steps = _steps(context, record, force)
        _run(context, record, steps[: [s.name for s in steps].index(StepName.SAVE) + 1])


def conclude(context: Context, record: Record, steps: tuple[str, ...]) -> Agent:
    archive = catalog.of_operation(context, record)
    agents.delete(context.store, record.name)
    events.append(context, EventKind.RETIRED, f"saved as {archive.id}", record)
    _warn_of_hooks_that_need_home(context, record)
    for submission in submissions.of_agent(context, record):
        if submission.is_open and submission.pull_request:
            context.note(f"{submission.pull_request.url} is still open", record.name)
    return describe_retired(context, archive, steps)


def _run(context: Context, record: Record, steps: list[Step]) -> tuple[Record, tuple[str, ...]]:
    """Returns the record after the steps, and the names of those that were run."""
    earlier = record.operation
    # Check before stopping the agent, or anything that `setup` started. With nothing to stop,
    # this check can be skipped: a save that fails cancels the retirement.
    if window.last_launch(context, record) or project_hooks.command(context, "setup"):
        _check_savable(context, record)
    record = _begin(context, record)
    on_error = partial(_undo_if_save_failed, context, record, earlier)
    return journal.run(context, record, steps, on_error), journal.pending(record, steps)


def _undo_if_save_failed(
    context: Context, record: Record, earlier: Operation | None, error: AgenthomeError
) -> None:
    """Nothing is deleted before the save has ended, so the agent can go back to what it was."""
    if error.details.get("step") != StepName.SAVE:
        return
    name, archive = record.name, catalog.of_operation(context, record)
    torn_down = record.has_worktree and project_hooks.command(context, "teardown")
    with suppress(AgenthomeError, OSError):
        catalog.remove(context, archive)
        operation = None if earlier and earlier.kind == "retire" else earlier
        agents.save(context.store, replace(record, operation=operation))
        error.aftermath = (
            f"The save of {name} is incomplete, so nothing was deleted and {name} can still be used"
            f"{', though its teardown has run' if torn_down else ''}."
        )


def find(context: Context, name: str, force: bool) -> Record | None:
    """With `force`, the last good copy stands in for a damaged record."""
    try:
        return agents.find(context.store, name)
    except InputError as error:
        can_use_last_good = force and error.code == "damaged_record"
        if record := agents.last_good(context.store, name) if can_use_last_good else None:
            return record
        raise


def _load_retirable(
    context: Context, name: str, force: bool, *, repair: bool = False
) -> Record | None:
    record = find(context, name, force)
    if record is None:
        already_retired(context, name)  # Raises if the name is unknown.
        return None
    if repair and (force or record.operation):
        record = moved_repo.repair(context, record)
    retire_checks.check(context, record, force=force)
    return record


def already_retired(context: Context, name: str) -> Agent:
    archive = catalog.latest(context, agents.check_name(name), "retired", "partial")
    if archive is None:
        raise agents.unknown_agent_error(context.store, name)
    return describe_retired(context, archive)


def _begin(context: Context, record: Record) -> Record:
    earlier = record.operation
    if earlier and earlier.kind == "retire":
        with suppress(InputError):
            catalog.of_operation(context, record)
            return record
        message = "the interrupted retirement's archive is gone, so what is left is saved again"
        context.warn(message, record.name)
    # An unfinished add or restore is archived as partial, so that `team restore` still picks the
    # older, complete archive.
    is_partial = (
        earlier
        and earlier.kind in _COMPLETE_AFTER
        and _COMPLETE_AFTER[earlier.kind] not in earlier.done
    )
    archive = catalog.create(context, record, "partial" if is_partial else "retired")
    return journal.begin(context, record, Operation("retire", archive=archive.id))


def _steps(context: Context, record: Record, force: bool) -> list[Step]:
    teardown = partial(_run_hook, name="teardown", force=force)
    delete = partial(_run_hook, name="identity_delete", force=force)
    return [
        Step(StepName.STOP, window.stop_and_forget, window.last_launch(context, record)),
        Step(
            StepName.TEARDOWN,
            teardown,
            record.has_worktree and project_hooks.command(context, "teardown"),
        ),
        Step(StepName.SAVE, _save),
        Step(StepName.REMOVE_WORKTREE, _remove_worktree, record.has_worktree),
        Step(StepName.UNLINK_MAIN, home.unlink_main, home.main_link_target(context, record)),
        Step(StepName.IDENTITY_DELETE, delete, project_hooks.command(context, "identity_delete")),
        Step(StepName.DELETE_SECRETS, _delete_secrets),
        Step(StepName.REMOVE_HOME, _remove_home),
        Step(StepName.DELETE_MERGED_BRANCH, delete_branch_if_merged, record.has_worktree),
    ]


def _run_hook(context: Context, record: Record, name: str, force: bool) -> None:
    can_run = save.worktree_is_present if name == "teardown" else home.belongs_to_agent
    if not can_run(context, record):
        context.warn(f"left undone: the {name} hook, because its folder is gone", record.name)
        return
    try:
        hint = "The home was kept. Fix the hook and run this again, or add --force."
        project_hooks.run(context, record, name, hint)
    except AgenthomeError as error:
        if not force:
            raise
        context.warn(f"left undone: {error.message}", record.name)


def _save(context: Context, record: Record) -> None:
    daemons.stop(context, record)
    reviews.collect(context, record)
    archive = catalog.of_operation(context, record)
    files.remove_temporary_files(catalog.folder(context, archive.id))
    if record.has_worktree:
        archive = save.save_worktree(context, record, archive)
    save.save_home(context, record, archive)
    if archive.worktree and (work := archive.worktree.work_in_caches):
        context.note(f"a cache was saved, since it holds {short_list(work)}", record.name)


def _warn_of_hooks_that_need_home(context: Context, record: Record) -> None:
    """`pre-commit install` writes the path of its own Python into the shared hooks."""
    for hook in sorted(context.common.glob("hooks/*")) if context.has_repo else ():
        with suppress(OSError):
            if os.fsencode(f"{record.home}/") in hook.read_bytes():
                message = f"{hook} runs a program from its home: install that hook again"
                context.warn(message, record.name)


def _remove_worktree(context: Context, record: Record) -> None:
    save.resave_worktree_if_changed(context, record, catalog.of_operation(context, record))
    slot = context.checkout(record).slot
    spares.release(context, slot)
    worktree.remove(context, slot, record.worktree, folder=home.belongs_to_agent(context, record))


def _delete_secrets(context: Context, record: Record) -> None:
    """Destroy the secrets, but not the identity file: that proves the home is this agent's."""
    if home.belongs_to_agent(context, record):
        archive = catalog.of_operation(context, record)
        if copied := catalog.secrets_in(context, archive, secrets.current_and_former(record.home)):
            context.warn(
                f"a file that was saved holds {short_list(copied)}: rotate it", record.name
            )
        folder = record.home / identity.SECRETS
        for file in folder.iterdir() if files.is_real_folder(folder) else ():
            trash.discard(context.store, file)
        (record.home / identity.LAUNCH).unlink(missing_ok=True)


def _keep_late_files(context: Context, record: Record) -> None:
    """If another process has recreated `worktree/`, rename it so that it is saved with the home."""
    was_removed = catalog.of_operation(context, record).worktree is not None
    if (
        was_removed
        and home.belongs_to_agent(context, record)
        and files.is_real_folder(record.worktree)
    ):
        files.remove_empty_folders(record.worktree)
        if record.worktree.exists() and not os.path.lexists(record.worktree / ".git"):
            record.worktree.rename(record.home / f"worktree-late-{files.random_hex(3)}")


def _remove_home(context: Context, record: Record) -> None:
    _keep_late_files(context, record)
    if not home.belongs_to_agent(context, record):
        foreign_folder = record.home if record.home.exists() else None
    elif record.has_worktree and files.is_real_folder(record.worktree):
        foreign_folder = record.worktree
    else:
        foreign_folder = None
    if foreign_folder:
        message = f"{foreign_folder} may not belong to this agent, so it was left in place"
        context.warn(message, record.name)
    save.resave_home_if_changed(context, record, catalog.of_operation(context, record))
    if foreign_folder == record.worktree:
        # The home cannot be emptied around that folder in one rename. So remove only the identity
        # file, which turns the home into a plain folder.
        (record.home / identity.FILE).unlink(missing_ok=True)
    else:
        home.remove(context, record)


def delete_branch_if_merged(context: Context, record: Record) -> None:
    archive, branch = catalog.of_operation(context, record), context.checkout(record).branch
    tip = refs.tip(context.repo, branch)
    if tip and tip == archive.tip and _can_delete_branch(context, record, tip):
        with locks.repo(context, f"deleting the branch {branch}"):
            if not worktree_commands.checkouts_of(context.repo, branch, context.main_checkout):
                if any(key.rpartition(".")[0] == f"branch.{branch}" for key in context.git_config):
                    gitconfig.edit(context.common, "--remove-section", f"branch.{branch}")
                refs.delete(context.repo, refs.HEADS + branch, tip)
                tip = None
    worktree.remove_guard(context, record)
    catalog.save(context, replace(archive, branch_kept=tip is not None))


def _can_delete_branch(context: Context, record: Record, tip: str) -> bool:
    """A merged branch can be deleted, unless the agent reused it and never moved it."""
    if record.branch == context.main_branch or (record.reused_branch and tip == record.base):
        return False
    main = refs.tip(context.repo, context.main_branch)
    return bool(main and merged_work.is_merged(context.repo, tip, main))
