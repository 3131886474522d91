"""The branch that an agent was started from with `--base`, if there was one."""

from dataclasses import dataclass
from pathlib import Path

from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context


@dataclass(frozen=True)
class _Base:
    branches: tuple[str, ...] = ()
    """The branch's local name, and its name on the remote if that is different."""


def branches(context: Context, record: Record) -> tuple[str, ...]:
    stored = jsonfile.load(_path(context, record), _Base, "Delete it, then try again.")
    return (stored or _Base()).branches


def save(context: Context, record: Record, names: tuple[str, ...]) -> None:
    if names:
        jsonfile.save(_path(context, record), _Base(names))


def _path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "base.json"
