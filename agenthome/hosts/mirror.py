"""The lead's copy of what a host last said about an agent.

The task and its reports are stored where a local agent's are, so that most code reads them alike.
An agent can change anything on its host. So a snapshot may write only that agent's own files, and
never its record, which has its lease.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.hosts import protocol
from agenthome.hosts.protocol import Snapshot, Watched, Window, Workspace
from agenthome.state import events, identity, jsonfile, locks, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind as Kind
from agenthome.state.task_store import Assignment, TaskState
from agenthome.util import files

# The lead logs the other kinds itself.
_HOSTS_EVENTS = {
    *(Kind.STARTED, Kind.STOPPED, Kind.WAITING, Kind.IDLE, Kind.MESSAGED, Kind.SYNCED),
    *(Kind.ASSIGNED, Kind.BLOCKED, Kind.CANCELLED, Kind.DELIVERED, Kind.VERIFIED, Kind.FAILED),
    *(Kind.REFRESHED, Kind.RESET),
}
_TASK_ID = re.compile(r"\d{8}T\d{6}-[0-9a-f]+")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_OUT_OF_MEMORY = "one of its processes ran out of memory, which its host's `memory` limits"
OUTDATED = "its host lacks this release of agenthome; `agenthome host setup` puts it there"
_NOT_FROM_HOST = (identity.FOLDER, "worktree")


@dataclass(frozen=True)
class Mirror:
    serial: int = 0
    """Counts the changes, so that a slow glance does not overwrite newer news."""
    workspace: Workspace | None = None
    events_from: int | None = None
    files: dict[str, str] = field(default_factory=dict)
    memory_kills: int = 0
    is_down: bool = False
    """Whether `team down` has stopped its container or Pod."""
    is_stopped: bool = False
    """Whether its container or Pod is not running, for any reason."""
    interruption: str | None = None
    """Why that stopped by itself. It is kept until the agent runs again."""
    problem: str | None = None
    """Why nothing is known of it now."""

    @property
    def was_interrupted(self) -> bool:
        """Whether its container or Pod stopped under a running agent."""
        last = self.workspace.window if self.workspace else Window()
        return bool(self.interruption and last.should_run and not self.is_down)

    @property
    def why_stopped(self) -> str | None:
        """None unless its container or Pod has stopped by itself, and is stopped still."""
        return self.interruption if self.is_stopped else None

    @property
    def window(self) -> Window:
        last = self.workspace.window if self.workspace else Window()
        if self.problem:
            return replace(last, activity="unknown", since=None, detail=self.problem)
        if self.is_down:
            return replace(last, activity="stopped", should_run=False)
        if self.is_stopped or (self.interruption and last.should_run):
            return replace(last, activity="stopped", since=None, detail=self.interruption)
        if last.failed and self.memory_kills:
            return replace(last, detail=f"{last.detail}; {_OUT_OF_MEMORY}")
        return last


def load(context: Context, record: Record) -> Mirror:
    with suppress(InputError):  # The next answer replaces a damaged file.
        return jsonfile.load(_path(context, record), Mirror) or Mirror()
    return Mirror(problem="its host has not been asked yet")


def watched(context: Context, record: Record) -> Watched:
    known = load(context, record)
    head = known.workspace.head if known.workspace and not record.operation else None
    return Watched(record.name, record.id, known.events_from, known.files, head)


def forget(context: Context, record: Record) -> None:
    _path(context, record).unlink(missing_ok=True)


def change(context: Context, record: Record, **fields: object) -> None:
    with _locked(context, record):
        old = load(context, record)
        _save(context, record, old, replace(old, **fields))  # type: ignore[arg-type]


def mark_stopped(context: Context, record: Record, why: str) -> None:
    with _locked(context, record):
        old = load(context, record)
        new = replace(old, is_stopped=True, problem=None, interruption=None if old.is_down else why)
        _save(context, record, old, new)
        if new.was_interrupted and not old.was_interrupted:
            events.append(context, Kind.STOPPED, why, record)


def remember_failure(context: Context, record: Record, error: AgenthomeError) -> None:
    with suppress(AgenthomeError, OSError):
        if error.code == "host_stopped":
            mark_stopped(context, record, str(error.details["why"]))
        else:
            problem = OUTDATED if error.code == "release_missing" else error.message
            change(context, record, problem=problem)


def apply(
    context: Context, record: Record, snapshot: Snapshot, if_serial: int | None = None
) -> None:
    with _locked(context, record):
        old = load(context, record)
        if if_serial not in (None, old.serial):
            return
        new = replace(old, is_down=False, is_stopped=False, problem=None)
        if old.events_from is None:
            new = replace(new, events_from=snapshot.events_end)
        if snapshot.workspace is None:
            problem = snapshot.problem.message if snapshot.problem else None
            _save(context, record, old, replace(new, problem=problem))
            return
        workspace = _checked(record, snapshot.workspace)
        if snapshot.assignment:
            _store_task(context, record, snapshot.assignment)
        _remove_from_home(context, record, old.files.keys() - snapshot.files.keys())
        store_files(context, record, snapshot.contents)
        _log(context, record, snapshot, old)
        # On an SSH host, the count is that of the whole machine.
        kills = snapshot.memory_kills if record.host and not record.host.settings.is_shared else 0
        if kills > old.memory_kills:
            context.warn(_OUT_OF_MEMORY, record.name)
        new = replace(
            new,
            workspace=workspace,
            events_from=max(snapshot.events_end, new.events_from or 0),
            files=snapshot.files,
            memory_kills=kills,
            interruption=old.interruption if workspace.window.activity == "stopped" else None,
        )
        _save(context, record, old, new)


def store_files(context: Context, record: Record, contents: dict[str, bytes]) -> None:
    for name, content in contents.items():
        if path := _destination(context, record, name):
            with suppress(IsADirectoryError, NotADirectoryError, FileExistsError):
                files.write(path, content, 0o666 if name.startswith("home/") else 0o600)


def _destination(context: Context, record: Record, name: str) -> Path | None:
    top, *parts = name.split("/")
    if not (parts and files.is_plain_path(name)):
        return None
    path = "/".join(parts)
    if path.startswith("inbox/review-") and not _was_asked_for(context, record, parts[-1]):
        return None
    if top == "state" and any(fnmatchcase(path, pattern) for pattern in protocol.CARRIED_STATE):
        return context.state_folder(record) / path
    if top == "reports" and len(parts) == 1:
        return context.store / "reports" / record.name.lower() / path
    is_reserved = parts[0].lower() in _NOT_FROM_HOST
    if top == "home" and not is_reserved and (record.home / identity.FILE).exists():
        return record.home / path
    return None


def _was_asked_for(context: Context, record: Record, verdict_file: str) -> bool:
    """A verdict's file is named after the id of the agent whose work it is about."""
    author_id = verdict_file.removeprefix("review-").partition("-")[0]
    request = files.read(context.state_folder(record) / "review-request.json") or b""
    return files.as_bytes(f'"author_id": "{author_id}"') in request


def _remove_from_home(context: Context, record: Record, names: set[str]) -> None:
    for name in (name for name in names if name.startswith(("home/reports/", "home/TASK.md"))):
        if (path := _destination(context, record, name)) and path.is_file():
            path.unlink()


def _checked(record: Record, workspace: Workspace) -> Workspace:
    """These ids are given to git."""
    if all(map(_COMMIT.fullmatch, filter(None, (workspace.tip, workspace.head, workspace.base)))):
        return workspace
    raise _invalid(record, "commit")


def _store_task(context: Context, record: Record, assignment: Assignment) -> None:
    task = assignment.task
    if not _TASK_ID.fullmatch(task.id) or task.status not in tuple(TaskState):
        raise _invalid(record, "task")
    stored = task_store.load(context, task.id)
    if stored and stored.agent_id != record.id:
        raise _invalid(record, "task")
    if stored and stored.status == TaskState.LANDED:  # The host may not have been told yet.
        task = stored
    elif task.status == TaskState.LANDED:  # Only the lead lands work.
        task = replace(task, status=stored.status if stored else TaskState.ASSIGNED.value)
    if (wanted := replace(assignment, task=task)) != task_store.assignment(context, record):
        task_store.save_assignment(context, record, wanted)


def _log(context: Context, record: Record, snapshot: Snapshot, old: Mirror) -> None:
    """Two answers may have the same events, so each has its place in the host's log."""
    for position, event in snapshot.events:
        if position >= (old.events_from or 0) and event.kind in _HOSTS_EVENTS:
            events.append_from_host(context, replace(event, agent=record.name))


def _invalid(record: Record, what: str) -> RefusedError:
    hint = f"Look at it with `agenthome exec {record.name}`, or retire it with --force."
    return RefusedError("invalid_answer", f"{record.name}'s host named an invalid {what}", hint)


def _save(context: Context, record: Record, old: Mirror, new: Mirror) -> None:
    if new != old:
        jsonfile.save(_path(context, record), replace(new, serial=old.serial + 1))


def _locked(context: Context, record: Record) -> locks.Held:
    return locks.held(context, f"mirror-{record.name.lower()}", f"updating {record.name}", 30)


def _path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "host.json"
