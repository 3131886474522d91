"""Whether an agent may be retired, and which agents `--merged` selects."""

import os
from collections.abc import Iterator

from agenthome import hosts
from agenthome.archive import save
from agenthome.errors import AgenthomeError, RefusedError, short_list
from agenthome.git import layout, merged_work, refs, status
from agenthome.git.runner import git
from agenthome.hosts.dispatch import on_host
from agenthome.process import daemons, project_hooks, tracking
from agenthome.sessions import window
from agenthome.state import agent_changes, permissions, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.journal import StepName
from agenthome.state.permissions import Action
from agenthome.tasks import submissions
from agenthome.util import files
from agenthome.workspace import health, home

# Reflog actions for commits that were made in the worktree, as opposed to fetched or merged.
_COMMIT_ACTIONS = ("commit", "cherry-pick", "revert", "am", "rebase (pick)", "rebase (continue)")


def require_allowed(context: Context, record: Record) -> None:
    if is_caller(context, record):
        hint = "Run it from outside that home, or ask a lead."
        raise RefusedError("retiring_self", f"{record.name} cannot retire itself", hint)
    permissions.require(context, Action.RETIRE)


def check(context: Context, record: Record, *, force: bool) -> None:
    require_allowed(context, record)
    require_no_other_worktree(context, record)
    _check_removable(context, record)
    if force:
        return
    project_hooks.require_trust(context, "teardown", "identity_delete")
    if reasons := list(_reasons_to_refuse(context, record)):
        first_code, _ = reasons[0]
        raise RefusedError(
            first_code,
            f"{record.name} was not retired: {'; '.join(text for _, text in reasons)}",
            "Fix that first, or add --force, which saves everything for `team restore`.",
        )


def is_caller(context: Context, record: Record) -> bool:
    return record.home in context.caller.homes


def require_no_other_worktree(context: Context, record: Record) -> None:
    """Never delete a worktree that someone else added inside the home, even with --force."""
    worktrees = layout.linked_worktrees(context.common) if context.has_repo else {}
    for git_dir, folder in worktrees.items():
        is_inside = folder.is_relative_to(record.home) and folder != record.worktree
        if (
            is_inside
            and git_dir.name != record.slot
            and layout.point_to_each_other(folder, git_dir)
        ):
            hint = "Move it with `git worktree move`, or remove it with `git worktree remove`."
            raise RefusedError("other_worktree", f"{folder} is another worktree of this repo", hint)


def _check_removable(context: Context, record: Record) -> None:
    """A folder is removed by renaming it, which needs write access to it and to its parent."""
    if not home.belongs_to_agent(context, record):
        return
    for folder in filter(files.is_real_folder, [record.home.parent, record.home, record.worktree]):
        if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
            message = f"{folder} is not writable, so {record.name} cannot be removed"
            raise RefusedError("unremovable", message, "Make it writable, then run this again.")
        if folder != record.home.parent and os.path.ismount(folder):
            message = f"{folder} is a mount point, so {record.name} cannot be removed"
            raise RefusedError("unremovable", message, "Move its files off that mount first.")


def is_merged_and_idle(context: Context, record: Record) -> bool:
    if record.host is None:
        return _is_merged_and_idle(context, record, record.landed)
    try:
        hosts.call.catch_up(context, record)
        tip = refs.tip(context.repo, context.checkout(record).branch)
        # This first look saves starting a stopped container.
        is_merged = tip and merged_work.is_merged(context.repo, tip, context.main_tip())
        return bool(is_merged) and _is_merged_and_idle(context, record, record.landed)
    except AgenthomeError as error:
        context.warn(f"kept: {error.message}", record.name)
        return False


@on_host
def _is_merged_and_idle(context: Context, record: Record, has_landed: bool) -> bool:
    tip = refs.tip(context.repo, record.branch) if record.branch else None
    if (
        tip is None
        or health.problems(context, record)
        or health.off_branch_problem(context, record)
    ):
        return False
    main = context.main_tip()
    if not (has_landed or _has_committed(context, record, tip, main)):
        return False
    if not merged_work.is_merged(context.repo, tip, main):
        return False
    if task_store.needs_agent(context, record):
        return False
    still_open = [s for s in submissions.of_agent(context, record) if s.is_open]
    if waiting := [s.branch for s in still_open if not submissions.is_cancelled(context, s)]:
        context.note(
            f"kept: `agenthome pull` has not seen {short_list(waiting)} merged", record.name
        )
        return False
    for _, reason in _reasons_to_refuse(context, record):
        context.note(f"merged, but kept: {reason}", record.name)
        return False
    return True


def _has_committed(context: Context, record: Record, tip: str, main: str) -> bool:
    """Whether the agent has made any commit of its own.

    By ancestry alone, a branch also looks merged if it has no commits, or has only followed main.
    """
    list_own_commits = ("rev-list", "--no-merges", "-1", tip, f"^{main}", f"^{record.base}", "--")
    if git(context.repo, *list_own_commits, check=False).raw:
        return True
    # Read HEAD's reflog, since the branch's reflog does not survive a restore. HEAD's also has
    # commits on side branches, so only those that the tip contains count.
    log = git(record.worktree, "reflog", "--format=%H %gs", "HEAD", "--", check=False).lines
    entries = (line.partition(" ") for line in log)
    made = [commit for commit, _, action in entries if action.startswith(_COMMIT_ACTIONS)]
    return any(refs.is_ancestor(context.repo, commit, tip) for commit in made)


def _reasons_to_refuse(context: Context, record: Record) -> Iterator[tuple[str, str]]:
    """Yield an error code and a message for each reason."""
    # Once a retirement has begun, changes are not checked: its teardown may have made them, and
    # they are saved anyway.
    if record.operation is None:
        serious = health.serious_problems(health.disk_problems(context, record))
        yield from ((problem.code, problem.message) for problem in serious)
        if record.has_worktree and not serious:
            yield from _uncommitted_work(context, record)
    elif (
        record.operation.kind != "retire"
        and StepName.CHECK_OUT in record.operation.done
        and save.worktree_is_present(context, record)
    ):
        yield from _uncommitted_work(context, record)
    if window.is_running(context, record):
        yield "in_use", f"it is running (stop it with `agenthome team down {record.name}`)"
    elif home.belongs_to_agent(context, record):
        # Processes that a hook left running do not count, because retire stops them.
        hook_marks = [tracking.mark(record, name) for name in project_hooks.NAMES]
        hook_daemons = daemons.recorded(context, record, *project_hooks.NAMES)
        if busy := tracking.working_in(record.home, hook_marks, hook_daemons):
            yield "in_use", f"its home is in use by {short_list(busy)}"


def _uncommitted_work(context: Context, record: Record) -> Iterator[tuple[str, str]]:
    try:
        if paused := status.paused_operation(context.checkout(record).git_dir):
            yield "paused_operation", f"a {paused} is paused"
        if _is_as_checked_out(context, record):
            return
        if changed := agent_changes.of_agent(context, record).uncommitted:
            yield "uncommitted", f"uncommitted changes in {short_list(sorted(changed))}"
    except AgenthomeError as error:
        yield "unreadable", error.message


def _is_as_checked_out(context: Context, record: Record) -> bool:
    """A quick test for a worktree that was never used, which `git status` is slowest for."""
    index = context.checkout(record).git_dir / "index"
    if not index.exists() or index.stat().st_ctime_ns >= record.checked_out:
        return False
    if not files.is_untouched(index, record.worktree):
        return False
    with status.trusting_times(record.worktree) as env:
        return not status.status(record.worktree, env=env).uncommitted
