"""Whether an agent on disk matches its record.

Only the checks of its branch run git in the agent's worktree. For an agent on a host, `problems`
covers only what is on this machine, so a function that runs there must check again.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git import layout, refs, status
from agenthome.git.runner import git
from agenthome.guard import fence
from agenthome.hosts.dispatch import on_host
from agenthome.results import project
from agenthome.state import agents, identity, journal
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import home, moved_repo

DOCTOR_FIX_HINT = "Run `agenthome doctor --fix`."

# Even with these problems, the home and the worktree are still provably the agent's.
_MINOR = ("identity_missing", "fence_missing", "link_missing")


def fixable_problem(agent: str, code: str, message: str) -> project.Problem:
    return project.Problem(agent, code, message, DOCTOR_FIX_HINT, fixable=True)


def problems(context: Context, record: Record) -> list[project.Problem]:
    if record.operation and not moved_repo.after_move(context, record):
        error = journal.unfinished_error(record)
        return [project.Problem(record.name, error.code, error.message, error.hint)]
    return disk_problems(context, record)


def disk_problems(context: Context, record: Record) -> list[project.Problem]:
    if not home.belongs_to_agent(context, record):
        return [_missing_home_problem(context, record)]
    return list(_problems_in_home(context, record))


def require_healthy(context: Context, record: Record) -> Record:
    """Refuse to work with an agent that is incomplete or broken."""
    refuse_if_any(problems(context, record))
    return record


def refuse_if_any(candidates: Iterable[project.Problem | None]) -> None:
    for problem in filter(None, candidates):
        raise RefusedError(problem.code, problem.message, problem.remedy)


def serious_problems(all_problems: Iterable[project.Problem]) -> list[project.Problem]:
    return [problem for problem in all_problems if problem.code not in _MINOR]


def require_not_moved(context: Context, record: Record) -> Record:
    """Refuse to resume an operation if the repo has moved, since the record's paths are stale."""
    return require_healthy(context, record) if moved_repo.after_move(context, record) else record


def load_healthy(context: Context, name: str) -> Record:
    return require_healthy(context, agents.get(context.store, name))


def off_branch_problem(context: Context, record: Record) -> project.Problem | None:
    if not record.has_worktree:
        return None
    current = refs.points_at(record.worktree, "HEAD")
    if current == record.branch:
        return None
    where = f"on '{current}'" if current else "on a detached HEAD"
    remedy = f"Run `git switch {record.branch}` in {record.worktree}."
    if paused := status.paused_operation(context.checkout(record).git_dir):
        remedy = f"Finish or abort the {paused} in {record.worktree}."
    message = f"{record.name}'s worktree is {where}, not on '{record.branch}'"
    return project.Problem(record.name, "off_branch", message, remedy)


def require_on_own_branch(context: Context, record: Record) -> Record:
    refuse_if_any([off_branch_problem(context, record)])
    return record


def require_not_on_other_branch(context: Context, record: Record) -> None:
    """A detached HEAD passes: a reviewer works on one, and so does a paused rebase."""
    if record.has_worktree and refs.points_at(record.worktree, "HEAD"):
        require_on_own_branch(context, record)


@on_host
def is_only_visiting(context: Context, record: Record) -> bool:
    """Whether the agent has detached its HEAD to look at a commit, and has made none there."""
    if refs.points_at(record.worktree, "HEAD"):
        return False
    last = git(record.worktree, "reflog", "-1", "--format=%gs", "HEAD", "--", check=False).text
    return last.startswith("checkout:") and not status.paused_operation(
        context.checkout(record).git_dir
    )


def _missing_home_problem(context: Context, record: Record) -> project.Problem:
    name = record.name
    if moved_repo.after_move(context, record):
        return fixable_problem(
            name, "repo_moved", f"the repo was moved or copied since {name} was added"
        )
    if moved := _find_moved_home(context, record):
        remedy = f"Move it back to {record.home}."
        return project.Problem(name, "home_moved", f"{name}'s home was moved to {moved}", remedy)
    owner = identity.read(record.home)
    if owner and owner.id == record.id and owner.store != context.store:
        message = f"this repo is a copy, and {name}'s home stays with the original"
        remedy = f"Use {name} there. Here, {_retire_advice(record)}"
        return project.Problem(name, "home_not_ours", message, remedy)
    if os.path.lexists(record.home):
        message = f"the folder at {record.home} is not {name}'s home"
        remedy = f"Put the real one back, or {_retire_advice(record)}"
        return project.Problem(name, "home_not_ours", message, remedy)
    message = f"{name}'s home, {record.home}, was deleted or moved"
    if record.host:
        return fixable_problem(name, "home_missing", message)
    return project.Problem(
        name, "home_missing", message, f"Put it back, or {_retire_advice(record)}"
    )


def _find_moved_home(context: Context, record: Record) -> Path | None:
    nearby = (
        folder for parent in {context.homes, record.home.parent} for folder in parent.glob("*")
    )
    for folder in (*filter(None, [context.place.home]), *nearby):
        if folder != record.home and (owner := identity.read(folder)) and owner.id == record.id:
            return folder
    return None


def _problems_in_home(context: Context, record: Record) -> Iterator[project.Problem]:
    name = record.name
    if identity.read(record.home) is None:
        yield fixable_problem(name, "identity_missing", f"{name}'s home has lost its identity file")
    if context.settings.fence and not fence.is_intact(record.home):
        problem = fixable_problem(
            name, "fence_missing", f"{name}'s home has lost the .git that keeps git out"
        )
        is_blocked = fence.is_replaced(record.home)
        yield _blocked_by(record.home / ".git", problem) if is_blocked else problem
    target = home.main_link_target(context, record)
    if target and files.link_target(record.work_main) != target:
        message = f"{name}'s work-main is not a link to the main checkout"
        problem = fixable_problem(name, "link_missing", message)
        is_blocked = record.work_main.exists() and not record.work_main.is_symlink()
        yield _blocked_by(record.work_main, problem) if is_blocked else problem
    if record.host or not record.has_worktree:
        return
    if not os.path.lexists(record.worktree):
        remedy = f"Put it back, or {_retire_advice(record)}"
        yield project.Problem(name, "worktree_missing", f"{name}'s worktree is gone", remedy)
    elif not layout.point_to_each_other(record.worktree, context.checkout(record).git_dir):
        message = f"{record.worktree} is not the worktree that was made for {name}"
        remedy = f"Put the real one back, or {_retire_advice(record)}"
        yield project.Problem(name, "worktree_not_ours", message, remedy)


def _blocked_by(path: Path, problem: project.Problem) -> project.Problem:
    return replace(problem, remedy=f"Move {path} away. {DOCTOR_FIX_HINT}", fixable=False)


def _retire_advice(record: Record) -> str:
    return f"run `agenthome team retire {record.name} --force`."
