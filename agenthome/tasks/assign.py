"""Assigning a task to an agent, and cancelling or closing it."""

from collections.abc import Sequence
from dataclasses import replace

from agenthome.errors import FailedError, InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.lease import load_from_main, violations
from agenthome.lease.rules import Lease
from agenthome.results import Task
from agenthome.sessions import send, window
from agenthome.state import agents, events, locks, permissions, secrets, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.task_store import TaskState
from agenthome.tasks import brief, outputs, task_state
from agenthome.util import files, path_patterns
from agenthome.util.text import count
from agenthome.workspace import health, setup_inputs, setup_warnings, worktree


def assign(
    context: Context,
    name: str,
    goal: str,
    output_paths: Sequence[str],
    checks: Sequence[str],
    allow: Sequence[str] | None,
) -> Task:
    if not goal.strip() or not all(map(str.strip, checks)) or "\0" in goal + "".join(checks):
        hint = "Describe the goal in words, and give each check as a shell command."
        raise InputError("usage", "the goal or a check is empty, or not text", hint)
    narrowed = None if allow is None else path_patterns.clean(allow, "--allow")
    agents.get(context.store, name)
    permissions.require(context, Action.ASSIGN)
    with locks.agent(context, name, "assigning a task to"):
        record = health.require_on_own_branch(context, health.load_healthy(context, name))
        record = replace(record, task_allow=narrowed)
        secret_values = secrets.current_and_former(record.home)
        cleaned_outputs = (outputs.normalize(record, path) for path in output_paths)
        task = Task(
            id=task_store.new_id(),
            goal=secrets.mask(goal.strip(), secret_values),
            assigned=task_store.now(),
            outputs={path: outputs.digest(record, path) for path in cleaned_outputs},
            checks=tuple(checks),
            repo=context.root if record.has_worktree else None,
            branch=record.branch,
            revision=_starting_commit(context, record),
        )
        if keys := secrets.found_in(files.as_bytes("\n".join(checks)), secret_values):
            hint = f"Write ${keys[0]} in the check instead of the secret's value."
            raise InputError("usage", f"a check holds the secret {keys[0]}", hint)
        lease = load_from_main.for_agent(context, record)
        _check_earlier_work(context, record, task)
        _freshen(context, record)
        _warn_of_impossible_outputs(context, record, task, lease)
        _note_if_behind(context, record, task)
        setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
        brief.move_to_scratch(record)
        _set_task_allow(context, record, narrowed)
        files.write(record.home / task_store.TASK_FILE, brief.compose(record, task, lease))
        # An exit from before this task must not count as stopping without delivering it.
        window.forget_exit(context, record)
        task = task_store.save(context, record, task)
        events.append(context, EventKind.ASSIGNED, task.goal, record, task.id)
    notice = f"You have a new task. Read {record.home / task_store.TASK_FILE} and do what it says."
    send.tell(context, record, notice, task.id)
    return task


def cancel(context: Context, name: str) -> bool:
    """Returns whether there was a task to cancel."""
    agents.get(context.store, name)
    permissions.require(context, Action.ASSIGN)
    with locks.agent(context, name, "cancelling the task of"):
        record = health.load_healthy(context, name)
        if task := close(context, record, TaskState.CANCELLED):
            events.append(context, EventKind.CANCELLED, task.goal, record, task.id)
    return task is not None


def close(context: Context, record: Record, state: TaskState) -> Task | None:
    """End the agent's task, and the narrower lease that came with it. Returns the task, if any."""
    task = None
    if assignment := task_state.unclosed_assignment(context, record):
        brief.move_to_scratch(record)
        task = task_store.save(context, record, replace(assignment.task, status=state.value))
    if record.task_allow is not None:
        _set_task_allow(context, record, None)
    return task


def _set_task_allow(context: Context, record: Record, paths: tuple[str, ...] | None) -> None:
    record = agents.save(context.store, replace(record, task_allow=paths))
    if record.has_worktree:
        worktree.install_guard(context, record)


def _starting_commit(context: Context, record: Record) -> str | None:
    """Refuses if the last task is still open, or if the worktree has uncommitted changes."""
    status = task_state.worktree_status(context, record)
    last = task_store.assignment(context, record)
    if last and (state := task_state.current_state(context, record, last, status)).is_unverified:
        raise RefusedError(
            "task_open",
            f"{record.name} already has an open task ({state})",
            f"Verify it, or cancel it with `agenthome task cancel {record.name}`.",
        )
    if status and status.uncommitted:
        message = (
            f"{record.name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        )
        hint = (
            f"Commit or remove them, or run `agenthome lease reset {record.name}` "
            "to archive all of its work and start over."
        )
        raise RefusedError("uncommitted", message, hint)
    return status.head if status else None


def _check_earlier_work(context: Context, record: Record, task: Task) -> None:
    """Refuse if the agent has unlanded work outside the task's paths.

    The lease check covers the entire branch, so that work would make the task fail.
    """
    if task.revision and record.task_allow is not None:
        narrow = replace(load_from_main.for_agent(context, record), narrowed=(record.task_allow,))
        outside = violations.in_commits(record.worktree, narrow, context.main_tip(), task.revision)
        if breaches := violations.sorted_unique(outside):
            message = f"{record.name} has unlanded work in {short_list(v.path for v in breaches)}"
            hint = "Land that work first, or add its paths with --allow."
            raise RefusedError("unlanded", message, hint)


def _freshen(context: Context, record: Record) -> None:
    """A failure is only a warning, since the new task may be to fix it."""
    try:
        setup_inputs.run_setup_if_stale(context, record, "Its dependencies may be missing.")
    except FailedError as error:
        context.warn(f"{error.message}. {error.hint}", record.name)


def _note_if_behind(context: Context, record: Record, task: Task) -> None:
    if task.revision:
        _, behind = refs.distances(context.repo, [task.revision], context.main_tip())[task.revision]
        if behind:
            lag = f"{count(behind, 'commit')} behind {context.main_branch}"
            context.note(f"it is {lag}: `agenthome sync {record.name}` catches it up", record.name)


def _warn_of_impossible_outputs(context: Context, record: Record, task: Task, lease: Lease) -> None:
    for output in task.outputs:
        path = outputs.repo_path(output)
        if path and (reason := lease.why_not_writable(path, folder=True)):
            context.warn(f"the output {output} is {reason}", record.name)
        elif path and git(record.worktree, "check-ignore", f"./{path}", check=False).raw:
            context.warn(f"the output {output} must be committed, but git ignores it", record.name)
        elif not path and not output.startswith(("reports/", "scratch/")) and record.has_worktree:
            warning = f"{output} is in the home; for a file in the repo, use worktree/{output}"
            context.warn(warning, record.name)
