"""The steps that restore an agent on a host, from an archive that is on this machine."""

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import worktree
from agenthome.errors import AgenthomeError
from agenthome.git import refs
from agenthome.hosts import branch
from agenthome.hosts.lifecycle import host_steps
from agenthome.hosts.lifecycle.host_steps import Supplied
from agenthome.hosts.link import protocol, supplies
from agenthome.hosts.link.call import Call
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.store.journal import Step, StepName
from agenthome.util import trash


def steps() -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, host_steps.make_local_home),
        Step(StepName.CREATE_BRANCH, _create_branch),
        Step(StepName.PREPARE_HOST, host_steps.prepare_host),
        Step(StepName.SEND_ARCHIVE, _send_archive),
        Step(StepName.RESTORE_ON_HOST, _restore),
    ]


def _create_branch(agent: Agent) -> None:
    tip = catalog.of_operation(agent).tip or agent.context.main_tip()
    worktree.create_branch(agent.context, agent.checkout.branch, tip)
    branch.mark_as_copy(agent)


def _send_archive(agent: Agent) -> None:
    archive, state = catalog.of_operation(agent), agent.state_folder
    for label, ref in (("archive", catalog.REFS + archive.id), ("base", str(agent.record.base))):
        if commit := refs.resolve(agent.repo, ref):
            agent.site.share(label, commit)
    assignment = task_store.assignment(agent)
    small = [path for pattern in protocol.CARRIED_STATE for path in state.glob(pattern)]
    if assignment:
        small += agent.store.glob(f"reports/{agent.name.lower()}/{assignment.task.id}-*")
    folder = catalog.folder(agent.context, archive.id)
    tars = (
        supplies.file(f"{protocol.STORE}/archives/{archive.id}/{n}", folder / n)
        for n in archive.sizes
    )
    parcels = [*tars, *supplies.from_store(agent.context, small)]
    Call(agent, parcels)(_receive_there, archive.replace(record=agent.record))


def _receive_there(context: Context, archive: Archive) -> None:
    """The record keeps its `host`, which marks the archive as one from another machine."""
    agent = host_steps.record_there(context, archive.record).replace(operation=None)
    catalog.save(context, archive.replace(record=agent.record))


def _restore(agent: Agent) -> None:
    try:
        profile = lookup.profile_of(agent)
    except AgenthomeError as error:
        agent.warn(f"its instructions keep their old paths: {error}")
        profile = None
    supplied, parcels = host_steps.pack(agent, profile)
    archive = catalog.of_operation(agent)
    Call(agent, parcels)(_restore_there, agent.name, archive.id, supplied)


def _restore_there(context: Context, name: str, archive_id: str, supplied: Supplied) -> None:
    from agenthome.agents import restore

    live = context.find_agent(name)
    if live is None or live.operation:
        archive = catalog.load(context, archive_id)
        host_steps.unpack_there(Agent(context, archive.record), supplied)
        try:
            restore.from_archive(context, archive, None)
        except AgenthomeError as error:
            error.aftermath = ""  # The lead says what is left.
            raise
    trash.discard(context.store, catalog.folder(context, archive_id))
    trash.empty(context.store)
