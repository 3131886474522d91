"""Retiring an agent that is on a host. Nothing is deleted there before its archive is here.

A function whose name ends in `_there` runs on the host.
"""

from dataclasses import replace
from functools import partial

from agenthome.archive import catalog, from_host, keep_objects, save, tar
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.git import refs
from agenthome.hosts import branch, call, lookup, mirror
from agenthome.lifecycle import host_steps, retire_checks, retire_local
from agenthome.results.agents import Agent
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, journal, locks
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.journal import Step, StepName
from agenthome.tasks import reviews
from agenthome.workspace import home, moved_repo

_WITH_AGENT = (StepName.BRING_HOME, StepName.RETIRE_ON_HOST)
_WITH_HOST = (*_WITH_AGENT, StepName.CLEAR_HOST)


def preview(context: Context, record: Record, force: bool) -> Agent:
    retire_checks.require_allowed(context, record)
    there = None
    if _may_be_on_host(record) and not _is_resumed(record):
        _check_revision(context, record, force)
        there = call.run(context, record, _preview_there, record.name, record.id, force)
    planned = record if _is_resumed(record) else replace(record, operation=None)
    steps = journal.pending(planned, _steps(force))
    agent = replace(describe(context, record, steps), state="retired")
    return replace(agent, branch_kept=there.branch_kept, dropped=there.dropped) if there else agent


def retire(context: Context, record: Record, force: bool) -> Agent:
    """The caller holds the agent's lock."""
    retire_checks.require_allowed(context, record)
    record = moved_repo.repair(context, record)
    if not _is_resumed(record):
        _check_revision(context, record, force)
        is_new = record.operation is not None
        is_saved = _may_be_on_host(record) and call.run(
            context, record, _save_there, record.name, record.id, force, may_be_absent=is_new
        )
        is_untouched = not _may_be_on_host(record) and lookup.machine_of(context, record).is_shared
        skipped = () if is_saved else _WITH_HOST if is_untouched else _WITH_AGENT
        record = _begin(context, record, "retired" if is_saved else "partial", skipped)
    return _finish(context, record, force)


def require_out_of_reach(context: Context, record: Record) -> None:
    try:
        call.touch(context, record)
    except AgenthomeError:
        return
    hint = f"Run `agenthome team retire {record.name}`, which saves its work."
    raise RefusedError("host_reachable", f"{record.name} can still be reached", hint)


def write_off(context: Context, name: str) -> Agent:
    """Retire an agent with what the lead has of it, and touch nothing on its host."""
    with locks.agent(context, name, "writing off"):
        record = agents.get(context.store, name)
        if not _is_resumed(record):
            record = _begin(context, record, "partial" if record.operation else "retired", ())
        operation = journal.operation_of(record)
        if not catalog.of_operation(context, record).sizes:
            _save_what_is_here(context, record)
        done = tuple(dict.fromkeys((*operation.done, *_WITH_HOST)))
        return _finish(context, journal.begin(context, record, replace(operation, done=done)), True)


def _is_resumed(record: Record) -> bool:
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


def _begin(context: Context, record: Record, kind: str, done: tuple[str, ...]) -> Record:
    archive = catalog.create(context, record, kind)
    tip = refs.tip(context.repo, context.checkout(record).branch)
    keep_objects.pin(context.common, None, tip, catalog.REFS + archive.id)
    catalog.save(context, replace(archive, tip=tip))
    return journal.begin(context, record, Operation("retire", done, archive.id))


def _finish(context: Context, record: Record, force: bool) -> Agent:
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
    call.run(context, record, _retire_there, record.name, record.id, force)
    _bring_home(context, record)


def _save_what_is_here(context: Context, record: Record) -> None:
    archive = catalog.of_operation(context, record)
    (record.home / host_steps.NOTE).unlink(missing_ok=True)
    tar.write(catalog.folder(context, archive.id) / catalog.WORKTREE, {}, {})
    archive = catalog.save(context, catalog.with_tar_size(context, archive, catalog.WORKTREE))
    save.save_home(context, record, archive)
    reviews.collect(context, record)


def _remove_local_home(context: Context, record: Record) -> None:
    if home.belongs_to_agent(context, record):
        save.save_local_home(context, record, catalog.of_operation(context, record))
    home.remove(context, record)


def _is_live(context: Context, name: str, agent_id: str) -> bool:
    record = retire_local.find(context, name, force=True)
    return record is not None and record.id == agent_id


def _preview_there(context: Context, name: str, agent_id: str, force: bool) -> Agent | None:
    is_live = _is_live(context, name, agent_id)
    return retire_local.preview(context, name, force=force) if is_live else None


def _save_there(
    context: Context, name: str, agent_id: str, force: bool, may_be_absent: bool
) -> bool:
    """Returns whether there is an archive to bring home."""
    if _is_live(context, name, agent_id):
        retire_local.save_only(context, name, force=force)
    is_saved = any(a.kind != "reset" for a in from_host.own_archives(context, name, agent_id))
    if not (is_saved or may_be_absent):
        raise RefusedError("workspace_missing", "its host does not have its workspace", "")
    return is_saved


def _retire_there(context: Context, name: str, agent_id: str, force: bool) -> None:
    if _is_live(context, name, agent_id):
        retire_local.retire(context, name, force=force)
