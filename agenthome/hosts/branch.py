"""The copy, in the lead's repo, of the branch of an agent that is on a host."""

from agenthome.git import refs, worktree_commands
from agenthome.hosts import lookup, mirror
from agenthome.hosts.link import git_link
from agenthome.project.agent import Agent
from agenthome.project.site import FETCHED
from agenthome.project.store import locks


def update(agent: Agent) -> None:
    """Fetch the branch, if the latest snapshot shows that it has moved."""
    workspace, name = mirror.load(agent).workspace, agent.checkout.branch
    if not (workspace and workspace.tip):
        return
    if last_fetched(agent) != workspace.tip:
        machine = lookup.machine_of(agent)
        git_link.fetch(agent.context, machine, {refs.HEADS + name: f"{FETCHED}{agent.id}/branch"})
    if (tip := last_fetched(agent)) and tip != refs.tip(agent.repo, name):
        move(agent, tip)


def last_fetched(agent: Agent) -> str | None:
    """The tip of the agent's own branch, whatever has been done to the copy."""
    return refs.resolve(agent.repo, f"{FETCHED}{agent.id}/branch")


def move(agent: Agent, tip: str) -> None:
    """Move the copy, unless someone is using it here or has committed on it."""
    name, last = agent.checkout.branch, f"{FETCHED}{agent.id}/copied"
    with locks.repo(agent.context, f"updating {agent.name}'s branch"):
        old = refs.tip(agent.repo, name)
        is_ours = old in (None, refs.resolve(agent.repo, last))
        if old == tip:
            pass
        elif not (is_ours or refs.is_ancestor(agent.repo, str(old), tip)):
            warning = f"the branch '{name}' has commits that were made here, and not on its host"
            agent.warn(f"{warning}: rename it, so that it can follow the agent")
            return
        elif worktree_commands.checkouts_of(agent.repo, name, agent.context.main_checkout):
            agent.warn(f"the branch '{name}' is checked out here, so it lags")
            return
        else:
            refs.move(agent.repo, refs.HEADS + name, tip, old or "", "agenthome: from its host")
        refs.move(agent.repo, last, tip, None, "agenthome: from its host")


def mark_as_copy(agent: Agent) -> None:
    """From here on, the branch may be moved to wherever the host's is."""
    if tip := refs.tip(agent.repo, agent.checkout.branch):
        for name in ("branch", "copied"):
            refs.move(agent.repo, f"{FETCHED}{agent.id}/{name}", tip, None, "agenthome")
