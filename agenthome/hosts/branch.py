"""The copy, in the lead's repo, of the branch of an agent that is on a host."""

from agenthome.git import refs, worktree_commands
from agenthome.hosts import git_link, lookup, mirror
from agenthome.state import locks
from agenthome.state.agents import Record
from agenthome.state.context import Context

# Below each of these, there is a folder of refs for each agent, named by its id.
FETCHED, SHARED = "refs/agenthome/fetched/", "refs/agenthome/shared/"


def update(context: Context, record: Record) -> None:
    """Fetch the branch, if the latest snapshot shows that it has moved."""
    workspace, name = mirror.load(context, record).workspace, context.checkout(record).branch
    if not (workspace and workspace.tip):
        return
    if last_fetched(context, record) != workspace.tip:
        machine = lookup.machine_of(context, record)
        git_link.fetch(context, machine, {refs.HEADS + name: f"{FETCHED}{record.id}/branch"})
    if (tip := last_fetched(context, record)) and tip != refs.tip(context.repo, name):
        move(context, record, tip)


def last_fetched(context: Context, record: Record) -> str | None:
    """The tip of the agent's own branch, whatever has been done to the copy."""
    return refs.resolve(context.repo, f"{FETCHED}{record.id}/branch")


def move(context: Context, record: Record, tip: str) -> None:
    """Move the copy, unless someone is using it here or has committed on it."""
    name, last = context.checkout(record).branch, f"{FETCHED}{record.id}/copied"
    with locks.repo(context, f"updating {record.name}'s branch"):
        old = refs.tip(context.repo, name)
        is_ours = old in (None, refs.resolve(context.repo, last))
        if old == tip:
            pass
        elif not (is_ours or refs.is_ancestor(context.repo, str(old), tip)):
            warning = f"the branch '{name}' has commits that were made here, and not on its host"
            context.warn(f"{warning}: rename it, so that it can follow the agent", record.name)
            return
        elif worktree_commands.checkouts_of(context.repo, name, context.main_checkout):
            context.warn(f"the branch '{name}' is checked out here, so it lags", record.name)
            return
        else:
            refs.move(context.repo, refs.HEADS + name, tip, old or "", "agenthome: from its host")
        refs.move(context.repo, last, tip, None, "agenthome: from its host")


def mark_as_copy(context: Context, record: Record) -> None:
    """From here on, the branch may be moved to wherever the host's is."""
    if tip := refs.tip(context.repo, context.checkout(record).branch):
        for name in ("branch", "copied"):
            refs.move(context.repo, f"{FETCHED}{record.id}/{name}", tip, None, "agenthome")


def share(context: Context, record: Record, label: str, commit: str) -> None:
    """Have a commit sent to the agent's host, if it has one, with the next call."""
    if record.host:
        refs.move(context.repo, f"{SHARED}{record.id}/{label}", commit, None, "agenthome")
