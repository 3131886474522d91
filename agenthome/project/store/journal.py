"""The journal: an operation is a list of steps, and the record says which of them are done.

The process can be killed after a step but before the step is recorded, so every step must be safe
to run twice. No cleanup depends on an exception handler alone: after a kill, running the same
command again continues from where it stopped.
"""

import shlex
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import NamedTuple

from agenthome.errors import AgenthomeError, RefusedError, disk_errors
from agenthome.project.agent import Agent
from agenthome.project.store import events, locks
from agenthome.project.store.events import EventKind
from agenthome.project.store.records import Operation
from agenthome.util import files

RollBack = Callable[[AgenthomeError], None]


class StepName(StrEnum):
    """The values are stored in journals and shown in `steps`, so they can never change."""

    MAKE_HOME = "make the home"
    UNPACK_HOME = "unpack the home"
    IDENTITY_CREATE = "run identity_create"
    CREATE_BRANCH = "create the branch"
    REGISTER_WORKTREE = "register the worktree"
    CHECK_OUT = "check out"
    UNPACK_WORKTREE = "unpack the worktree"
    LINK_MAIN = "link work-main"
    FILL_SUBMODULES = "fill submodules"
    POST_CHECKOUT = "run post-checkout"
    COPY_INCLUDED = "copy included files"
    SETUP = "run setup"
    RECORD_PROVIDED = "note what was provided"
    STOP = "stop the agent"
    TEARDOWN = "run teardown"
    SAVE = "save the work"
    REMOVE_WORKTREE = "remove the worktree"
    UNLINK_MAIN = "unlink work-main"
    IDENTITY_DELETE = "run identity_delete"
    DELETE_SECRETS = "delete the identity"  # Despite the text, the identity file stays.
    REMOVE_HOME = "remove the home"
    DELETE_MERGED_BRANCH = "settle the branch"
    SAVE_ATTEMPT = "save the attempt"
    CLEAR_ATTEMPT = "clear the attempt"
    RETURN_TO_MAIN = "return to main"
    REWRITE_HOME_FILES = "rewrite the managed files"
    SET_FENCE = "set the fence"
    SET_MAIN_LINK = "set work-main"
    SET_GUARD = "set the guard"
    MOVE_WORKTREE = "move the worktree"
    UPDATE_PATHS = "update links and virtualenvs"

    PREPARE_HOST = "prepare the host"
    ADD_ON_HOST = "add it on the host"
    SEND_ARCHIVE = "send the archive to the host"
    RESTORE_ON_HOST = "restore it on the host"
    BRING_HOME = "bring the archive home"
    RETIRE_ON_HOST = "retire it on the host"
    CLEAR_HOST = "clear the host"


class Step(NamedTuple):
    name: StepName
    action: Callable[[Agent], Agent | None]
    """May return a changed agent, which is saved when the step is recorded as done."""
    needed: object = True


class Plan(NamedTuple):
    """How to carry out an operation."""

    steps: list[Step]
    roll_back: RollBack | None = None
    afterwards: Callable[[Agent], None] = lambda agent: None


def begin(agent: Agent, operation: Operation) -> Agent:
    return agent.replace(operation=operation).save()


def operation_of(agent: Agent) -> Operation:
    assert agent.operation is not None
    return agent.operation


def is_in(agent: Agent, kind: str) -> bool:
    """Whether the agent is in the middle of this kind of operation."""
    return agent.operation is not None and agent.operation.kind == kind


def is_running(agent: Agent) -> bool:
    """Whether the agent's operation is being carried out right now, by another command."""
    context = agent.context
    if agent.operation is None or locks.is_agent_held(agent.name):
        return False
    if locks.is_agent_in_use(context, agent.name):
        return True
    if agent.operation.kind not in ("add", "adopt") or agent.operation.done:
        return False
    # An add reserves all of its agents under the repo lock, and then builds a few at a time.
    if locks.is_in_use(context, "repo"):
        return True
    return any(locks.is_agent_in_use(context, a.name) for a in context.agents() if is_in(a, "add"))


def mark_setup_start(agent: Agent) -> Agent:
    """Record the time. Files that later steps create do not count as the agent's work."""
    since = files.next_tick(agent.home)
    return agent.replace(operation=operation_of(agent).replace(since=since))


def pending(agent: Agent, steps: Iterable[Step]) -> tuple[str, ...]:
    done = agent.operation.done if agent.operation else ()
    return tuple(step.name.value for step in steps if step.needed and step.name not in done)


def run(agent: Agent, steps: list[Step], roll_back: RollBack | None = None) -> Agent:
    """Run the steps that are not done yet. The caller must hold the agent's lock.

    If a step fails, `roll_back` gets the chance to undo the operation.
    """
    remaining = pending(agent, steps)
    for step in (step for step in steps if step.name in remaining):
        agent.announce(step.name.value)
        try:
            with disk_errors():
                agent = step.action(agent) or agent
                operation = operation_of(agent)
                agent = begin(agent, operation.replace(done=(*operation.done, step.name)))
        except AgenthomeError as error:
            error.details |= {"agent": agent.name, "step": step.name.value}
            if error.code != "hook_failed" or step.name is StepName.SETUP:
                error.aftermath = f"{agent.name} is incomplete."
            if roll_back:
                roll_back(error)
            left = agent.context.find_agent(agent.name)
            if left and left.operation:
                message = f"its {left.operation.kind} stopped: {error.message}"
                events.append_for(left, EventKind.INCOMPLETE, message)
            raise
    return agent


def complete(agent: Agent, plan: Plan, event: EventKind, message: str) -> Agent:
    """Run what is left of the plan, then end the operation and log it.

    A resumed operation is never rolled back: someone may have worked in the home meanwhile.
    """
    agent = run(agent, plan.steps, None if operation_of(agent).done else plan.roll_back)
    plan.afterwards(agent)
    agent = agent.replace(operation=None).save()
    events.append_for(agent, event, message)
    return agent


def refuse_if_other_operation(agent: Agent, kind: str) -> None:
    """Refuse to start one operation in the middle of another."""
    if agent.operation and agent.operation.kind != kind:
        raise unfinished_error(agent)


def unfinished_error(agent: Agent) -> RefusedError:
    kind = operation_of(agent).kind
    if is_running(agent):
        message = f"the {kind} of {agent.name} is still running"
        return RefusedError("unfinished", message, "Let it finish, then run this again.")
    hint = f"Finish it with `agenthome {finishing_command(agent)}`."
    return RefusedError("unfinished", f"{agent.name} has an unfinished {kind}", hint)


def finishing_command(agent: Agent) -> str:
    """What to type after `agenthome` to finish the agent's operation."""
    kind = operation_of(agent).kind
    return {
        "add": f"team add {agent.name}@{agent.record.profile}",
        "adopt": f"team adopt {shlex.quote(str(agent.record.adopted_from))}",
        "reset": f"lease reset {agent.name}",
    }.get(kind, f"team {kind} {agent.name}")
