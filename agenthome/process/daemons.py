"""The processes that an agent's hooks and checks leave running.

We can usually find them by the mark in their environment (see `tracking`). But macOS hides the
environment of its system programs, and a daemon can clear its own environment. So we also record
which processes are still running when a hook ends.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agenthome.errors import InputError
from agenthome.process import tracking
from agenthome.process.tracking import ProcessId
from agenthome.state import identity, jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context


@dataclass(frozen=True)
class _Daemons:
    by_purpose: dict[str, tuple[ProcessId, ...]] = field(default_factory=dict)


def remember(context: Context, record: Record, purpose: str, running: Iterable[ProcessId]) -> None:
    if running := tuple(running):
        jsonfile.save(_path(context, record), _Daemons(_load(context, record) | {purpose: running}))


def recorded(context: Context, record: Record, *purposes: str) -> list[ProcessId]:
    """The recorded daemons for these purposes. If no purpose is given, all of them."""
    stored = _load(context, record)
    return [daemon for purpose in purposes or stored for daemon in stored.get(purpose, ())]


def stop(context: Context, record: Record, purpose: str = "") -> None:
    """Stop the agent's processes for this purpose. If no purpose is given, stop all of them."""
    if not belongs_to_another_team(context, record):
        daemons = recorded(context, record, *filter(None, [purpose]))
        tracking.stop(tracking.mark(record, purpose), record.home, daemons)


def forget(context: Context, record: Record) -> None:
    """Delete the records of the agent's processes, without stopping the processes."""
    _path(context, record).unlink(missing_ok=True)
    launch_file(context, record).unlink(missing_ok=True)


def launch_file(context: Context, record: Record) -> Path:
    """Where `team up` records the agent's window and its first process."""
    return context.state_folder(record) / "launch.json"


def belongs_to_another_team(context: Context, record: Record) -> bool:
    """Whether this record came with a copy of the repo, and points to the original's home."""
    owner = identity.read(record.home)
    return bool(
        owner and owner.id == record.id and owner.store != context.store and owner.store.exists()
    )


def _load(context: Context, record: Record) -> dict[str, tuple[ProcessId, ...]]:
    with suppress(InputError):  # If the file is damaged, the mark still finds most daemons.
        return (jsonfile.load(_path(context, record), _Daemons) or _Daemons()).by_purpose
    return {}


def _path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "daemons.json"
