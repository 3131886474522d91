"""The steps that add an agent on a host. The host then adds it as a local agent of its own."""

from functools import partial

from agenthome.agents import add_checks
from agenthome.agents.workspace import worktree
from agenthome.errors import AgenthomeError
from agenthome.hosts import branch
from agenthome.hosts.lifecycle import host_steps
from agenthome.hosts.lifecycle.host_steps import Supplied
from agenthome.hosts.link.call import Call
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.store import journal, locks
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation, Record
from agenthome.results.project import Profile


def steps(agent: Agent, profile: Profile) -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, host_steps.make_local_home),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.operation_of(agent).new_branch),
        Step(StepName.PREPARE_HOST, host_steps.prepare_host),
        Step(StepName.ADD_ON_HOST, partial(_add, profile=profile)),
    ]


def _create_branch(agent: Agent) -> None:
    checkout = agent.checkout
    worktree.create_branch(agent.context, checkout.branch, checkout.base)


def _add(agent: Agent, profile: Profile) -> None:
    base = agent.checkout.base
    agent.site.share("base", base)
    if not branch.last_fetched(agent):
        branch.mark_as_copy(agent)
    supplied, parcels = host_steps.pack(agent, profile)
    Call(agent, parcels)(_add_there, agent.replace(host=None).record, supplied)


def _add_there(context: Context, draft: Record, supplied: Supplied) -> None:
    from agenthome.agents import add

    with locks.repo(context, f"adding {draft.name}"):
        if not context.has_agent(draft.name):
            new = host_steps.record_there(context, draft)
            add_checks.require_free_home_and_branch(new, context.agents())
            journal.begin(new, Operation("add", new_branch=True))
    agent = Agent(context, draft)
    host_steps.unpack_there(agent, supplied)
    try:
        add.build(context, draft.name, lookup.profile_of(agent))
    except AgenthomeError as error:
        error.aftermath = ""  # The lead says what is left.
        raise
