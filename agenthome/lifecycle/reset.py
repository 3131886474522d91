"""`lease reset`: save an agent's attempt, then give it a clean start from main, in place."""

import shlex
from dataclasses import replace
from functools import partial

from agenthome.archive import catalog, keep_objects, save
from agenthome.archive.catalog import Archive
from agenthome.errors import InputError, some
from agenthome.git import refs, status, trees, worktree_commands
from agenthome.git.runner import git, nul_joined
from agenthome.lease import from_main
from agenthome.lifecycle import retire_checks, set_aside, setup_steps
from agenthome.lifecycle.set_aside import Aside
from agenthome.process import project_hooks
from agenthome.results import Reset
from agenthome.sessions import window
from agenthome.state import agent_changes, agents, events, journal, locks, permissions
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.state.permissions import Action
from agenthome.util import trash
from agenthome.workspace import health, home, worktree


def reset(context: Context, name: str) -> Reset:
    agents.get(context.store, name)
    permissions.require(context, Action.RESET, name)
    project_hooks.require_trust(context, "setup")
    with locks.agent(context, name, "resetting"):
        record = _begin(context, agents.get(context.store, name))
        asides: list[Aside] = []  # The second step hands this to the third; they never run apart.
        steps = [
            Step(StepName.SAVE_ATTEMPT, _save),
            Step(StepName.CLEAR_ATTEMPT, partial(_clear, asides=asides)),
            Step(StepName.RETURN_TO_MAIN, partial(_return_to_main, asides=asides)),
            *setup_steps.steps(context, record, fresh=True),
        ]
        record = journal.run(context, record, steps)
        archive = catalog.of_operation(context, record)
        journal.finish(context, record)
        events.append(
            context,
            EventKind.RESET,
            f"its attempt is in {catalog.folder(context, archive.id)}",
            record,
        )
    trash.empty(context.store)
    folder = catalog.folder(context, archive.id)
    if gone := [path for path in archive.dropped if not (record.home / path).exists()]:
        context.note(f"dropped as caches, and not saved: {some(gone)}", record.name)
    if window.is_running(context, record):
        context.note("it is running, and has not been told: restart it", record.name)
    return Reset(
        record.name,
        context.checkout(record).base,
        folder,
        archive.tip,
        _recovery_commands(context, archive),
    )


def _recovery_commands(context: Context, archive: Archive) -> tuple[str, ...]:
    """Commands that work from any folder, and clash with no earlier attempt's."""
    label = f"{archive.record.name}-attempt-{archive.id[-6:]}"
    tips = {label: archive.tip}
    if archive.head not in (None, archive.tip):
        tips[f"{label}-head"] = archive.head
    tar = catalog.folder(context, archive.id) / catalog.WORKTREE
    repo, saved, into = (
        shlex.quote(str(path))
        for path in (context.repo, tar, archive.record.home / "scratch" / label)
    )
    return (
        *(f"git -C {repo} branch {name} {commit}" for name, commit in tips.items() if commit),
        f"mkdir -p {into} && tar -xf {saved} -C {into} worktree",
    )


def _begin(context: Context, record: Record) -> Record:
    if not record.has_worktree:
        raise InputError(
            "not_a_repo", f"{record.name} has no worktree", "There is nothing to reset."
        )
    journal.refuse_if_other_operation(record, "reset")
    health.refuse_if_any(health.disk_problems(context, record))
    retire_checks.require_no_other_worktree(context, record)
    from_main.of(context, record)  # If the lease cannot be read, stop before anything changes.
    worktree.require_git_acts_here(context, record)
    save.check_savable(context, record)
    home.remove_temporary_files(context, record)
    # Resumed, it starts over with a new archive: the agent may have worked on since.
    if record.operation and StepName.RETURN_TO_MAIN in record.operation.done:
        return record
    if record.operation and record.operation.done:
        earlier = catalog.of_operation(context, record)
        where = catalog.folder(context, earlier.id)
        context.note(f"the interrupted reset saved commit {earlier.tip} and {where}", record.name)
    archive = catalog.create(context, record, "reset")
    return journal.begin(context, record, Operation("reset", archive=archive.id))


def _save(context: Context, record: Record) -> None:
    save.save_worktree(context, record, catalog.of_operation(context, record))


def _clear(context: Context, record: Record, asides: list[Aside]) -> None:
    """Remove loose files. Ignored ones stay, unless the lease forbids them."""
    archive = catalog.of_operation(context, record)
    folder = record.home / "scratch" / f"during-reset-{archive.id[-6:]}"
    aside = set_aside.begin(record.worktree, folder, _dropped(archive))
    asides.append(aside)
    save.resave_worktree_if_changed(context, record, archive)
    lease, seen = (
        from_main.of(context, record),
        agent_changes.of_agent(context, record, ignored=True),
    )
    set_aside.take(aside, (*seen.untracked, *filter(lease.forbids, seen.ignored)))
    for name in status.PAUSED:
        trash.discard(context.store, context.checkout(record).git_dir / name)


def _return_to_main(context: Context, record: Record, asides: list[Aside]) -> Record:
    """Git deletes and overwrites nothing here, as `reset --hard` would. It only fills the gaps."""
    folder, main, (aside,) = record.worktree, context.main_tip(), asides
    worktree.clear_stale_locks(context, record)
    flagged = nul_joined(entry.path for entry in status.index_entries(folder, plain=False))
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if flagged else ():
        git(folder, "update-index", flag, "-z", "--stdin", stdin=flagged)
    differing = [change.path for change in trees.staged_changes(folder, main)]
    _move_branch(context, record, main)
    worktree_commands.attach(folder, context.checkout(record).branch)
    git(folder, "reset", "--mixed", "--quiet")
    set_aside.take(aside, {*differing, *status.status(folder).edited})
    worktree_commands.add_missing_files(folder)
    # What the agent's own ignore rules hid shows up only now.
    set_aside.take(aside, agent_changes.of_agent(context, record).untracked)
    dropped = _dropped(catalog.of_operation(context, record))
    if late := set_aside.finish(aside, context.store, dropped):
        context.warn(f"written during the reset, and kept: {some(late)}", record.name)
    return journal.mark_setup_start(replace(record, base=main))


def _move_branch(context: Context, record: Record, main: str) -> None:
    """A commit made since the save is added to the archive. Git refuses to drop a later one."""
    archive, tip = (
        catalog.of_operation(context, record),
        refs.tip(context.repo, context.checkout(record).branch),
    )
    if tip != archive.tip:
        keep_objects.pin(
            context.common,
            context.checkout(record).git_dir,
            tip,
            catalog.REFS + archive.id,
            keep=True,
        )
        head = tip if archive.head == archive.tip else archive.head
        catalog.save(context, replace(archive, tip=tip, head=head))
    refs.move(
        context.repo,
        refs.HEADS + context.checkout(record).branch,
        main,
        tip or "",
        "agenthome: reset",
    )


def _dropped(archive: Archive) -> tuple[str, ...]:
    return archive.worktree.dropped if archive.worktree else ()
