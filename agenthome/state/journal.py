"""The journal: an operation is a list of steps, and the record says which of them are done.

The process can be killed after a step but before the step is recorded, so every step must be safe
to run twice. No cleanup depends on an exception handler alone: after a kill, running the same
command again continues from where it stopped.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from agenthome.errors import AgenthomeError, RefusedError, disk_errors
from agenthome.progress import Event
from agenthome.state import agents, events
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import files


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

    PREPARE_HOST = "prepare the host"
    ADD_ON_HOST = "add it on the host"
    SEND_ARCHIVE = "send the archive to the host"
    RESTORE_ON_HOST = "restore it on the host"
    BRING_HOME = "bring the archive home"
    RETIRE_ON_HOST = "retire it on the host"
    CLEAR_HOST = "clear the host"


class Step(NamedTuple):
    name: StepName
    action: Callable[[Context, Record], Record | None]
    """May return a changed record, which is saved when the step is recorded as done."""
    needed: object = True


def begin(context: Context, record: Record, operation: Operation) -> Record:
    return agents.save(context.store, replace(record, operation=operation))


def operation_of(record: Record) -> Operation:
    assert record.operation is not None
    return record.operation


def mark_setup_start(record: Record) -> Record:
    """Record the time. Files that later steps create do not count as the agent's work."""
    since = files.next_tick(record.home)
    return replace(record, operation=replace(operation_of(record), since=since))


def pending(record: Record, steps: Iterable[Step]) -> tuple[str, ...]:
    done = record.operation.done if record.operation else ()
    return tuple(step.name.value for step in steps if step.needed and step.name not in done)


def run(
    context: Context,
    record: Record,
    steps: list[Step],
    roll_back: Callable[[AgenthomeError], None] | None = None,
) -> Record:
    """Run the steps that are not done yet. The caller must hold the agent's lock.

    If a step fails, `roll_back` gets the chance to undo the operation.
    """
    remaining = pending(record, steps)
    for step in (step for step in steps if step.name in remaining):
        context.emit(Event("step", step.name.value, record.name))
        try:
            with disk_errors():
                record = step.action(context, record) or record
                operation = operation_of(record)
                done = (*operation.done, step.name)
                record = begin(context, record, replace(operation, done=done))
        except AgenthomeError as error:
            error.details |= {"agent": record.name, "step": step.name.value}
            if error.code != "hook_failed":
                error.aftermath = f"{record.name} is incomplete."
            if roll_back:
                roll_back(error)
            _log_if_incomplete(context, record.name, error)
            raise
    return record


def finish(context: Context, record: Record) -> Record:
    return agents.save(context.store, replace(record, operation=None))


def refuse_if_other_operation(record: Record, kind: str) -> None:
    """Refuse to start one operation in the middle of another."""
    if record.operation and record.operation.kind != kind:
        raise unfinished_error(record)


def unfinished_error(record: Record) -> RefusedError:
    kind = operation_of(record).kind
    command = {
        "add": f"team add {record.name}@{record.profile}",
        "reset": f"lease reset {record.name}",
    }.get(kind, f"team {kind} {record.name}")
    hint = f"Finish it with `agenthome {command}`."
    return RefusedError("unfinished", f"{record.name} has an unfinished {kind}", hint)


def _log_if_incomplete(context: Context, name: str, error: AgenthomeError) -> None:
    if (record := agents.find(context.store, name)) and record.operation:
        message = f"its {record.operation.kind} stopped: {error.message}"
        events.append(context, EventKind.INCOMPLETE, message, record)
