"""The steps that add an agent on a host. The host then adds it as a local agent of its own."""

from dataclasses import replace
from functools import partial

from agenthome import lifecycle
from agenthome.blueprint import lookup
from agenthome.errors import AgenthomeError
from agenthome.hosts import branch
from agenthome.hosts.call import Call
from agenthome.lifecycle import add_checks, host_steps
from agenthome.lifecycle.host_steps import Supplied
from agenthome.results.project import Profile
from agenthome.state import agents, journal, locks
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.journal import Step, StepName
from agenthome.workspace import worktree


def steps(record: Record, profile: Profile) -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, host_steps.make_local_home),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.operation_of(record).new_branch),
        Step(StepName.PREPARE_HOST, host_steps.prepare_host),
        Step(StepName.ADD_ON_HOST, partial(_add, profile=profile)),
    ]


def _create_branch(context: Context, record: Record) -> None:
    checkout = context.checkout(record)
    worktree.create_branch(context, checkout.branch, checkout.base)


def _add(context: Context, record: Record, profile: Profile) -> None:
    base = context.checkout(record).base
    branch.share(context, record, "base", base)
    if not branch.last_fetched(context, record):
        branch.mark_as_copy(context, record)
    supplied, parcels = host_steps.pack(context, record, profile)
    Call(context, record, parcels)(_add_there, replace(record, host=None), supplied)


def _add_there(context: Context, draft: Record, supplied: Supplied) -> None:
    with locks.repo(context, f"adding {draft.name}"):
        if not agents.exists(context.store, draft.name):
            new = host_steps.record_there(context, draft)
            add_checks.require_free_home_and_branch(new, agents.readable(context.store))
            journal.begin(context, new, Operation("add", new_branch=True))
    host_steps.unpack_there(context, draft, supplied)
    try:
        lifecycle.add.build(context, draft.name, lookup.profile_of(context, draft))
    except AgenthomeError as error:
        error.aftermath = ""  # The lead says what is left.
        raise
