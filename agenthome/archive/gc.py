"""`gc`: the only command that destroys saved work."""

import time
from collections.abc import Container
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from agenthome.archive import catalog
from agenthome.archive.catalog import Archive
from agenthome.errors import InputError
from agenthome.state import agents, locks, permissions
from agenthome.state.context import Site
from agenthome.util import files, trash

_DAY = 86_400


@dataclass(frozen=True)
class Collected:
    agent: str
    kind: str
    path: Path
    created: str
    size: int
    removed: bool
    """In a dry run, whether it would be."""


def collect(site: Site, older_than: float, *, dry_run: bool) -> list[Collected]:
    """Every archive that can be read, and whether it was removed."""
    if not older_than >= 0:
        raise InputError("usage", f"{older_than} is not a number of days", "Give 0 or more.")
    if not dry_run:
        permissions.require_lead(site, "destroy saved work")
    found = []
    for archive in catalog.readable(site):
        folder = catalog.folder(site, archive.id)
        size = sum(info.st_size for _, info in files.walk(folder))
        age = datetime.now(UTC) - datetime.fromisoformat(archive.created)
        removed = age.total_seconds() >= older_than * _DAY and not _is_in_use(site, archive)
        if removed and not dry_run:
            removed = _remove(site, archive)
        name = archive.record.name
        found.append(Collected(name, archive.kind, folder, archive.created, size, removed))
    if not dry_run:
        _remove_unowned_logs(site, older_than)
        trash.empty(site.store, wait=True)
        for left in trash.stuck(site.store):
            site.warn(f"{trash.cannot_delete(left)}. {trash.REMEDY}")
    return found


def _is_in_use(site: Site, archive: Archive) -> bool:
    """Whether an unfinished operation needs it, or an unreadable record might."""
    try:
        record = agents.find(site.store, archive.record.name)
    except InputError:
        return True
    return bool(record and record.operation and record.operation.archive == archive.id)


def _remove(site: Site, archive: Archive) -> bool:
    name = archive.record.name
    with locks.agent(site, name, "removing an archive of"):
        if _is_in_use(site, archive):
            return False
        # From here on it is not offered for restoring, even if we are killed.
        catalog.save(site, replace(archive, kind="partial"))
        catalog.remove(site, archive)
        if archive.record.id not in _ids_in_use(site, name):
            trash.discard(site.store, site.state(archive.record))
    return True


def _ids_in_use(site: Site, name: str = "*") -> Container[str]:
    """The agents that are live or can be restored. One name may have been given to several."""
    (live, bad_records), (saved, bad_archives) = agents.scan(site.store), catalog.scan(site, name)
    if bad_records or bad_archives:  # Any state folder may be theirs.
        return {path.name for path in site.store.glob("state/*")}
    return {record.id for record in (*live, *(archive.record for archive in saved))}


def _remove_unowned_logs(site: Site, older_than: float) -> None:
    """Such as those of an add that failed. An add makes its record under the repo lock."""
    if not (folders := list(site.store.glob("state/*"))):
        return
    with locks.repo(site, "removing old logs"):
        in_use = _ids_in_use(site)
        for folder in folders:
            is_old = folder.exists() and time.time() - folder.stat().st_mtime >= older_than * _DAY
            if is_old and folder.name not in in_use and not folder.name.startswith("landing-"):
                trash.discard(site.store, folder)
