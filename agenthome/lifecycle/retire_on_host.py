"""Retiring an agent that is on a host. Nothing is deleted there before its archive is here.

A function whose name ends in `_there` runs on the host.
"""

from dataclasses import dataclass, replace
from functools import partial

from agenthome.archive import catalog, from_host, keep_objects, save
from agenthome.errors import RefusedError
from agenthome.git import layout, refs
from agenthome.hosts import branch, call, lookup, mirror
from agenthome.lifecycle import host_steps, retire_checks, retire_local
from agenthome.results.agents import Agent
from agenthome.sessions.agent_summary import describe
from agenthome.state import journal
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.journal import Step, StepName
from agenthome.tasks import reviews
from agenthome.util import files
from agenthome.workspace import home, moved_repo

_WITH_AGENT = (StepName.BRING_HOME, StepName.RETIRE_ON_HOST)
WITH_HOST = (*_WITH_AGENT, StepName.CLEAR_HOST)


@dataclass(frozen=True)
class _Request:
    name: str
    agent_id: str
    force: bool
    removes_machine: bool


def preview(context: Context, record: Record, force: bool) -> Agent:
    retire_checks.require_allowed(context, record)
    there = None
    if _may_be_on_host(record) and not is_resumed(record):
        _check_revision(context, record, force)
        there = call.run(context, record, _preview_there, _request(record, force))
    planned = record if is_resumed(record) else replace(record, operation=None)
    steps = journal.pending(planned, _steps(force))
    agent = replace(describe(context, record, steps), state="retired")
    return replace(agent, branch_kept=there.branch_kept, dropped=there.dropped) if there else agent


def retire(context: Context, record: Record, force: bool) -> Agent:
    """The caller holds the agent's lock."""
    retire_checks.require_allowed(context, record)
    record = moved_repo.repair(context, record)
    if not is_resumed(record):
        _check_revision(context, record, force)
        is_new = record.operation is not None
        is_saved = _may_be_on_host(record) and call.run(
            context, record, _save_there, _request(record, force), may_be_absent=is_new
        )
        is_untouched = not _may_be_on_host(record) and lookup.machine_of(context, record).is_shared
        skipped = () if is_saved else WITH_HOST if is_untouched else _WITH_AGENT
        record = begin(context, record, "retired" if is_saved else "partial", skipped)
    return finish(context, record, force)


def is_resumed(record: Record) -> bool:
    return record.operation is not None and record.operation.kind == "retire"


def _may_be_on_host(record: Record) -> bool:
    return record.operation is None or StepName.PREPARE_HOST in record.operation.done


def _check_revision(context: Context, record: Record, force: bool) -> None:
    """Any call that takes the host's record refuses an older copy of the workspace."""
    if not (force or record.operation):
        try:
            call.touch(context, record)
        except RefusedError as error:
            if error.code != "workspace_missing":  # Its archive may still be there.
                raise


def begin(context: Context, record: Record, kind: str, done: tuple[str, ...]) -> Record:
    archive = catalog.create(context, record, kind)
    tip = refs.tip(context.repo, context.checkout(record).branch)
    keep_objects.pin(context.common, None, tip, catalog.REFS + archive.id)
    catalog.save(context, replace(archive, tip=tip))
    return journal.begin(context, record, Operation("retire", done, archive.id))


def finish(context: Context, record: Record, force: bool) -> Agent:
    steps = _steps(force)
    finished = journal.run(context, record, steps)
    mirror.forget(context, record)
    return retire_local.conclude(context, finished, journal.pending(record, steps))


def _steps(force: bool) -> list[Step]:
    return [
        Step(StepName.BRING_HOME, _bring_home),
        Step(StepName.RETIRE_ON_HOST, partial(_retire_on_host, force=force)),
        Step(StepName.CLEAR_HOST, host_steps.clear_host),
        Step(StepName.REMOVE_HOME, _remove_local_home),
        Step(StepName.DELETE_MERGED_BRANCH, retire_local.delete_branch_if_merged),
    ]


def _bring_home(context: Context, record: Record) -> None:
    before = catalog.of_operation(context, record)
    from_host.bring_home(context, record, before)
    reviews.collect(context, record)
    tip = catalog.of_operation(context, record).tip
    if tip:
        branch.move(context, record, tip)
    if before.tip and not (tip and refs.is_ancestor(context.repo, before.tip, tip)):
        kept = f"the archive also keeps {before.tip[:10]}, where its branch was when last fetched"
        context.warn(kept, record.name)


def _retire_on_host(context: Context, record: Record, force: bool) -> None:
    """The host saves again whatever has changed since, so the archive is checked once more."""
    call.run(context, record, _retire_there, _request(record, force))
    _bring_home(context, record)


def _remove_local_home(context: Context, record: Record) -> None:
    if home.belongs_to_agent(context, record):
        save.save_local_home(context, record, catalog.of_operation(context, record))
    home.remove(context, record)


def _request(record: Record, force: bool) -> _Request:
    assert record.host
    return _Request(record.name, record.id, force, not record.host.settings.is_shared)


def _find_there(context: Context, request: _Request) -> Record | None:
    record = retire_local.find(context, request.name, force=True)
    if record is None or record.id != request.agent_id:
        return None
    if request.removes_machine:
        _require_nothing_else(context, record)
    return record


def _require_nothing_else(context: Context, record: Record) -> None:
    """A local retirement leaves these in place. Here, they would go with the machine."""
    for git_dir, folder in layout.linked_worktrees(context.common).items():
        if git_dir.name != record.slot and layout.point_to_each_other(folder, git_dir):
            hint = (
                "Commit its work on a branch, which is saved. Then run "
                f"`agenthome exec {record.name} -- git worktree remove` with its path."
            )
            raise RefusedError("other_worktree", f"{folder} is another worktree of this repo", hint)
    if not home.belongs_to_agent(context, record) and any(record.home.glob("*")):
        hint = (
            "Copy out what you need, with `podman cp` or `kubectl cp`. "
            "Then delete its container or its claim, and write it off."
        )
        message = f"{record.home} has lost its identity file, so it cannot be saved"
        raise RefusedError("home_damaged", message, hint)


def _set_aside_replaced_worktree(context: Context, record: Record) -> None:
    """If git no longer knows the folder as the worktree, have it saved as a part of the home."""
    is_replaced = files.is_real_folder(record.worktree) and any(record.worktree.iterdir())
    if (
        is_replaced
        and home.belongs_to_agent(context, record)
        and not save.worktree_is_present(context, record)
    ):
        retire_checks.require_no_other_worktree(context, record)
        name = f"worktree-replaced-{files.random_hex(3)}"
        record.worktree.rename(record.home / name)
        context.warn(f"its worktree was replaced, and is saved in its home as {name}", record.name)


def _preview_there(context: Context, request: _Request) -> Agent | None:
    record = _find_there(context, request)
    return retire_local.preview(context, record.name, force=request.force) if record else None


def _save_there(context: Context, request: _Request, may_be_absent: bool) -> bool:
    """Returns whether there is an archive to bring home."""
    if record := _find_there(context, request):
        if request.force:
            _set_aside_replaced_worktree(context, record)
        retire_local.save_only(context, record.name, force=request.force)
    is_saved = has_archive_there(context, request.name, request.agent_id)
    if not (is_saved or may_be_absent):
        raise RefusedError("workspace_missing", "its host does not have its workspace", "")
    return is_saved


def has_archive_there(context: Context, name: str, agent_id: str) -> bool:
    return any(a.kind != "reset" for a in from_host.own_archives(context, name, agent_id))


def _retire_there(context: Context, request: _Request) -> None:
    if record := _find_there(context, request):
        _set_aside_replaced_worktree(context, record)
        retire_local.retire(context, record.name, force=request.force)
