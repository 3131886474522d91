"""Making sure that an agent's guard is on, before anything runs as that agent."""

from agenthome.errors import RefusedError
from agenthome.guard import install, interpreter, probe
from agenthome.lease import load_from_main
from agenthome.state import identity, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.workspace import health, worktree


def require_guard(context: Context, record: Record) -> None:
    """Update the guard if it is out of date, and refuse if it still does not work."""
    has_checker = interpreter.hook_python_works(context.store)
    if not has_checker:  # agenthome may have been reinstalled somewhere else.
        interpreter.record_python(context.store)
        has_checker = interpreter.hook_python_works(context.store)
    if not record.has_worktree:
        return
    if install.is_from_another_release(context, record) or _has_stale_headers(context, record):
        worktree.install_guard(context, record)
    if not context.settings.guard:
        return
    if not probe.is_on(context, record):
        message = f"the guard is damaged, or git does not run it in {record.name}'s worktree"
        raise RefusedError("guard_missing", message, health.DOCTOR_FIX_HINT)
    if not has_checker and load_from_main.for_agent(context, record).has_rules:
        message = (
            f"{record.name}'s lease cannot be checked, since its hooks cannot import agenthome"
        )
        raise RefusedError("python_missing", message, "Install agenthome with pip or pipx.")


def _has_stale_headers(context: Context, record: Record) -> bool:
    """The lead may have set an HTTP header since the agent got its token."""
    return bool(record.token_origin) and not install.is_intact(context, record)


def load_startable(context: Context, name: str) -> Record:
    """The agent, if it is healthy and guarded, and the caller may run things as it."""
    record = health.load_healthy(context, name)
    permissions.require(context, Action.RUN_AS, name)
    here = context.place.home
    if here and here != record.home and (owner := identity.read(here)) and owner.id == record.id:
        message = f"{here} is a copy of {record.name}'s home"
        raise RefusedError("home_copied", message, f"Use the real one, {record.home}.")
    return require_ready(context, record)


def require_ready(context: Context, record: Record) -> Record:
    if record.host:  # Its host checks this when it runs anything.
        return record
    if record.has_worktree:
        worktree.require_git_acts_here(context, record)
    require_guard(context, record)
    return record
