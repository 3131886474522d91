"""Assigning a task to an agent, and cancelling or closing it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from agenthome.archive import package_edits
from agenthome.errors import AgenthomeError, FailedError, InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.guard import install
from agenthome.hosts.dispatch import on_host
from agenthome.lease import load_from_main, violations
from agenthome.lease.rules import Lease
from agenthome.results.tasks import Task
from agenthome.sessions import send, window
from agenthome.state import agents, events, locks, permissions, secrets, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.task_store import TaskState
from agenthome.tasks import brief, outputs, switch, task_state
from agenthome.tasks.submissions import Submission
from agenthome.util import files, path_patterns
from agenthome.util.text import count
from agenthome.workspace import health, setup_warnings, worktree


def assign(
    context: Context,
    name: str,
    goal: str,
    output_paths: Sequence[str],
    checks: Sequence[str],
    allow: Sequence[str] | None,
    notes: Sequence[str] = (),
) -> Task:
    """`notes` are sections of Markdown for the brief."""
    check_text(goal, checks)
    narrowed = None if allow is None else path_patterns.clean(allow, "--allow")
    agents.get(context.store, name)
    permissions.require(context, Action.ASSIGN)
    with locks.agent(context, name, "assigning a task to"):
        record = health.load_healthy(context, name)
        if record.host:
            setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
        with _narrowing(context, record, narrowed):
            return _assign(context, record, goal, output_paths, checks, narrowed, notes)


@on_host
def _assign(
    context: Context,
    record: Record,
    goal: str,
    output_paths: Sequence[str],
    checks: Sequence[str],
    allow: tuple[str, ...] | None,
    notes: Sequence[str],
) -> Task:
    record = health.require_on_own_branch(context, health.require_healthy(context, record))
    record = replace(record, task_allow=allow)
    secret_values = secrets.current_and_former(record.home)
    cleaned_outputs = [outputs.normalize(path, record) for path in output_paths]
    require_no_secret(checks, secret_values)
    lease = load_from_main.for_agent(context, record)
    revision = _move_to_start(context, record)
    task = Task(
        id=task_store.new_id(),
        goal=secrets.mask(goal.strip(), secret_values),
        assigned=task_store.now(),
        outputs={path: outputs.digest(record, path) for path in cleaned_outputs},
        checks=tuple(checks),
        repo=context.root if record.has_worktree else None,
        branch=record.branch,
        revision=revision,
    )
    _freshen(context, record)
    _warn_of_impossible_outputs(context, record, task, lease)
    _note_if_behind(context, record, task)
    setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
    task = _make_current(context, record, task, notes)
    events.append(context, EventKind.ASSIGNED, task.goal, record, task.id)
    notice = f"You have a new task. Read {record.home / task_store.TASK_FILE} and do what it says."
    send.tell(context, record, notice, task.id)
    return task


@contextmanager
def _narrowing(context: Context, record: Record, allow: tuple[str, ...] | None) -> Iterator[None]:
    """The lead judges the lease, so it records a task's paths itself, and takes no host's word."""
    if record.host is None:
        yield
        return
    # If the link is cut, the task may be assigned without our hearing of it.
    is_early = task_state.unclosed_assignment(context, record) is None
    if is_early:
        _set_task_allow(context, record, allow)
    try:
        yield
    except AgenthomeError as error:
        if is_early and ("host" in error.details or error.code == "host_unreachable"):
            _set_task_allow(context, record, record.task_allow)
        raise
    _set_task_allow(context, record, allow)


def check_text(goal: str, checks: Sequence[str]) -> None:
    if not goal.strip() or not all(map(str.strip, checks)) or "\0" in goal + "".join(checks):
        hint = "Describe the goal in words, and give each check as a shell command."
        raise InputError("usage", "the goal or a check is empty, or not text", hint)


def require_no_secret(checks: Sequence[str], secret_values: Mapping[str, str]) -> None:
    if keys := secrets.found_in(files.as_bytes("\n".join(checks)), secret_values):
        hint = f"Write ${keys[0]} in the check instead of the secret's value."
        raise InputError("usage", f"a check holds the secret {keys[0]}", hint)


def hand_back(context: Context, record: Record, task: Task, submission: Submission) -> Record:
    """Make a submitted task the agent's current one again. Refuses if the agent is busy.

    The caller holds the agent's lock.
    """
    with _narrowing(context, record, submission.allow):
        _hand_back(context, record, task, submission)
    return replace(record, task_allow=submission.allow)


@on_host
def _hand_back(context: Context, record: Record, task: Task, submission: Submission) -> None:
    health.require_on_own_branch(context, health.require_healthy(context, record))
    tip, commit = _require_free(context, record), submission.commit
    assert tip and commit and submission.signal
    if not switch.is_safe_elsewhere(context, record, tip):
        message = f"{record.name} has work that is not yet submitted"
        raise RefusedError("unlanded", message, f"Run `agenthome submit {record.name}`.")
    switch.move(context, record, tip, commit)
    record = replace(record, task_allow=submission.allow)
    _freshen(context, record)
    task_store.save_signal(context, record, submission.signal)
    _make_current(context, record, task, ())


def _make_current(context: Context, record: Record, task: Task, notes: Sequence[str]) -> Task:
    lease = load_from_main.for_agent(context, record)
    brief.move_to_scratch(record)
    _set_task_allow(context, record, record.task_allow)
    files.write(record.home / task_store.TASK_FILE, brief.compose(record, task, lease, notes))
    # An exit from before this task must not count as stopping without delivering it.
    window.forget_exit(context, record)
    return task_store.save(context, record, task)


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
    if record.host is None:
        return _close(context, record, state)
    if state is TaskState.LANDED and (open_task := task_state.unclosed_assignment(context, record)):
        task_store.set_state(context, open_task.task, state)  # This holds even if the host is down.
    task = _close(context, record, state)
    _set_task_allow(context, record, None)
    return task


@on_host
def _close(context: Context, record: Record, state: TaskState) -> Task | None:
    task = None
    if assignment := task_state.unclosed_assignment(context, record):
        brief.move_to_scratch(record)
        task = task_store.save(context, record, replace(assignment.task, status=state.value))
    if record.task_allow is not None:
        _set_task_allow(context, record, None)
    return task


def _set_task_allow(context: Context, record: Record, paths: tuple[str, ...] | None) -> None:
    install.remove_quick_check(context, record)
    record = agents.save(context.store, replace(record, task_allow=paths))
    if record.has_worktree and not record.host:
        worktree.install_guard(context, record)


def _move_to_start(context: Context, record: Record) -> str | None:
    """Returns the commit that the new task starts from."""
    tip = _require_free(context, record)
    if tip is None:
        return None
    start = switch.starting_point(context, record, tip)
    _check_earlier_work(context, record, start)
    switch.move(context, record, tip, start)
    if start != tip:
        note = f"its branch starts again from {context.main_branch}, without its submitted commits"
        context.note(note, record.name)
    return start


def _require_free(context: Context, record: Record) -> str | None:
    """Refuses if the last task is open, or the worktree has uncommitted changes. Returns HEAD."""
    status = task_state.worktree_status(context, record)
    last = task_store.assignment(context, record)
    state = task_state.current_state(context, record, last, status) if last else None
    # A submitted task is safe on the remote, wherever the branch has gone since.
    if last and state and state.is_unverified and last.state is not TaskState.SUBMITTED:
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


def _check_earlier_work(context: Context, record: Record, start: str) -> None:
    """Refuse if the agent has unlanded work outside the task's paths.

    The lease check covers the entire branch, so that work would make the task fail.
    """
    if record.task_allow is not None:
        narrow = replace(load_from_main.for_agent(context, record), narrowed=(record.task_allow,))
        outside = violations.in_commits(record.worktree, narrow, context.main_tip(), start)
        if breaches := violations.sorted_unique(outside):
            message = f"{record.name} has unlanded work in {short_list(v.path for v in breaches)}"
            hint = "Land that work first, or add its paths with --allow."
            raise RefusedError("unlanded", message, hint)


def _freshen(context: Context, record: Record) -> None:
    """A failure is only a warning, since the new task may be to fix it."""
    try:
        package_edits.run_setup_if_stale(context, record, "Its dependencies may be missing.")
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
