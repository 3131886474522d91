"""Whether an agent on disk matches its record, and whether anything may run as that agent.

`problems` runs no git in the worktree. It covers only what is on this machine, so a function that
runs at the agent's site must check again.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from agenthome.agents.workspace import home, moved_repo, worktree
from agenthome.errors import RefusedError
from agenthome.git import layout, refs, status
from agenthome.git.runner import git
from agenthome.guard import fence, install, interpreter, probe
from agenthome.guard.lease import rules
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import identity, journal, locks
from agenthome.results.project import Problem
from agenthome.util import files

DOCTOR_FIX_HINT = "Run `agenthome doctor --fix`."

# Even with these problems, the home and the worktree are still provably the agent's.
_MINOR = ("identity_missing", "fence_missing", "link_missing")


def fixable_problem(agent: str, code: str, message: str, blocker: Path | None = None) -> Problem:
    """One that `doctor --fix` repairs, once a person has moved any `blocker` away."""
    if blocker:
        return Problem(agent, code, message, f"Move {blocker} away. {DOCTOR_FIX_HINT}")
    return Problem(agent, code, message, DOCTOR_FIX_HINT, fixable=True)


def problems(agent: Agent) -> list[Problem]:
    if agent.operation and not moved_repo.after_move(agent):
        error = journal.unfinished_error(agent)
        can_finish = agent.operation.kind == "adopt"  # Its record has all that the command had.
        return [Problem(agent.name, error.code, error.message, error.hint, fixable=can_finish)]
    return disk_problems(agent)


def disk_problems(agent: Agent) -> list[Problem]:
    if not home.belongs_to_agent(agent):
        return [_missing_home_problem(agent)]
    return list(_problems_in_home(agent))


def require_healthy(agent: Agent) -> Agent:
    """Refuse to work with an agent that is incomplete or broken."""
    refuse_if_any(problems(agent))
    return agent


def refuse_if_any(candidates: Iterable[Problem | None]) -> None:
    for problem in filter(None, candidates):
        raise RefusedError(problem.code, problem.message, problem.remedy)


def serious_problems(all_problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in all_problems if problem.code not in _MINOR]


def require_no_serious_problem(agent: Agent) -> None:
    refuse_if_any(serious_problems(problems(agent)))


def require_not_moved(agent: Agent) -> None:
    """Refuse to resume an operation if the repo has moved, since the record's paths are stale."""
    if moved_repo.after_move(agent):
        require_healthy(agent)


def load_healthy(context: Context, name: str) -> Agent:
    return require_healthy(context.agent(name))


@contextmanager
def locked(context: Context, name: str, permission: Permission, doing: str) -> Iterator[Agent]:
    """Hold the lock of a healthy agent, if the caller may do this to it."""
    context.agent(name)  # Or a wrong name would leave a lock file.
    permissions.require(context, permission, name)
    with locks.agent(context, name, doing):
        yield load_healthy(context, name)


def load_startable(context: Context, name: str) -> Agent:
    """The agent, if it is healthy, and the caller may run things as it."""
    agent = load_healthy(context, name)
    permissions.require(context, Permission.RUN_AS, name)
    here = context.place.home
    if here and here != agent.home and (owner := identity.read(here)) and owner.id == agent.id:
        message = f"{here} is a copy of {agent.name}'s home"
        raise RefusedError("home_copied", message, f"Use the real one, {agent.home}.")
    return agent


def require_ready(agent: Agent) -> None:
    """Call this at the agent's site."""
    require_healthy(agent)
    if agent.has_worktree:
        worktree.require_git_acts_here(agent)
    require_guard(agent)


def require_guard(agent: Agent) -> None:
    """Update the guard if it is out of date, and refuse if it still does not work."""
    has_checker = interpreter.hook_python_works(agent.store)
    if not has_checker:  # agenthome may have been reinstalled somewhere else.
        interpreter.record_python(agent.store)
        has_checker = interpreter.hook_python_works(agent.store)
    if not agent.has_worktree:
        return
    # The lead may have set an HTTP header since the agent got its token.
    has_stale_headers = agent.record.token_origin and not install.is_intact(agent)
    if has_stale_headers or install.is_from_another_release(agent):
        worktree.install_guard(agent)
    if not agent.context.settings.guard:
        return
    if not probe.is_on(agent):
        message = f"the guard is damaged, or git does not run it in {agent.name}'s worktree"
        raise RefusedError("guard_missing", message, DOCTOR_FIX_HINT)
    if not has_checker and rules.for_agent(agent).has_rules:
        message = f"{agent.name}'s lease cannot be checked, since its hooks cannot import agenthome"
        raise RefusedError("python_missing", message, "Install agenthome with pip or pipx.")


def off_branch_problem(agent: Agent) -> Problem | None:
    branch = agent.record.branch
    if branch is None or (current := refs.points_at(agent.worktree, "HEAD")) == branch:
        return None
    where = f"on '{current}'" if current else "on a detached HEAD"
    remedy = f"Run `git switch {branch}` in {agent.worktree}."
    if paused := status.paused_operation(agent.checkout.git_dir):
        remedy = f"Finish or abort the {paused} in {agent.worktree}."
    message = f"{agent.name}'s worktree is {where}, not on '{branch}'"
    return Problem(agent.name, "off_branch", message, remedy)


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


def _missing_home_problem(agent: Agent) -> Problem:
    name = agent.name
    if moved_repo.after_move(agent):
        message = f"the repo was moved or copied since {name} was added"
        return fixable_problem(name, "repo_moved", message)
    if moved := _find_moved_home(agent):
        remedy = f"Move it back to {agent.home}."
        return Problem(name, "home_moved", f"{name}'s home was moved to {moved}", remedy)
    owner = identity.read(agent.home)
    if owner and owner.id == agent.id and owner.store != agent.store:
        message = f"this repo is a copy, and {name}'s home stays with the original"
        return _grave_problem(name, "home_not_ours", message, f"Use {name} there. Here,")
    if os.path.lexists(agent.home) and not files.holds_only_folders(agent.home):
        message = f"the folder at {agent.home} is not {name}'s home"
        return _grave_problem(name, "home_not_ours", message, "Put the real one back, or")
    message = f"{name}'s home, {agent.home}, was deleted or moved"
    if agent.has_worktree and not agent.has_worktree_here:  # None of its work was in that home.
        return fixable_problem(name, "home_missing", message)
    return _deleted_problem(agent, "home_missing", message)


def _deleted_problem(agent: Agent, code: str, message: str) -> Problem:
    if not can_be_rebuilt(agent):
        return _grave_problem(agent.name, code, message, "Put it back, or")
    remedy = "Put it back, or run `agenthome doctor --fix` to rebuild it from its last checkpoint."
    return Problem(agent.name, code, message, remedy, fixable=True)


def can_be_rebuilt(agent: Agent) -> bool:
    """Whether its git dir is left, and has not followed a worktree that git has moved."""
    if not agent.has_worktree_here:
        return False
    git_dir = agent.checkout.git_dir
    is_here = layout.read_pointer(git_dir / "gitdir") == agent.worktree / ".git"
    return is_here and (git_dir / "index").is_file()


def needs_rebuild(agent: Agent) -> bool:
    deleted = ("home_missing", "worktree_missing")
    return can_be_rebuilt(agent) and any(p.code in deleted for p in disk_problems(agent))


def _find_moved_home(agent: Agent) -> Path | None:
    parents = {agent.context.homes, agent.home.parent}
    nearby = (folder for parent in parents for folder in parent.glob("*"))
    for folder in (*filter(None, [agent.context.place.home]), *nearby):
        if folder != agent.home and (owner := identity.read(folder)) and owner.id == agent.id:
            return folder
    return None


def _problems_in_home(agent: Agent) -> Iterator[Problem]:
    name, link = agent.name, agent.work_main
    if identity.read(agent.home) is None:
        yield fixable_problem(name, "identity_missing", f"{name}'s home has lost its identity file")
    if agent.context.settings.fence and not fence.is_intact(agent.home):
        message = f"{name}'s home has lost the .git that keeps git out"
        blocker = agent.home / ".git" if fence.is_replaced(agent.home) else None
        yield fixable_problem(name, "fence_missing", message, blocker)
    target = home.main_link_target(agent)
    if target and files.link_target(link) != target:
        message = f"{name}'s work-main is not a link to the main checkout"
        blocker = link if link.exists() and not link.is_symlink() else None
        yield fixable_problem(name, "link_missing", message, blocker)
    if not agent.has_worktree_here:
        return
    if not os.path.lexists(agent.worktree) or files.holds_only_folders(agent.worktree):
        yield _deleted_problem(agent, "worktree_missing", f"{name}'s worktree is gone")
    elif not layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        message = f"{agent.worktree} is not the worktree that was made for {name}"
        advice = "Put the real one back, or"
        if can_be_rebuilt(agent):
            advice += " move this one away and run `agenthome doctor --fix` to rebuild it, or"
        yield _grave_problem(name, "worktree_not_ours", message, advice)


def _grave_problem(name: str, code: str, message: str, advice: str) -> Problem:
    """A problem whose last resort is to retire the agent."""
    return Problem(name, code, message, f"{advice} run `agenthome team retire {name} --force`.")
