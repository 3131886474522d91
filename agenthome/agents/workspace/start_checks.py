"""Making sure that an agent's guard is on, before anything runs as that agent."""

from agenthome.agents.workspace import health, worktree
from agenthome.errors import RefusedError
from agenthome.guard import install, interpreter, probe
from agenthome.guard.lease import load_from_main
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import identity


def require_guard(agent: Agent) -> None:
    """Update the guard if it is out of date, and refuse if it still does not work."""
    has_checker = interpreter.hook_python_works(agent.store)
    if not has_checker:  # agenthome may have been reinstalled somewhere else.
        interpreter.record_python(agent.store)
        has_checker = interpreter.hook_python_works(agent.store)
    if not agent.has_worktree:
        return
    if install.is_from_another_release(agent) or _has_stale_headers(agent):
        worktree.install_guard(agent)
    if not agent.context.settings.guard:
        return
    if not probe.is_on(agent):
        message = f"the guard is damaged, or git does not run it in {agent.name}'s worktree"
        raise RefusedError("guard_missing", message, health.DOCTOR_FIX_HINT)
    if not has_checker and load_from_main.for_agent(agent).has_rules:
        message = f"{agent.name}'s lease cannot be checked, since its hooks cannot import agenthome"
        raise RefusedError("python_missing", message, "Install agenthome with pip or pipx.")


def _has_stale_headers(agent: Agent) -> bool:
    """The lead may have set an HTTP header since the agent got its token."""
    return bool(agent.record.token_origin) and not install.is_intact(agent)


def load_startable(context: Context, name: str) -> Agent:
    """The agent, if it is healthy, and the caller may run things as it."""
    agent = health.load_healthy(context, name)
    permissions.require(context, Action.RUN_AS, name)
    here = context.place.home
    if here and here != agent.home and (owner := identity.read(here)) and owner.id == agent.id:
        message = f"{here} is a copy of {agent.name}'s home"
        raise RefusedError("home_copied", message, f"Use the real one, {agent.home}.")
    return agent


def require_ready(agent: Agent) -> None:
    """Call this at the agent's site."""
    health.require_healthy(agent)
    if agent.has_worktree:
        worktree.require_git_acts_here(agent)
    require_guard(agent)
