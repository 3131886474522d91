"""The steps that restore an agent on a host, from an archive that is on this machine."""

from dataclasses import replace

from agenthome import lifecycle
from agenthome.archive import catalog
from agenthome.archive.catalog import Archive
from agenthome.blueprint import lookup
from agenthome.errors import AgenthomeError
from agenthome.git import refs
from agenthome.hosts import branch, protocol, supplies
from agenthome.hosts.call import Call
from agenthome.lifecycle import host_steps
from agenthome.lifecycle.host_steps import Supplied
from agenthome.state import agents, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.journal import Step, StepName
from agenthome.state.task_store import Assignment
from agenthome.util import trash
from agenthome.workspace import worktree


def steps() -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, host_steps.make_local_home),
        Step(StepName.CREATE_BRANCH, _create_branch),
        Step(StepName.PREPARE_HOST, host_steps.prepare_host),
        Step(StepName.SEND_ARCHIVE, _send_archive),
        Step(StepName.RESTORE_ON_HOST, _restore),
    ]


def _create_branch(context: Context, record: Record) -> None:
    tip = catalog.of_operation(context, record).tip or context.main_tip()
    worktree.create_branch(context, context.checkout(record).branch, tip)
    branch.mark_as_copy(context, record)


def _send_archive(context: Context, record: Record) -> None:
    archive, state = catalog.of_operation(context, record), context.state_folder(record)
    for label, ref in (("archive", catalog.REFS + archive.id), ("base", str(record.base))):
        if commit := refs.resolve(context.repo, ref):
            branch.share(context, record, label, commit)
    assignment = task_store.assignment(context, record)
    small = [path for pattern in protocol.CARRIED_STATE for path in state.glob(pattern)]
    if assignment:
        small += context.store.glob(f"reports/{record.name.lower()}/{assignment.task.id}-*")
    folder = catalog.folder(context, archive.id)
    tars = (
        supplies.file(f"{protocol.STORE}/archives/{archive.id}/{n}", folder / n)
        for n in archive.sizes
    )
    parcels = [*tars, *supplies.from_store(context, small)]
    Call(context, record, parcels)(_receive_there, replace(archive, record=record), assignment)


def _receive_there(context: Context, archive: Archive, assignment: Assignment | None) -> None:
    """The record keeps its `host`, which marks the archive as one from another machine."""
    record = replace(host_steps.record_there(context, archive.record), operation=None)
    catalog.save(context, replace(archive, record=record))
    if assignment:
        task_store.save_assignment(context, record, assignment)


def _restore(context: Context, record: Record) -> None:
    try:
        profile = lookup.profile_of(context, record)
    except AgenthomeError as error:
        context.warn(f"its instructions keep their old paths: {error}", record.name)
        profile = None
    supplied, parcels = host_steps.pack(context, record, profile)
    archive = catalog.of_operation(context, record)
    Call(context, record, parcels)(_restore_there, record.name, archive.id, supplied)


def _restore_there(context: Context, name: str, archive_id: str, supplied: Supplied) -> None:
    live = agents.find(context.store, name)
    if live is None or live.operation:
        archive = catalog.load(context, archive_id)
        host_steps.unpack_there(context, archive.record, supplied)
        try:
            lifecycle.restore.from_archive(context, archive, None)
        except AgenthomeError as error:
            error.aftermath = ""  # The lead says what is left.
            raise
    trash.discard(context.store, catalog.folder(context, archive_id))
    trash.empty(context.store)
