"""`gc`: the only command that destroys saved work."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.provision import actor, archives
from agenthome.provision.archives import Archive
from agenthome.store import files, locks, records, trash
from agenthome.store.site import Site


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
        actor.require_lead(site, "destroy saved work")
    found = []
    for archive in archives.readable(site):
        folder = archives.folder(site, archive.id)
        size = sum(info.st_size for _, info in files.walk(folder))
        age = datetime.now(UTC) - datetime.fromisoformat(archive.created)
        removed = age.total_seconds() >= older_than * 86400 and not _is_in_use(site, archive)
        if removed and not dry_run:
            removed = _remove(site, archive)
        name = archive.record.name
        found.append(Collected(name, archive.kind, folder, archive.created, size, removed))
    if not dry_run:
        trash.empty(site.store)
    return found


def _is_in_use(site: Site, archive: Archive) -> bool:
    """Whether an unfinished operation needs it, or an unreadable record might."""
    try:
        record = records.find(site.store, archive.record.name)
    except InputError:
        return True
    return bool(record and record.operation and record.operation.archive == archive.id)


def _remove(site: Site, archive: Archive) -> bool:
    name = archive.record.name
    with locks.agent(site, name, "removing an archive of"):
        if _is_in_use(site, archive):
            return False
        # From here on it is not offered for restoring, even if we are killed.
        archives.save(site, replace(archive, kind="partial"))
        if archive.record.slot:
            refs.delete(site.repo, archives.REFS + archive.id)
        if archives.ids(site, name) == [archive.id] and not records.exists(site.store, name):
            trash.discard(site.store, site.state(archive.record))
        trash.discard(site.store, archives.folder(site, archive.id))
    return True
