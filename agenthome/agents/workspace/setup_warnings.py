"""Things about a project that would quietly not work for its agents."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from agenthome.errors import short_list
from agenthome.git import objects, refs, upstream
from agenthome.git.runner import git
from agenthome.guard.lease import rules
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.toolchains import pitfalls
from agenthome.results.project import Problem
from agenthome.sessions.process import project_hooks
from agenthome.util.text import count


def homes_inside(context: Context, team: Sequence[Agent]) -> Iterator[Problem]:
    inside = [agent.name for agent in team if context.root in agent.home.parents]
    if inside and context.main_checkout and (harms := pitfalls.with_homes_inside(context.root)):
        message = f"with homes inside the checkout, {'; '.join(harms)}"
        remedy = (
            "Without `homes_dir` or --home, a new home goes beside the checkout. "
            f"Homes do not move, so to have {short_list(inside)} there, retire and add them again."
        )
        yield Problem(None, "tests_scan_homes", message, remedy)


def missing_siblings(context: Context, worktrees: Sequence[Path]) -> Iterator[Problem]:
    """Homes in the same folder have the same problem, so only the first worktree is looked at."""
    if not (context.main_checkout and worktrees):
        return
    for path, manifest in pitfalls.missing_siblings(context.root, worktrees[0]):
        if path not in project_hooks.command(context, "setup"):
            message = f"{manifest} depends on {path}, which is not there from an agent's worktree"
            remedy = f'Start `setup` with: ln -sfn "$AGENTHOME_MAIN/{path}" "{path}"'
            yield Problem(None, "sibling_missing", message, remedy)


def uncommitted_lease(context: Context) -> Iterator[Problem]:
    if not (context.main_checkout and (context.root / rules.FILE).is_file()):
        return
    committed = objects.entry(context.repo, context.main_tip(), rules.FILE)
    if not committed or committed.id != git(context.root, "hash-object", rules.FILE).text:
        in_force = "the committed one is in force" if committed else "it has no effect"
        main = context.main_branch
        message = f"{rules.FILE} is not committed on {main} as it stands, so {in_force}"
        yield Problem(None, "lease_uncommitted", message, "Commit it there.")


def main_out_of_date(context: Context) -> Iterator[Problem]:
    if not context.has_repo:
        return
    ahead, behind, lag = _against_remote(context, context.main_branch)
    if ahead and behind:
        message = f"{lag}, and has diverged from it by {count(ahead, 'commit')}"
        yield Problem(None, "main_diverged", message, "`agenthome pull` says how to fix that.")
    elif behind:
        remedy = "Run `agenthome pull`, then `agenthome sync --all`."
        yield Problem(None, "main_behind", lag, remedy)


def other_targets(context: Context, team: Sequence[Agent]) -> Iterator[Problem]:
    """The branches besides main that these agents' work is for."""
    for branch in sorted({agent.record.lands_on for agent in team if agent.record.lands_on}):
        names = short_list(agent.name for agent in team if agent.record.lands_on == branch)
        if not refs.tip(context.repo, branch):
            message = f"the work of {names} is for the branch '{branch}', which is gone"
            remedy = "Create that branch again, or land the work with --into BRANCH."
            yield Problem(None, "target_missing", message, remedy)
        elif f"branch.{branch}.remote" in context.git_config:
            _, behind, lag = _against_remote(context, branch)
            if behind:
                remedy = f"Bring it up to date with git, since the work of {names} lands there."
                yield Problem(None, "target_behind", lag, remedy)


def _against_remote(context: Context, branch: str) -> tuple[int, int, str]:
    """How far a branch is ahead of what was last fetched and behind it, and the latter in words."""
    remote = upstream.find(context.git_config, branch)
    fetched = remote.fetched_tip(context.repo) if remote else None
    tip = refs.tip(context.repo, branch) if fetched else None
    if not (fetched and tip):
        return 0, 0, ""
    ahead, behind = refs.distances(context.repo, [tip], fetched)[tip]
    return ahead, behind, f"{branch} is {count(behind, 'commit')} behind {remote}"


def warn(context: Context, *found: Iterator[Problem]) -> None:
    for problem in (problem for problems in found for problem in problems):
        context.warn(f"{problem.message}. {problem.remedy}")
