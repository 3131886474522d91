"""`gc`: the only command that destroys saved work."""

import time
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import kept_dependencies
from agenthome.errors import InputError, RefusedError
from agenthome.git import merged_work, refs
from agenthome.project import permissions, site
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import events, locks, task_store
from agenthome.project.store.events import EventKind
from agenthome.results.agents import Collected
from agenthome.util import files, trash

_DAY = 86_400


def collect(teams: Teams, older_than: float, *, dry_run: bool) -> list[Collected]:
    """Remove old archives. Returns each readable archive, and whether it was removed."""
    if not older_than >= 0:
        raise InputError("usage", f"{older_than} is not a number of days", "Use 0 or more.")
    return [result for context in teams.all for result in _collect(context, older_than, dry_run)]


def _collect(context: Context, older_than: float, dry_run: bool) -> list[Collected]:
    if not dry_run:
        permissions.require(context, Permission.GC)
    events.trim(context, older_than, dry_run=dry_run)
    results = []
    for archive in catalog.readable(context):
        folder = catalog.folder(context, archive.id)
        size = sum(info.st_size for _, info in files.walk(folder))
        age = datetime.now(UTC) - datetime.fromisoformat(archive.created)
        removed = age.total_seconds() >= older_than * _DAY and not _is_in_use(context, archive)
        if removed and not dry_run:
            removed = _remove(context, archive)
        name = archive.record.name
        results.append(Collected(name, archive.kind, folder, archive.created, size, removed))
    if not dry_run:
        _remove_leftovers(context, older_than)
        _remove_old_refs(context)
        if kept_dependencies.load(context):
            with suppress(RefusedError), locks.held(context, "land", "removing dependencies", 0):
                kept_dependencies.discard(context)
        trash.empty(context.store, wait=True)
        for warning in trash.warnings(context.store):
            context.warn(warning)
    return results


def _remove_old_refs(context: Context) -> None:
    """Remove the refs that keep an agent's commits, once their agent's records are gone."""
    folders = [merged_work.SUBMITTED, merged_work.MERGED, merged_work.REJECTED]
    folders += [site.FETCHED, site.SHARED]
    for ref in refs.listing(context.repo, *folders) if context.has_repo else ():
        owner = ref.split("/")[3]  # A submitted revert belongs to no agent.
        if owner != "reverts" and not (context.store / "state" / owner).exists():
            refs.delete(context.repo, ref)


def _is_in_use(context: Context, archive: Archive) -> bool:
    """Whether an unfinished operation needs the archive. Assume so if the record is unreadable."""
    try:
        agent = context.find_agent(archive.record.name)
    except InputError:
        return True
    return bool(agent and agent.operation and agent.operation.archive == archive.id)


def _remove(context: Context, archive: Archive) -> bool:
    name = archive.record.name
    with locks.agent(context, name, "removing an archive of"):
        if _is_in_use(context, archive):
            return False
        # Mark it partial first, so that it is not offered for restoring if gc is killed half-way.
        catalog.save(context, archive.replace(kind="partial"))
        catalog.remove(context, archive)
        agent = Agent(context, archive.record)
        events.append_for(agent, EventKind.ARCHIVE_REMOVED, archive.id)
        if archive.record.id not in _ids_in_use(context, name):
            trash.discard(context.store, agent.state_folder)
    return True


def _ids_in_use(context: Context, name: str = "*") -> Container[str]:
    """The ids of the agents that are live or archived. Several may have had the same name."""
    live, bad_records = context.scan_agents()
    saved, bad_archives = catalog.scan(context, name)
    if bad_records or bad_archives:  # Their ids are unknown, so keep every state folder.
        return {path.name for path in context.store.glob("state/*")}
    return {agent.id for agent in live} | {archive.record.id for archive in saved}


def _remove_leftovers(context: Context, older_than: float) -> None:
    """Remove the old logs and tasks of agents that are gone, such as one whose add failed."""
    folders = list(context.store.glob("state/*"))
    if not folders and not (context.store / "tasks").exists():
        return
    with locks.repo(context, "removing old logs"):
        in_use = _ids_in_use(context)
        for folder in folders:
            is_needed = folder.name in in_use or folder.name.startswith("landing-")
            if not is_needed and _is_old(folder, older_than):
                trash.discard(context.store, folder)
        for file in context.store.glob("tasks/*.json"):
            with suppress(InputError):
                task = task_store.TASKS.read(file) if _is_old(file, older_than) else None
                if task and task.order is None and task.attempts[0].agent_id not in in_use:
                    file.unlink()


def _is_old(path: Path, days: float) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime >= days * _DAY
