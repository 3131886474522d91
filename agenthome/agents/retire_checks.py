"""Whether an agent may be retired, and which agents `--merged` selects."""

import os
from collections.abc import Iterator

from agenthome.agents.archive import save
from agenthome.agents.workspace import health, home
from agenthome.errors import AgenthomeError, RefusedError, short_list
from agenthome.git import layout, merged_work, refs, status
from agenthome.git.runner import git
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.permissions import Action
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, submissions, task_store
from agenthome.project.store.journal import StepName
from agenthome.sessions import window
from agenthome.sessions.process import daemons, project_hooks, tracking
from agenthome.util import files

# Reflog actions for commits that were made in the worktree, as opposed to fetched or merged.
_COMMIT_ACTIONS = ("commit", "cherry-pick", "revert", "am", "rebase (pick)", "rebase (continue)")


def require_allowed(agent: Agent) -> None:
    if is_caller(agent):
        hint = "Run it from outside that home, or ask a lead."
        raise RefusedError("retiring_self", f"{agent.name} cannot retire itself", hint)
    permissions.require(agent.context, Action.RETIRE)


def check(agent: Agent, *, force: bool) -> None:
    require_allowed(agent)
    require_no_other_worktree(agent)
    _check_removable(agent)
    if force:
        return
    project_hooks.require_trust(agent.context, "teardown", "identity_delete")
    if reasons := list(_reasons_to_refuse(agent)):
        first_code, _ = reasons[0]
        raise RefusedError(
            first_code,
            f"{agent.name} was not retired: {'; '.join(text for _, text in reasons)}",
            "Fix that first, or add --force, which saves everything for `team restore`.",
        )


def is_caller(agent: Agent) -> bool:
    return agent.home in agent.context.caller.homes


def require_no_other_worktree(agent: Agent) -> None:
    """Never delete a worktree that someone else added inside the home, even with --force."""
    worktrees = layout.linked_worktrees(agent.context.common) if agent.context.has_repo else {}
    for git_dir, folder in worktrees.items():
        is_inside = folder.is_relative_to(agent.home) and folder != agent.worktree
        if (
            is_inside
            and git_dir.name != agent.record.slot
            and layout.point_to_each_other(folder, git_dir)
        ):
            hint = "Move it with `git worktree move`, or remove it with `git worktree remove`."
            raise RefusedError("other_worktree", f"{folder} is another worktree of this repo", hint)


def _check_removable(agent: Agent) -> None:
    """A folder is removed by renaming it, which needs write access to it and to its parent."""
    if not home.belongs_to_agent(agent):
        return
    for folder in filter(files.is_real_folder, [agent.home.parent, agent.home, agent.worktree]):
        if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
            message = f"{folder} is not writable, so {agent.name} cannot be removed"
            raise RefusedError("unremovable", message, "Make it writable, then run this again.")
        if folder != agent.home.parent and os.path.ismount(folder):
            message = f"{folder} is a mount point, so {agent.name} cannot be removed"
            raise RefusedError("unremovable", message, "Move its files off that mount first.")


def is_merged_and_idle(agent: Agent) -> bool:
    """Its site is asked last, since that may have to be started."""
    if not agent.has_worktree:
        return False
    try:
        agent.site.update()
        tip = agent.site.tip()
        if not (tip and merged_work.is_merged(agent.repo, tip, agent.context.main_tip())):
            return False
        if task_store.needs_agent(agent):
            return False
        followed = (s for s in submissions.of_agent(agent) if s.is_open)
        if waiting := [
            s.branch for s in followed if not submissions.is_cancelled(agent.context, s)
        ]:
            agent.note(f"kept: `agenthome pull` has not seen {short_list(waiting)} merged")
            return False
        return _has_worked_and_is_idle(agent, tip, agent.record.landed)
    except AgenthomeError as error:
        agent.warn(f"kept: {error.message}")
        return False


@at_site
def _has_worked_and_is_idle(agent: Agent, tip: str, has_landed: bool) -> bool:
    if health.problems(agent) or health.off_branch_problem(agent) or agent.site.tip() != tip:
        return False
    if not (has_landed or _has_committed(agent, tip, agent.context.main_tip())):
        return False
    for _, reason in _reasons_to_refuse(agent):
        agent.note(f"merged, but kept: {reason}")
        return False
    return True


def _has_committed(agent: Agent, tip: str, main: str) -> bool:
    """Whether the agent has made any commit of its own.

    By ancestry alone, a branch also looks merged if it has no commits, or has only followed main.
    """
    list_own_commits = (
        "rev-list",
        "--no-merges",
        "-1",
        tip,
        f"^{main}",
        f"^{agent.record.base}",
        "--",
    )
    if git(agent.repo, *list_own_commits, check=False).raw:
        return True
    # Read HEAD's reflog, since the branch's reflog does not survive a restore. HEAD's also has
    # commits on side branches, so only those that the tip contains count.
    log = git(agent.worktree, "reflog", "--format=%H %gs", "HEAD", "--", check=False).lines
    entries = (line.partition(" ") for line in log)
    made = [commit for commit, _, action in entries if action.startswith(_COMMIT_ACTIONS)]
    return any(refs.is_ancestor(agent.repo, commit, tip) for commit in made)


def _reasons_to_refuse(agent: Agent) -> Iterator[tuple[str, str]]:
    """Yield an error code and a message for each reason."""
    # Once a retirement has begun, changes are not checked: its teardown may have made them, and
    # they are saved anyway.
    if agent.operation is None:
        serious = health.serious_problems(health.disk_problems(agent))
        yield from ((problem.code, problem.message) for problem in serious)
        if agent.has_worktree and not serious:
            yield from _uncommitted_work(agent)
    elif (
        agent.operation.kind != "retire"
        and StepName.CHECK_OUT in agent.operation.done
        and save.worktree_is_present(agent)
    ):
        yield from _uncommitted_work(agent)
    if window.is_running(agent):
        yield "in_use", f"it is running (stop it with `agenthome team down {agent.name}`)"
    elif home.belongs_to_agent(agent):
        # Processes that a hook left running do not count, because retire stops them.
        hook_marks = [tracking.mark(agent, name) for name in project_hooks.NAMES]
        hook_daemons = daemons.recorded(agent, *project_hooks.NAMES)
        if busy := tracking.working_in(agent.home, hook_marks, hook_daemons):
            yield "in_use", f"its home is in use by {short_list(busy)}"


def _uncommitted_work(agent: Agent) -> Iterator[tuple[str, str]]:
    try:
        if paused := status.paused_operation(agent.checkout.git_dir):
            yield "paused_operation", f"a {paused} is paused"
        if _is_as_checked_out(agent):
            return
        if changed := agent_changes.of_agent(agent).uncommitted:
            yield "uncommitted", f"uncommitted changes in {short_list(sorted(changed))}"
    except AgenthomeError as error:
        yield "unreadable", error.message


def _is_as_checked_out(agent: Agent) -> bool:
    """A quick test for a worktree that was never used, which `git status` is slowest for."""
    index = agent.checkout.git_dir / "index"
    if not index.exists() or index.stat().st_ctime_ns >= agent.record.checked_out:
        return False
    if not files.is_untouched(index, agent.worktree):
        return False
    with status.trusting_times(agent.worktree) as env:
        return not status.status(agent.worktree, env=env).uncommitted
