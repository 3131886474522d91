"""`team retire`: check, save, then take the agent apart in a fixed order."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agenthome.archive import catalog, save
from agenthome.errors import AgenthomeError, InputError, RefusedError, some
from agenthome.git import gitconfig, refs, trees, worktree_commands
from agenthome.lifecycle import retire_checks
from agenthome.process import daemons, project_hooks
from agenthome.sessions import window
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agents, identity, journal, locks, secrets
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Site
from agenthome.state.journal import Step, StepName
from agenthome.util import files, parallel, trash
from agenthome.workspace import home, moved_repo, spares, worktree

# The step of each operation from which there is a whole agent to save.
_WHOLE_AT: dict[str, str] = {"add": StepName.CHECK_OUT, "restore": StepName.UNPACK_WORKTREE}


def everyone(site: Site, *, merged: bool) -> list[str]:
    """The agents that `--all` or `--merged` means. An agent that asks is not among them."""
    good, bad = agents.scan(site.store)
    others = [r for r in good if site.holds(r.home) and not retire_checks.is_caller(site, r)]
    if not merged:
        return [*(record.name for record in others), *bad]
    verdicts = parallel.each(partial(retire_checks.is_merged_and_idle, site), others)
    return [record.name for record, verdict in zip(others, verdicts, strict=True) if verdict]


def batch(groups: Mapping[Site, list[str]], *, force: bool, dry_run: bool) -> list[Agent]:
    """If any one of a batch would be refused, none is retired."""
    who = [(site, name) for site, names in groups.items() for name in names]
    if dry_run:
        return parallel.each(lambda one: _preview(*one, force=force), who)
    if len(who) > 1:
        parallel.each(lambda one: _check(*one, force), who)
    try:
        return parallel.each(lambda one: _retire(*one, force=force), who)
    finally:
        for site in groups:
            trash.empty(site.store)
            for left in trash.stuck(site.store):
                site.warn(f"{trash.cannot_delete(left)}. {trash.REMEDY}")


def _preview(site: Site, name: str, *, force: bool) -> Agent:
    record = _cleared(site, name, force)
    if record is None:
        return _already(site, name)
    is_resumed = record.operation and record.operation.kind == "retire"
    begun = record if is_resumed else replace(record, operation=None)
    agent = describe(site, record, journal.pending(begun, _steps(site, record, force)))
    tip = refs.tip(site.repo, record.branch) if record.branch else None
    kept = tip is not None and not _is_spent(site, record, tip)
    return replace(agent, state="retired", branch_kept=kept, dropped=_rehearse(site, record))


def _check(site: Site, name: str, force: bool) -> None:
    if record := _cleared(site, name, force):
        _rehearse(site, record)


def _rehearse(site: Site, record: Record) -> tuple[str, ...]:
    """What the save would drop. A `teardown` gets its chance to remove what cannot be saved."""
    try:
        return save.rehearse(site, record)
    except RefusedError as error:
        if not (record.slot and project_hooks.command(site, "teardown")):
            raise
        site.warn(f"unless teardown removes it, {error.message}", record.name)
        return ()


def _retire(site: Site, name: str, *, force: bool) -> Agent:
    if not agents.exists(site.store, name):
        return _already(site, name)
    with locks.agent(site, name, "retiring"):
        record = _cleared(site, name, force, mend=True)
        if record is None:
            return _already(site, name)
        earlier = record.operation
        # With nothing to stop, the save comes first anyway, and is called off if it fails.
        if window.last(site, record) or project_hooks.command(site, "setup"):
            _rehearse(site, record)
        record = _begin(site, record)
        steps = _steps(site, record, force)
        try:
            archive = catalog.of_operation(site, journal.run(site, record, steps))
        except AgenthomeError as error:
            if error.details.get("step") == StepName.SAVE:
                _call_off(site, record, earlier, error)
            raise
        agents.delete(site.store, name)
    return catalog.as_agent(site, archive, journal.pending(record, steps))


def _call_off(site: Site, record: Record, earlier: Operation | None, error: AgenthomeError) -> None:
    """Nothing is deleted before the save has ended, so the agent can go back to what it was."""
    name, archive = record.name, catalog.of_operation(site, record)
    torn_down = record.slot and project_hooks.command(site, "teardown")
    with suppress(AgenthomeError, OSError):
        catalog.remove(site, archive)
        agents.save(
            site.store,
            replace(record, operation=None if earlier and earlier.kind == "retire" else earlier),
        )
        error.aftermath = (
            f"The save of {name} is incomplete, so nothing was deleted and {name} can still be used"
            f"{', though its teardown has run' if torn_down else ''}."
        )


def _cleared(site: Site, name: str, force: bool, *, mend: bool = False) -> Record | None:
    try:
        record = agents.find(site.store, name)
    except InputError as error:
        can_stand_in = force and error.code == "damaged_record"
        record = agents.last_good(site.store, name) if can_stand_in else None
        if record is None:
            raise
    if record is None:
        _already(site, name)
        return None
    if mend and (force or record.operation):
        record = moved_repo.rebind(site, record)
    retire_checks.check(site, record, force=force)
    return record


def _already(site: Site, name: str) -> Agent:
    archive = catalog.latest(site, agents.check_name(name), "retired", "partial")
    if archive is None:
        raise agents.unknown(site.store, name)
    return catalog.as_agent(site, archive)


def _begin(site: Site, record: Record) -> Record:
    earlier = record.operation
    if earlier and earlier.kind == "retire":
        with suppress(InputError):
            catalog.of_operation(site, record)
            return record
        site.warn("the archive that was begun is gone, so what is left is saved anew", record.name)
    # Half an agent must not hide the whole one in an older archive.
    is_half = earlier and earlier.kind in _WHOLE_AT and _WHOLE_AT[earlier.kind] not in earlier.done
    archive = catalog.create(site, record, "partial" if is_half else "retired")
    return journal.begin(site, record, Operation("retire", archive=archive.id))


def _steps(site: Site, record: Record, force: bool) -> list[Step]:
    teardown, delete = (
        partial(_hook, name=n, force=force) for n in ("teardown", "identity_delete")
    )
    return [
        Step(StepName.STOP, window.forget, window.last(site, record)),
        Step(StepName.TEARDOWN, teardown, record.slot and project_hooks.command(site, "teardown")),
        Step(StepName.SAVE, _save),
        Step(StepName.REMOVE_WORKTREE, _remove_worktree, record.slot),
        Step(StepName.UNLINK_MAIN, home.unlink, home.link_target(site, record)),
        Step(StepName.IDENTITY_DELETE, delete, project_hooks.command(site, "identity_delete")),
        Step(StepName.DELETE_SECRETS, _delete_identity),
        Step(StepName.REMOVE_HOME, _remove_home),
        Step(StepName.DELETE_MERGED_BRANCH, _settle_branch, record.slot),
    ]


def _hook(site: Site, record: Record, name: str, force: bool) -> None:
    can_run = save.has_worktree if name == "teardown" else home.is_ours
    if not can_run(site, record):
        site.warn(f"left undone: {name}, whose folder is gone", record.name)
        return
    try:
        project_hooks.run(site, record, name, "The home is kept: run this again, or with --force.")
    except AgenthomeError as error:
        if not force:
            raise
        site.warn(f"left undone: {error.message}", record.name)


def _save(site: Site, record: Record) -> None:
    daemons.stop(site, record)
    archive = catalog.of_operation(site, record)
    files.sweep(catalog.folder(site, archive.id))
    if record.slot:
        archive = save.save_worktree(site, record, archive)
    save.home_folder(site, record, archive)


def _remove_worktree(site: Site, record: Record) -> None:
    save.confirm_worktree(site, record, catalog.of_operation(site, record))
    spares.release(site, str(record.slot))
    worktree.remove(site, str(record.slot), record.worktree, folder=home.is_ours(site, record))


def _delete_identity(site: Site, record: Record) -> None:
    """Destroy the secrets. The identity file stays to the end, as proof that the home is ours."""
    if home.is_ours(site, record):
        archive = catalog.of_operation(site, record)
        if copied := catalog.secrets_in(site, archive, secrets.known(record.home)):
            site.warn(f"a file that was saved holds {some(copied)}: rotate it", record.name)
        folder = record.home / identity.SECRETS
        for file in folder.iterdir() if files.is_real_folder(folder) else ():
            trash.discard(site.store, file)
        (record.home / identity.LAUNCH).unlink(missing_ok=True)


def _keep_late_files(site: Site, record: Record) -> None:
    """A process that we did not start may have made `worktree/` again. Save that with the home."""
    was_removed = catalog.of_operation(site, record).worktree is not None
    if was_removed and home.is_ours(site, record) and files.is_real_folder(record.worktree):
        files.remove_empty_folders(record.worktree)
        if record.worktree.exists() and not os.path.lexists(record.worktree / ".git"):
            record.worktree.rename(record.home / f"worktree-late-{files.token(3)}")


def _remove_home(site: Site, record: Record) -> None:
    _keep_late_files(site, record)
    if not home.is_ours(site, record):
        stranger = record.home if record.home.exists() else None
    else:
        stranger = (
            record.worktree if record.slot and files.is_real_folder(record.worktree) else None
        )
    if stranger:
        site.warn(f"{stranger} is not provably ours, so the folder was left in place", record.name)
    save.confirm_home(site, record, catalog.of_operation(site, record))
    if stranger == record.worktree:
        # Without its identity, it is a plain folder. Emptying it could not be done in one rename.
        (record.home / identity.FILE).unlink(missing_ok=True)
    else:
        home.remove(site, record)


def _settle_branch(site: Site, record: Record) -> None:
    archive, branch = catalog.of_operation(site, record), str(record.branch)
    tip = refs.tip(site.repo, branch)
    if tip and tip == archive.tip and _is_spent(site, record, tip):
        with locks.repo(site, f"deleting the branch {branch}"):
            if not worktree_commands.holders(site.repo, branch, site.main):
                if any(key.rpartition(".")[0] == f"branch.{branch}" for key in site.git_config):
                    gitconfig.edit(site.common, "--remove-section", f"branch.{branch}")
                refs.delete(site.repo, refs.HEADS + branch, tip)
                tip = None
    worktree.unguard(site, record)
    catalog.save(site, replace(archive, branch_kept=tip is not None))


def _is_spent(site: Site, record: Record, tip: str) -> bool:
    """Whether the branch can go. One that the agent only borrowed, and never moved, is not ours."""
    if record.branch == site.main_branch or (record.reused_branch and tip == record.base):
        return False
    main = refs.tip(site.repo, site.main_branch)
    return bool(main and trees.is_merged(site.repo, tip, main))
