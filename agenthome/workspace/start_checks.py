"""Making sure that an agent's guard is on, before anything runs as that agent."""

from agenthome import guard
from agenthome.errors import RefusedError
from agenthome.guard import install, probe
from agenthome.lease import from_main
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.workspace import health, worktree


def require_on(site: Site, record: Record) -> None:
    """Bring the guard up to date where that is routine, and refuse if it then does not work."""
    has_checker = guard.can_start_checker(site.store)
    if not has_checker:  # agenthome may have been reinstalled somewhere else.
        guard.note_python(site.store)
        has_checker = guard.can_start_checker(site.store)
    if not record.slot:
        return
    worktree.require_own(site, record)
    if install.is_from_another_release(site, record) or _has_stale_headers(site, record):
        worktree.guard(site, record)
    if not site.settings.guard:
        return
    if not probe.is_on(site, record):
        message = f"git does not run the guard's hooks in {record.name}'s worktree"
        raise RefusedError("guard_missing", message, health.FIX)
    if not has_checker and from_main.of(site, record).binds:
        message = (
            f"{record.name}'s lease cannot be checked, since its hooks cannot import agenthome"
        )
        raise RefusedError("python_missing", message, "Install agenthome with pip or pipx.")


def _has_stale_headers(site: Site, record: Record) -> bool:
    """The lead may have set an HTTP header since the agent got its token."""
    return bool(record.token_origin) and not install.is_intact(site, record)
