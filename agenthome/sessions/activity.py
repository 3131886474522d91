"""What an agent is doing, as its supervisor last recorded it, and whether that needs a person."""

from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import jsonfile
from agenthome.project.store.events import EventKind
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import TaskState
from agenthome.results.agents import Activity
from agenthome.sessions.process.tracking import ProcessId
from agenthome.util.value import Value


class Status(Value):
    activity: Activity
    since: str | None = None
    detail: str | None = None
    failed: bool = False
    """Whether its last turn or its process ended in an error."""
    by_request: bool = False
    """Whether it was stopped with `team down`."""
    supervisor: ProcessId | None = None
    """Tells this launch's status from that of an earlier one."""
    runtime: ProcessId | None = None
    timed_out_after: float | None = None
    """Its timeout in seconds, if that is what stopped it."""


def save(agent: Agent, status: Status) -> None:
    jsonfile.save(_path(agent), status)


def load(agent: Agent, supervisor: ProcessId) -> Status | None:
    with suppress(InputError):  # The supervisor replaces a damaged file at the next change.
        status = jsonfile.load(_path(agent), Status)
        return status if status and status.supervisor == supervisor else None
    return None


def why_person_is_needed(
    status: Status | Session, assignment: Assignment | None, *, has_messages: bool
) -> EventKind | None:
    if status.activity == "waiting":
        return EventKind.WAITING
    if assignment and assignment.state is TaskState.BLOCKED:
        return EventKind.BLOCKED
    is_unfinished = status.failed or bool(
        assignment and assignment.is_open and assignment.state.needs_agent
    )
    is_about_to_go_on = has_messages and not status.failed
    if is_unfinished and status.activity == "idle" and not is_about_to_go_on:
        return EventKind.IDLE
    was_started = status.was_launched if isinstance(status, Session) else True
    if is_unfinished and status.activity == "stopped" and was_started and not status.by_request:
        return EventKind.STOPPED
    return None


def _path(agent: Agent) -> Path:
    return agent.state_folder / "activity.json"
