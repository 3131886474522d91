"""`lease reset`: save an agent's attempt, then reset it to the branch that its work is for."""

import os
import shlex
import stat
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from agenthome.agents import retire_local
from agenthome.agents.archive import catalog, save
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import health, home, move_checkout, setup, worktree
from agenthome.errors import short_list
from agenthome.git import refs, status, trees, worktree_commands
from agenthome.git.runner import git, nul_joined
from agenthome.guard.lease import rules
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, events, journal, locks, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.project.store.records import Operation
from agenthome.project.task import End
from agenthome.results.agents import Reset
from agenthome.saving.checkpoints import take
from agenthome.sessions import window
from agenthome.sessions.process import project_hooks
from agenthome.util import files, trash
from agenthome.util.text import now


def reset(context: Context, name: str) -> Reset:
    context.agent(name)  # Raises if there is no such agent.
    permissions.require(context, Permission.RESET, name)
    project_hooks.require_trust(context, "setup")
    with locks.agent(context, name, "resetting"):
        agent = context.agent(name)
        _require_resettable(agent)
        base, archive_id = _reset(agent)
        agent = context.agent(name).replace(base=refs.resolve(context.repo, base)).save()
        agent.site.fetch_archives()
        _cancel_earlier_tasks(agent)
    archive = catalog.load(context, archive_id)
    folder = catalog.folder(context, archive.id)
    return Reset(agent.name, agent.checkout.base, folder, archive.tip, _recovery(agent, archive))


def _require_resettable(agent: Agent) -> None:
    agent.require_worktree()
    journal.refuse_if_other_operation(agent, "reset")
    health.refuse_if_any(health.disk_problems(agent))


@at_site
def _reset(agent: Agent) -> tuple[str, str]:
    """Returns the commit that the branch is now at, and the archive's id."""
    agent = _begin(agent)
    archive_id = catalog.of_operation(agent).id
    remover = _FileRemover(agent.worktree, agent.home / f"scratch/during-reset-{archive_id[-6:]}")
    steps = [
        Step(StepName.SAVE_ATTEMPT, _save),
        Step(StepName.CLEAR_ATTEMPT, partial(_clear, remover=remover)),
        Step(StepName.RETURN_TO_MAIN, partial(_return_to_target, remover=remover)),
        *setup.steps(agent, fresh=True),
    ]
    agent = journal.complete(agent, Plan(steps), EventKind.RESET, f"saved as {archive_id}")
    trash.empty(agent.store)
    dropped = catalog.load(agent.context, archive_id).dropped
    if gone := [path for path in dropped if not (agent.home / path).exists()]:
        agent.note(f"these caches were deleted, and not saved: {short_list(gone)}")
    if window.is_running(agent):
        agent.note("it is running, and does not know about the reset: restart it")
    return agent.checkout.base, archive_id


def _begin(agent: Agent) -> Agent:
    _require_resettable(agent)
    retire_local.require_no_other_worktree(agent)
    rules.for_agent(agent)  # If the lease cannot be read, stop before anything changes.
    worktree.require_git_acts_here(agent)
    move_checkout.recover_agent(agent)
    save.check_savable(agent)
    home.remove_temporary_files(agent)
    # An interrupted reset starts over with a new archive, since the agent may have done more work.
    # The exception is a reset that has already returned the worktree to its target.
    if agent.operation and StepName.RETURN_TO_MAIN in agent.operation.done:
        return agent
    take.take(agent, "before lease reset")
    if agent.operation and agent.operation.done:
        earlier = catalog.of_operation(agent)
        where = catalog.folder(agent.context, earlier.id)
        agent.note(f"the interrupted reset saved commit {earlier.tip} and {where}")
    return journal.begin(agent, Operation("reset", archive=catalog.create(agent, "reset").id))


class _FileRemover:
    """Takes files out of a worktree that its agent may still be writing to.

    No check can prove that a file will not be written between the check and a deletion. So each
    file is first moved into `folder`, and deleted there only if it is still as it was saved.
    """

    def __init__(self, worktree: Path, folder: Path) -> None:
        self._worktree, self._folder = worktree, folder
        self._stamps: dict[str, tuple[int, int, int]] = {}

    def begin(self, dropped: Collection[str]) -> None:
        """Call this before the last check that the archive is up to date."""
        skipped = {".git", *dropped}
        entries = files.walk(self._worktree, lambda path, info: path in skipped)
        self._stamps = {path: _stamp(info) for path, info in entries}

    def move_out(self, paths: Iterable[str]) -> None:
        """If a path's parent is a file or a link, that parent is moved instead."""
        root, batch = self._worktree, self._folder / files.random_hex(3)
        for path in map(Path, sorted(paths)):
            folders = reversed(path.parents[:-1])
            path = next((f for f in folders if not files.is_real_folder(root / f)), path)
            source = root / path
            if not os.path.lexists(source):
                continue
            (batch / path).parent.mkdir(parents=True, exist_ok=True)
            # A rename needs write access to the parent, and to the source if that is a folder.
            for folder in filter(files.is_real_folder, (source.parent, source)):
                if not os.access(folder, os.W_OK):
                    folder.chmod(folder.stat().st_mode | stat.S_IWUSR)
            source.rename(batch / path)
            files.remove_if_empty(*(root / folder for folder in path.parents[:-1]))

    def finish(self, store: Path, dropped: Collection[str]) -> list[Path]:
        """Delete the caches and the files that are saved. Keep and return those written since."""
        written_since = []
        for batch in sorted(self._folder.glob("*")):
            for path in dropped:
                if (batch / path).parent.resolve().is_relative_to(batch):
                    trash.discard(store, batch / path)
            for path, info in files.walk(batch):
                if stat.S_ISDIR(info.st_mode):
                    (batch / path).chmod(0o700)
                elif self._stamps.get(path) == _stamp(info):
                    (batch / path).unlink()
                else:
                    written_since.append(batch / path)
        files.prune_empty_folders(self._folder)
        return written_since


def _stamp(info: os.stat_result) -> tuple[int, int, int]:
    """These three show a write, and a rename changes none of them."""
    return info.st_ino, info.st_size, info.st_mtime_ns


def _save(agent: Agent) -> None:
    save.save_worktree(agent, catalog.of_operation(agent))


def _clear(agent: Agent, remover: _FileRemover) -> None:
    """Remove untracked files. Ignored ones stay, unless the lease forbids them."""
    archive = catalog.of_operation(agent)
    remover.begin(archive.dropped_from_worktree)
    save.resave_worktree_if_changed(agent, archive)
    lease = rules.for_agent(agent)
    changes = agent_changes.of_agent(agent, ignored=True)
    remover.move_out([*changes.untracked, *filter(lease.why_forbidden, changes.ignored)])
    for name in status.PAUSED:
        trash.discard(agent.store, agent.checkout.git_dir / name)


def _return_to_target(agent: Agent, remover: _FileRemover) -> Agent:
    """Reset the branch and the worktree to the target branch.

    `git reset --hard` could destroy a file that the agent has just written. So the files that
    differ are moved out, and git writes only the files that are then missing.
    """
    folder, target = agent.worktree, agent.target_tip()
    worktree.clear_stale_locks(agent)
    if flagged := nul_joined(e.path for e in status.index_entries(folder, only_flagged=True)):
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            git(folder, "update-index", flag, "-z", "--stdin", stdin=flagged)
    differing = [change.path for change in trees.staged_changes(folder, target)]
    archive = _move_branch(agent, target)
    worktree_commands.attach(folder, agent.checkout.branch)
    git(folder, "reset", "--mixed", "--quiet")
    remover.move_out({*differing, *status.status(folder).edited})
    worktree_commands.add_missing_files(folder)
    # Files that the agent's own ignore rules hid show as untracked once those rules are gone.
    remover.move_out(agent_changes.of_agent(agent).untracked)
    if written_since := remover.finish(agent.store, archive.dropped_from_worktree):
        agent.warn(f"written during the reset, and kept: {short_list(written_since)}")
    return journal.mark_setup_start(agent.replace(base=target))


def _move_branch(agent: Agent, target: str) -> Archive:
    """Move the branch to `target`, first adding any commit made since the save to the archive.

    If the agent commits again after that, git refuses the move, so no commit is lost.
    """
    archive, checkout = catalog.of_operation(agent), agent.checkout
    tip = refs.tip(agent.repo, checkout.branch)
    if tip != archive.tip:
        save.pin(agent.context.common, checkout.git_dir, tip, catalog.REFS + archive.id, keep=True)
        head = tip if archive.head == archive.tip else archive.head
        archive = catalog.save(agent.context, archive.replace(tip=tip, head=head))
    refs.move(agent.repo, refs.HEADS + checkout.branch, target, tip or "", "agenthome: reset")
    return archive


def _cancel_earlier_tasks(agent: Agent) -> None:
    """The current task starts again. The work on the others is gone, unless it was sent on."""
    assignment = task_store.open_assignment(agent)
    for task in assignment.earlier if assignment else ():
        attempt = task.attempt_by(agent.name)
        if not (attempt.submission or task_store.is_on_main(agent.context, attempt)):
            reason = "its work was reset"
            task_store.end(agent.context, task.id, agent.name, End("cancelled", now(), reason))
            events.append_for(agent, EventKind.CANCELLED, reason, task.id)


def _recovery(agent: Agent, archive: Archive) -> tuple[str, ...]:
    """Commands that recover the attempt, from any folder, under names unique to this attempt."""
    label = f"{agent.name}-attempt-{archive.id[-6:]}"
    tips = {label: archive.tip}
    if archive.head not in (None, archive.tip):
        tips[f"{label}-head"] = archive.head
    tar = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    paths = (agent.repo, tar, agent.home / "scratch" / label)
    repo, saved, into = (shlex.quote(str(path)) for path in paths)
    return (
        *(f"git -C {repo} branch {name} {commit}" for name, commit in tips.items() if commit),
        f"mkdir -p {into} && tar -xf {saved} -C {into} worktree",
    )
