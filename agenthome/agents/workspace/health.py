"""Whether an agent on disk matches its record.

Only the checks of its branch run git in the agent's worktree. `problems` covers only what is on
this machine, so a function that runs at the agent's site must check again.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from agenthome.agents.workspace import home, moved_repo
from agenthome.errors import RefusedError
from agenthome.git import layout, refs, status
from agenthome.git.runner import git
from agenthome.guard import fence
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import identity, journal
from agenthome.results import project
from agenthome.util import files

DOCTOR_FIX_HINT = "Run `agenthome doctor --fix`."

# Even with these problems, the home and the worktree are still provably the agent's.
_MINOR = ("identity_missing", "fence_missing", "link_missing")


def fixable_problem(agent: str, code: str, message: str) -> project.Problem:
    return project.Problem(agent, code, message, DOCTOR_FIX_HINT, fixable=True)


def problems(agent: Agent) -> list[project.Problem]:
    if agent.operation and not moved_repo.after_move(agent):
        error = journal.unfinished_error(agent)
        return [project.Problem(agent.name, error.code, error.message, error.hint)]
    return disk_problems(agent)


def disk_problems(agent: Agent) -> list[project.Problem]:
    if not home.belongs_to_agent(agent):
        return [_missing_home_problem(agent)]
    return list(_problems_in_home(agent))


def require_healthy(agent: Agent) -> Agent:
    """Refuse to work with an agent that is incomplete or broken."""
    refuse_if_any(problems(agent))
    return agent


def refuse_if_any(candidates: Iterable[project.Problem | None]) -> None:
    for problem in filter(None, candidates):
        raise RefusedError(problem.code, problem.message, problem.remedy)


def serious_problems(all_problems: Iterable[project.Problem]) -> list[project.Problem]:
    return [problem for problem in all_problems if problem.code not in _MINOR]


def require_not_moved(agent: Agent) -> Agent:
    """Refuse to resume an operation if the repo has moved, since the record's paths are stale."""
    return require_healthy(agent) if moved_repo.after_move(agent) else agent


def load_healthy(context: Context, name: str) -> Agent:
    return require_healthy(context.agent(name))


def off_branch_problem(agent: Agent) -> project.Problem | None:
    if not agent.has_worktree:
        return None
    current = refs.points_at(agent.worktree, "HEAD")
    if current == agent.record.branch:
        return None
    where = f"on '{current}'" if current else "on a detached HEAD"
    remedy = f"Run `git switch {agent.record.branch}` in {agent.worktree}."
    if paused := status.paused_operation(agent.checkout.git_dir):
        remedy = f"Finish or abort the {paused} in {agent.worktree}."
    message = f"{agent.name}'s worktree is {where}, not on '{agent.record.branch}'"
    return project.Problem(agent.name, "off_branch", message, remedy)


def require_on_own_branch(agent: Agent) -> Agent:
    refuse_if_any([off_branch_problem(agent)])
    return agent


def require_not_on_other_branch(agent: Agent) -> None:
    """A detached HEAD passes: a reviewer works on one, and so does a paused rebase."""
    if agent.has_worktree and refs.points_at(agent.worktree, "HEAD"):
        require_on_own_branch(agent)


@at_site
def is_only_visiting(agent: Agent) -> bool:
    """Whether the agent has detached its HEAD to look at a commit, and has made none there."""
    if refs.points_at(agent.worktree, "HEAD"):
        return False
    last = git(agent.worktree, "reflog", "-1", "--format=%gs", "HEAD", "--", check=False).text
    return last.startswith("checkout:") and not status.paused_operation(agent.checkout.git_dir)


def _missing_home_problem(agent: Agent) -> project.Problem:
    name = agent.name
    if moved_repo.after_move(agent):
        return fixable_problem(
            name, "repo_moved", f"the repo was moved or copied since {name} was added"
        )
    if moved := _find_moved_home(agent):
        remedy = f"Move it back to {agent.home}."
        return project.Problem(name, "home_moved", f"{name}'s home was moved to {moved}", remedy)
    owner = identity.read(agent.home)
    if owner and owner.id == agent.id and owner.store != agent.store:
        message = f"this repo is a copy, and {name}'s home stays with the original"
        remedy = f"Use {name} there. Here, {_retire_advice(agent)}"
        return project.Problem(name, "home_not_ours", message, remedy)
    if os.path.lexists(agent.home):
        message = f"the folder at {agent.home} is not {name}'s home"
        remedy = f"Put the real one back, or {_retire_advice(agent)}"
        return project.Problem(name, "home_not_ours", message, remedy)
    message = f"{name}'s home, {agent.home}, was deleted or moved"
    if agent.has_worktree and not agent.has_worktree_here:  # None of its work was in that home.
        return fixable_problem(name, "home_missing", message)
    return project.Problem(
        name, "home_missing", message, f"Put it back, or {_retire_advice(agent)}"
    )


def _find_moved_home(agent: Agent) -> Path | None:
    nearby = (
        folder for parent in {agent.context.homes, agent.home.parent} for folder in parent.glob("*")
    )
    for folder in (*filter(None, [agent.context.place.home]), *nearby):
        if folder != agent.home and (owner := identity.read(folder)) and owner.id == agent.id:
            return folder
    return None


def _problems_in_home(agent: Agent) -> Iterator[project.Problem]:
    name = agent.name
    if identity.read(agent.home) is None:
        yield fixable_problem(name, "identity_missing", f"{name}'s home has lost its identity file")
    if agent.context.settings.fence and not fence.is_intact(agent.home):
        problem = fixable_problem(
            name, "fence_missing", f"{name}'s home has lost the .git that keeps git out"
        )
        is_blocked = fence.is_replaced(agent.home)
        yield _blocked_by(agent.home / ".git", problem) if is_blocked else problem
    target = home.main_link_target(agent)
    if target and files.link_target(agent.work_main) != target:
        message = f"{name}'s work-main is not a link to the main checkout"
        problem = fixable_problem(name, "link_missing", message)
        is_blocked = agent.work_main.exists() and not agent.work_main.is_symlink()
        yield _blocked_by(agent.work_main, problem) if is_blocked else problem
    if not agent.has_worktree_here:
        return
    if not os.path.lexists(agent.worktree):
        remedy = f"Put it back, or {_retire_advice(agent)}"
        yield project.Problem(name, "worktree_missing", f"{name}'s worktree is gone", remedy)
    elif not layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        message = f"{agent.worktree} is not the worktree that was made for {name}"
        remedy = f"Put the real one back, or {_retire_advice(agent)}"
        yield project.Problem(name, "worktree_not_ours", message, remedy)


def _blocked_by(path: Path, problem: project.Problem) -> project.Problem:
    return replace(problem, remedy=f"Move {path} away. {DOCTOR_FIX_HINT}", fixable=False)


def _retire_advice(agent: Agent) -> str:
    return f"run `agenthome team retire {agent.name} --force`."
