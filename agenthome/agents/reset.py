"""`lease reset`: save an agent's attempt, then reset its branch and worktree to main."""

import shlex
from functools import partial

from agenthome.agents import reset_files, retire_checks, setup_steps
from agenthome.agents.archive import catalog, keep_objects, save
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.reset_files import Aside
from agenthome.agents.workspace import health, home, worktree
from agenthome.errors import InputError, short_list
from agenthome.git import refs, status, trees, worktree_commands
from agenthome.git.runner import git, nul_joined
from agenthome.guard.lease import load_from_main
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, events, journal, locks, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation
from agenthome.project.task import End
from agenthome.results.agents import Reset
from agenthome.sessions import window
from agenthome.sessions.process import project_hooks
from agenthome.util import trash
from agenthome.util.text import now


def reset(context: Context, name: str) -> Reset:
    context.agent(name)  # Raises if there is no such agent.
    permissions.require(context, Action.RESET, name)
    project_hooks.require_trust(context, "setup")
    with locks.agent(context, name, "resetting"):
        agent = context.agent(name)
        health.refuse_if_any(health.disk_problems(agent))
        base, archive_id = _reset(agent)
        agent = context.agent(name).replace(base=refs.resolve(context.repo, base)).save()
        agent.site.fetch_archives()
        _cancel_earlier_tasks(agent)
    archive = catalog.load(context, archive_id)
    folder, commands = catalog.folder(context, archive.id), _recovery_commands(context, archive)
    return Reset(agent.name, agent.checkout.base, folder, archive.tip, commands)


@at_site
def _reset(agent: Agent) -> tuple[str, str]:
    """Returns the commit that the branch is now at, and the archive's id."""
    agent = _begin(agent)
    # `_clear` passes its Aside to `_return_to_main` in this list. They always run together.
    asides: list[Aside] = []
    steps = [
        Step(StepName.SAVE_ATTEMPT, _save),
        Step(StepName.CLEAR_ATTEMPT, partial(_clear, asides=asides)),
        Step(StepName.RETURN_TO_MAIN, partial(_return_to_main, asides=asides)),
        *setup_steps.steps(agent, fresh=True),
    ]
    agent = journal.run(agent, steps)
    archive = catalog.of_operation(agent)
    journal.finish(agent)
    events.append_for(agent, EventKind.RESET, f"saved as {archive.id}")
    trash.empty(agent.store)
    if gone := [path for path in archive.dropped if not (agent.home / path).exists()]:
        agent.note(f"these caches were deleted, and not saved: {short_list(gone)}")
    if window.is_running(agent):
        agent.note("it is running, and does not know about the reset: restart it")
    return agent.checkout.base, archive.id


def _cancel_earlier_tasks(agent: Agent) -> None:
    """The current task starts again. The work on the others is gone, unless it was submitted."""
    assignment = task_store.open_assignment(agent)
    for task in assignment.earlier if assignment else ():
        if not task.attempt_by(agent.name).submission:
            reason = "its work was reset"
            task_store.end(agent.context, task.id, agent.name, End("cancelled", now(), reason))
            events.append_for(agent, EventKind.CANCELLED, reason, task.id)


def _recovery_commands(context: Context, archive: Archive) -> tuple[str, ...]:
    """Commands that recover the attempt, from any folder, under names unique to this attempt."""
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


def _begin(agent: Agent) -> Agent:
    if not agent.has_worktree:
        raise InputError(
            "not_a_repo", f"{agent.name} has no worktree", "There is nothing to reset."
        )
    journal.refuse_if_other_operation(agent, "reset")
    health.refuse_if_any(health.disk_problems(agent))
    retire_checks.require_no_other_worktree(agent)
    # If the lease cannot be read, stop before anything changes.
    load_from_main.for_agent(agent)
    worktree.require_git_acts_here(agent)
    save.check_savable(agent)
    home.remove_temporary_files(agent)
    # An interrupted reset starts over with a new archive, since the agent may have done more work.
    # The exception is a reset that has already returned the worktree to main.
    if agent.operation and StepName.RETURN_TO_MAIN in agent.operation.done:
        return agent
    if agent.operation and agent.operation.done:
        earlier = catalog.of_operation(agent)
        where = catalog.folder(agent.context, earlier.id)
        agent.note(f"the interrupted reset saved commit {earlier.tip} and {where}")
    archive = catalog.create(agent, "reset")
    return journal.begin(agent, Operation("reset", archive=archive.id))


def _save(agent: Agent) -> None:
    save.save_worktree(agent, catalog.of_operation(agent))


def _clear(agent: Agent, asides: list[Aside]) -> None:
    """Remove untracked files. Ignored ones stay, unless the lease forbids them."""
    archive = catalog.of_operation(agent)
    folder = agent.home / "scratch" / f"during-reset-{archive.id[-6:]}"
    aside = reset_files.begin(agent.worktree, folder, _dropped(archive))
    asides.append(aside)
    save.resave_worktree_if_changed(agent, archive)
    lease = load_from_main.for_agent(agent)
    changes = agent_changes.of_agent(agent, ignored=True)
    reset_files.move_aside(
        aside, (*changes.untracked, *filter(lease.why_forbidden, changes.ignored))
    )
    for name in status.PAUSED:
        trash.discard(agent.store, agent.checkout.git_dir / name)


def _return_to_main(agent: Agent, asides: list[Aside]) -> Agent:
    """Reset the branch and the worktree to main.

    `git reset --hard` could destroy a file that the agent has just written. So the files that
    differ are moved aside, and git writes only the files that are then missing.
    """
    folder, main = agent.worktree, agent.context.main_tip()
    (aside,) = asides
    worktree.clear_stale_locks(agent)
    flagged = nul_joined(entry.path for entry in status.index_entries(folder, only_flagged=True))
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if flagged else ():
        git(folder, "update-index", flag, "-z", "--stdin", stdin=flagged)
    differing = [change.path for change in trees.staged_changes(folder, main)]
    _move_branch(agent, main)
    worktree_commands.attach(folder, agent.checkout.branch)
    git(folder, "reset", "--mixed", "--quiet")
    reset_files.move_aside(aside, {*differing, *status.status(folder).edited})
    worktree_commands.add_missing_files(folder)
    # Files that the agent's own ignore rules hid show as untracked once those rules are gone.
    reset_files.move_aside(aside, agent_changes.of_agent(agent).untracked)
    dropped = _dropped(catalog.of_operation(agent))
    if written_since := reset_files.finish(aside, agent.store, dropped):
        agent.warn(f"written during the reset, and kept: {short_list(written_since)}")
    return journal.mark_setup_start(agent.replace(base=main))


def _move_branch(agent: Agent, main: str) -> None:
    """Move the branch to main, first adding any commit made since the save to the archive.

    If the agent commits again after that, git refuses the move, so no commit is lost.
    """
    archive = catalog.of_operation(agent)
    checkout = agent.checkout
    tip = refs.tip(agent.repo, checkout.branch)
    if tip != archive.tip:
        keep_objects.pin(
            agent.context.common, checkout.git_dir, tip, catalog.REFS + archive.id, keep=True
        )
        head = tip if archive.head == archive.tip else archive.head
        catalog.save(agent.context, archive.replace(tip=tip, head=head))
    refs.move(agent.repo, refs.HEADS + checkout.branch, main, tip or "", "agenthome: reset")


def _dropped(archive: Archive) -> tuple[str, ...]:
    return archive.worktree.dropped if archive.worktree else ()
