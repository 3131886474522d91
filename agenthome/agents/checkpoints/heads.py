"""Putting HEAD, the agent's branches and its stash entries back as a checkpoint has them."""

import fcntl
import os

from agenthome.agents.workspace import worktree
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.results.checkpoints import BranchMove
from agenthome.saving.checkpoints import own_refs, packs
from agenthome.saving.checkpoints.state import Repo, State

_WHY = "agenthome: rewind"


def put_back(agent: Agent, target: State, now: State, repos: list[Repo]) -> None:
    placed = {name for name in target.branches if _put_branch_back(agent, name, target, now)}
    top, *submodules = repos
    is_free = top.head is None and top.branch and not refs.tip(agent.repo, top.branch)
    _set_head(agent, top, top.branch if top.branch in placed or is_free else None)
    for repo in submodules:
        _set_head(agent, repo, repo.branch if _put_submodule_back(agent, repo, now) else None)
    if lost := lost_stashes(target, now):
        _store_stashes(agent, lost)


def lost_stashes(target: State, now: State) -> list[tuple[str, str]]:
    return [entry for entry in target.stashes if entry[0] not in dict(now.stashes)]


def moves(agent: Agent, target: State, now: State) -> tuple[BranchMove, ...]:
    """What `put_back` would do to the branches."""
    found = []
    for name, commit in target.branches.items():
        tip = refs.tip(agent.repo, name)
        if tip == commit or not _may_place(agent, name, commit, tip, now):
            continue
        if tip is None:
            found.append(BranchMove(name, was_deleted=True))
        else:
            sides = git(
                agent.repo, "rev-list", "--left-right", "--count", f"{tip}...{commit}", "--"
            )
            leaving, returning = map(int, sides.text.split())
            found.append(BranchMove(name, leaving, returning))
    return tuple(found)


def _may_place(agent: Agent, name: str, commit: str, tip: str | None, now: State) -> bool:
    is_elsewhere = set(worktree.checkouts_of(agent.context, name)) - {agent.worktree}
    is_own = name == agent.checkout.branch
    may_use = not is_elsewhere and (is_own or name.lower() not in _protected(agent))
    # `now` must have the tip, so that this can be undone.
    may_move = (is_own or name in own_refs.side_branches(agent)) and tip == now.branches.get(name)
    return may_use and (may_move or tip in (None, commit))


def _put_branch_back(agent: Agent, name: str, target: State, now: State) -> bool:
    """Returns whether the branch is now at its commit, and HEAD may point to it."""
    commit, tip = target.branches[name], refs.tip(agent.repo, name)
    if not _may_place(agent, name, commit, tip, now):
        if tip != commit or name == target.repos[0].branch:
            agent.warn(f"'{name}' is not {agent.name}'s to move, so it is left as it is")
        return False
    if tip != commit:
        refs.move(agent.repo, refs.HEADS + name, commit, tip or "", _WHY)
    if tip is None and name != agent.checkout.branch:
        own_refs.note_branch(agent, name, commit)
    return True


def _put_submodule_back(agent: Agent, repo: Repo, now: State) -> bool:
    """The same for a submodule's branch. It moves only if `now` has its tip."""
    if not (repo.branch and repo.head):
        return True
    git_dir, env = packs.in_git_dir(agent, repo)
    ref = refs.HEADS + repo.branch
    tip = git(git_dir, "rev-parse", "--quiet", "--verify", ref, env=env, check=False).text
    saved = (
        other.head
        for other in now.repos
        if (other.git_dir, other.branch) == (repo.git_dir, repo.branch)
    )
    if tip not in ("", repo.head, *saved):
        agent.warn(f"'{repo.branch}' in {repo.prefix} has moved on, so it is left as it is")
        return False
    git(git_dir, "update-ref", "-m", _WHY, ref, repo.head, env=env)
    return True


def _protected(agent: Agent) -> set[str]:
    """In lower case, since a disk may ignore case."""
    records = [other.record for other in agent.context.agents()]
    names = {agent.context.main_branch, *agent.base_branches()}
    names.update(name for record in records for name in (record.branch, record.lands_on) if name)
    return {name.lower() for name in names}


def _set_head(agent: Agent, repo: Repo, branch: str | None) -> None:
    git_dir, env = packs.in_git_dir(agent, repo)
    if branch:
        git(git_dir, "symbolic-ref", "-m", _WHY, "HEAD", refs.HEADS + branch, env=env, shield=True)
    elif repo.head:
        git(
            git_dir, "update-ref", "--no-deref", "-m", _WHY, "HEAD", repo.head, env=env, shield=True
        )


def _store_stashes(agent: Agent, entries: list[tuple[str, str]]) -> None:
    """The guard takes the same lock, since a new entry changes the numbers of the others."""
    descriptor = os.open(agent.context.common / "refs", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for commit, message in entries:
            refs.move(agent.repo, "refs/stash", commit, None, message or _WHY)
    finally:
        os.close(descriptor)
