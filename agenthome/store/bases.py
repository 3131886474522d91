"""The branch that an agent was started from with `--base`, if there was one."""

from dataclasses import dataclass
from pathlib import Path

from agenthome.store import stored
from agenthome.store.records import Record
from agenthome.store.site import Site


@dataclass(frozen=True)
class _Base:
    branches: tuple[str, ...] = ()
    """Its name here and, if that differs, on its remote."""


def branches(site: Site, record: Record) -> tuple[str, ...]:
    return (stored.load(_path(site, record), _Base, "Delete it.") or _Base()).branches


def save(site: Site, record: Record, names: tuple[str, ...]) -> None:
    if names:
        stored.save(_path(site, record), _Base(names))


def _path(site: Site, record: Record) -> Path:
    return site.state(record) / "base.json"
