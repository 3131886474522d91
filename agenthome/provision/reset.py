"""`lease reset`: save an agent's attempt, then give it a clean start from main, in place."""

import shlex
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agenthome.errors import InputError, some
from agenthome.git import merges, refs, status, worktrees
from agenthome.git.runner import git, nul_joined
from agenthome.lease import source, work
from agenthome.provision import (
    actor,
    archives,
    checkout,
    clearance,
    equip,
    health,
    home,
    journal,
    pins,
    saving,
    set_aside,
)
from agenthome.provision.archives import Archive
from agenthome.provision.journal import Step, StepName
from agenthome.provision.set_aside import Aside
from agenthome.runtime import hooks, launches
from agenthome.store import locks, records, trash
from agenthome.store.records import Operation, Record
from agenthome.store.site import Site


@dataclass(frozen=True)
class Reset:
    agent: str
    base: str
    archive: Path
    commit: str | None
    """Where the branch was."""
    recover: tuple[str, ...]
    """Shell commands that bring back the commits and the files."""


def reset(site: Site, name: str) -> Reset:
    records.get(site.store, name)
    actor.require_lead(site, "reset another agent", but_for=name)
    hooks.require_trust(site, "setup")
    with locks.agent(site, name, "resetting"):
        record = _begin(site, records.get(site.store, name))
        asides: list[Aside] = []  # The second step hands this to the third; they never run apart.
        steps = [
            Step(StepName.SAVE_ATTEMPT, _save),
            Step(StepName.CLEAR_ATTEMPT, partial(_clear, asides=asides)),
            Step(StepName.RETURN_TO_MAIN, partial(_return, asides=asides)),
            *equip.steps(site, record, fresh=True),
        ]
        record = journal.run(site, record, steps)
        archive = archives.of_operation(site, record)
        journal.finish(site, record)
    trash.empty(site.store)
    folder = archives.folder(site, archive.id)
    if gone := [path for path in archive.dropped if not (record.home / path).exists()]:
        site.note(f"dropped as caches, and not saved: {some(gone)}", record.name)
    if launches.is_running(site, record):
        site.note("it is running, and has not been told: restart it", record.name)
    return Reset(record.name, str(record.base), folder, archive.tip, _recovery(site, archive))


def _recovery(site: Site, archive: Archive) -> tuple[str, ...]:
    """Commands that work from any folder, and clash with no earlier attempt's."""
    label = f"{archive.record.name}-attempt-{archive.id[-6:]}"
    tips = {label: archive.tip}
    if archive.head not in (None, archive.tip):
        tips[f"{label}-head"] = archive.head
    tar = archives.folder(site, archive.id) / archives.WORKTREE
    repo, saved, into = (
        shlex.quote(str(path)) for path in (site.repo, tar, archive.record.home / "scratch" / label)
    )
    return (
        *(f"git -C {repo} branch {name} {commit}" for name, commit in tips.items() if commit),
        f"mkdir -p {into} && tar -xf {saved} -C {into} worktree",
    )


def _begin(site: Site, record: Record) -> Record:
    if not record.slot:
        raise InputError(
            "not_a_repo", f"{record.name} has no worktree", "There is nothing to reset."
        )
    journal.refuse_other(record, "reset")
    health.refuse(health.damage(site, record))
    clearance.check_no_guests(site, record)
    source.of(site, record)  # If the lease cannot be read, stop before anything changes.
    checkout.require_own(site, record)
    saving.rehearse(site, record)
    home.sweep(site, record)
    # Resumed, it starts over with a new archive: the agent may have worked on since.
    if record.operation and StepName.RETURN_TO_MAIN in record.operation.done:
        return record
    if record.operation and record.operation.done:
        earlier = archives.of_operation(site, record)
        where = archives.folder(site, earlier.id)
        site.note(f"the interrupted reset saved commit {earlier.tip} and {where}", record.name)
    archive = archives.create(site, record, "reset")
    return journal.begin(site, record, Operation("reset", archive=archive.id))


def _save(site: Site, record: Record) -> None:
    saving.worktree(site, record, archives.of_operation(site, record))


def _clear(site: Site, record: Record, asides: list[Aside]) -> None:
    """Remove loose files. Ignored ones stay, unless the lease forbids them."""
    archive = archives.of_operation(site, record)
    folder = record.home / "scratch" / f"during-reset-{archive.id[-6:]}"
    aside = set_aside.begin(record.worktree, folder, _dropped(archive))
    asides.append(aside)
    saving.confirm_worktree(site, record, archive)
    lease, seen = source.of(site, record), work.own(site, record, ignored=True)
    set_aside.take(aside, (*seen.untracked, *filter(lease.forbids, seen.ignored)))
    for name in status.PAUSED:
        trash.discard(site.store, site.git_dir(record) / name)


def _return(site: Site, record: Record, asides: list[Aside]) -> Record:
    """Git deletes and overwrites nothing here, as `reset --hard` would. It only fills the gaps."""
    worktree, main, (aside,) = record.worktree, site.main_tip(), asides
    checkout.clear_stale_locks(site, record)
    flagged = nul_joined(entry.path for entry in status.index_entries(worktree, plain=False))
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if flagged else ():
        git(worktree, "update-index", flag, "-z", "--stdin", stdin=flagged)
    differing = [change.path for change in merges.staged_changes(worktree, main)]
    _move_branch(site, record, main)
    worktrees.attach(worktree, str(record.branch))
    git(worktree, "reset", "--mixed", "--quiet")
    set_aside.take(aside, {*differing, *status.status(worktree).edited})
    worktrees.add_missing_files(worktree)
    # What the agent's own ignore rules hid shows up only now.
    set_aside.take(aside, work.own(site, record).untracked)
    dropped = _dropped(archives.of_operation(site, record))
    if late := set_aside.finish(aside, site.store, dropped):
        site.warn(f"written during the reset, and kept: {some(late)}", record.name)
    return journal.provisioning_from_now(replace(record, base=main))


def _move_branch(site: Site, record: Record, main: str) -> None:
    """A commit made since the save is added to the archive. Git refuses to drop a later one."""
    archive, tip = archives.of_operation(site, record), refs.tip(site.repo, str(record.branch))
    if tip != archive.tip:
        pins.pin(site.common, site.git_dir(record), tip, archives.REFS + archive.id, keep=True)
        head = tip if archive.head == archive.tip else archive.head
        archives.save(site, replace(archive, tip=tip, head=head))
    refs.move(site.repo, refs.HEADS + str(record.branch), main, tip or "", "agenthome: reset")


def _dropped(archive: Archive) -> tuple[str, ...]:
    return archive.worktree.dropped if archive.worktree else ()
