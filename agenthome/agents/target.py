"""Choosing the branch that an agent's work is for, from the one that it starts on."""

from agenthome.agents.archive import catalog
from agenthome.git import refs, upstream
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store.records import Record


def for_base(agent: Agent, base: str, team: list[Agent]) -> str | None:
    """The branch for work that starts at `base`. None stands for main.

    Work that builds on a teammate's goes where the teammate's goes.
    """
    context = agent.context
    branch = next(iter(refs.branch_names(context.place.checkout or context.repo, base)), None)
    remote = upstream.find(context.git_config, context.main_branch)
    own_or_main = (agent.checkout.branch, context.main_branch, remote and remote.branch, "HEAD")
    if branch is None or branch in own_or_main:
        return None
    owner = owner_of(agent, branch, team)
    return owner.lands_on if owner else branch


def owner_of(agent: Agent, branch: str, team: list[Agent]) -> Record | None:
    """The agent, live or retired, whose branch this is."""
    live = [other.record for other in team]
    retired = [a.record for a in catalog.scan(agent.context)[0] if not a.record.reused_branch]
    return next((record for record in (*live, *retired) if record.branch == branch), None)


def create_if_remote(agent: Agent, base: str | None) -> None:
    """After `--base origin/release`, the work needs a local `release` to land on."""
    branch = agent.record.lands_on
    if base and branch and not refs.tip(agent.repo, branch):
        git(agent.repo, "branch", "--track", "--", branch, refs.name_in(base))
        agent.note(f"made the local branch '{branch}', for its work to land on")
