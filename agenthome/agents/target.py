"""Choosing the branch that an agent's work is for, from the one that it starts on."""

from agenthome.agents.archive import catalog
from agenthome.errors import InputError, RefusedError, did_you_mean
from agenthome.git import refs, upstream
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import lands
from agenthome.project.store.lands import Revert
from agenthome.project.store.records import Record
from agenthome.util.text import cut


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
    owner = _owner_of(context, branch, team)
    return owner.lands_on if owner else branch


def require_landable(context: Context, branch: str) -> None:
    """Check what `--into` names."""
    branches = refs.branches(context.repo)
    if branch not in branches:
        hint = did_you_mean(branch, branches, "Create it, or check --into.")
        raise InputError("unknown_branch", f"there is no local branch '{branch}' to land on", hint)
    for agent in context.agents():
        if agent.record.branch == branch:
            message = f"'{branch}' is {agent.name}'s branch, so no work lands on it"
            raise RefusedError("branch_exists", message, "Choose another with --into.")


def _owner_of(context: Context, branch: str, team: list[Agent]) -> Record | None:
    """The agent, live or retired, whose branch this is."""
    live = [other.record for other in team]
    retired = [a.record for a in catalog.scan(context)[0] if not a.record.reused_branch]
    return next((record for record in (*live, *retired) if record.branch == branch), None)


def note_reverted_base(agent: Agent, base: str) -> None:
    """An agent that starts from reverted work is to fix it, and so its land must have all of it.

    Not so if the base only happens to lack the revert, as a tag or the remote's main may.
    """

    def add(revert: Revert) -> Revert:
        return revert.replace(started_from_it=(*revert.started_from_it, agent.id))

    for revert in lands.reverts(agent.context):
        is_meant = revert.undone_at and _means_work_of(agent, refs.name_in(base), revert)
        if is_meant and not lands.landed_again(agent.context, revert):
            lands.update_revert(agent.context, revert.land, add)
            why = cut(revert.explanation, 200)
            agent.note(f"its land will bring back the work in its base, which was {why}")


def _means_work_of(agent: Agent, name: str, revert: Revert) -> bool:
    """Whether `name`, the agent's base, is the land's commit or its author's branch as it was."""
    repo, start, land = agent.repo, agent.checkout.base, revert.land
    if name != land.record.branch:
        is_commit_id = start.startswith(name.lower())
        return is_commit_id and start in (land.after, land.work)
    has_revert = refs.is_ancestor(repo, str(revert.undone_at), start)
    return refs.is_ancestor(repo, land.work, start) and not has_revert


def create_if_remote(agent: Agent, base: str | None) -> None:
    """After `--base origin/release`, the work needs a local `release` to land on."""
    branch = agent.record.lands_on
    if base and branch and not refs.tip(agent.repo, branch):
        git(agent.repo, "branch", "--track", "--", branch, refs.name_in(base))
        agent.note(f"made the local branch '{branch}', for its work to land on")
