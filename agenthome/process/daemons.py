"""What an agent's hooks and checks leave running.

The mark in a process's environment usually finds it. But macOS hides the environment of its own
programs, and a daemon can clear its own. So we also record what is still running when a hook ends.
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


def remember(context: Context, record: Record, purpose: str, left: Iterable[ProcessId]) -> None:
    if left := tuple(left):
        jsonfile.save(_path(context, record), _Daemons(_load(context, record) | {purpose: left}))


def known(context: Context, record: Record, *purposes: str) -> list[ProcessId]:
    """Those that were started for these purposes, or with none given, for any."""
    found = _load(context, record)
    return [daemon for purpose in purposes or found for daemon in found.get(purpose, ())]


def stop(context: Context, record: Record, purpose: str = "") -> None:
    """End what was started for this purpose, or with none given, all of the agent's processes."""
    if not belongs_to_another_team(context, record):
        left = known(context, record, *filter(None, [purpose]))
        tracking.stop(tracking.mark(record, purpose), record.home, left)


def forget(context: Context, record: Record) -> None:
    """Drop our lists of the agent's processes, and stop none of them."""
    _path(context, record).unlink(missing_ok=True)
    launch_file(context, record).unlink(missing_ok=True)


def launch_file(context: Context, record: Record) -> Path:
    """Where `team up` records the agent's window and its first process."""
    return context.state(record) / "launch.json"


def belongs_to_another_team(context: Context, record: Record) -> bool:
    """Whether this record came with a copy of the repo, and still names the original's home."""
    owner = identity.read(record.home)
    return bool(
        owner and owner.id == record.id and owner.store != context.store and owner.store.exists()
    )


def _load(context: Context, record: Record) -> dict[str, tuple[ProcessId, ...]]:
    with suppress(InputError):  # Should it be damaged, the mark still finds most of them.
        return (jsonfile.load(_path(context, record), _Daemons) or _Daemons()).by_purpose
    return {}


def _path(context: Context, record: Record) -> Path:
    return context.state(record) / "daemons.json"
