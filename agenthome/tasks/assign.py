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
from agenthome.state import events, locks, permissions, secrets, task_store
from agenthome.state.agent import Agent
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
    context.agent(name)
    permissions.require(context, Action.ASSIGN)
    with locks.agent(context, name, "assigning a task to"):
        agent = health.load_healthy(context, name)
        if agent.host:
            setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
        with _narrowing(agent, narrowed):
            return _assign(agent, goal, output_paths, checks, narrowed, notes)


@on_host
def _assign(
    agent: Agent,
    goal: str,
    output_paths: Sequence[str],
    checks: Sequence[str],
    allow: tuple[str, ...] | None,
    notes: Sequence[str],
) -> Task:
    agent = health.require_on_own_branch(health.require_healthy(agent))
    agent = agent.replace(task_allow=allow)
    secret_values = secrets.current_and_former(agent.home)
    cleaned_outputs = [outputs.normalize(path, agent) for path in output_paths]
    require_no_secret(checks, secret_values)
    lease = load_from_main.for_agent(agent)
    revision = _move_to_start(agent)
    task = Task(
        id=task_store.new_id(),
        goal=secrets.mask(goal.strip(), secret_values),
        assigned=task_store.now(),
        outputs={path: outputs.digest(agent, path) for path in cleaned_outputs},
        checks=tuple(checks),
        repo=agent.context.root if agent.has_worktree else None,
        branch=agent.record.branch,
        revision=revision,
    )
    _freshen(agent)
    _warn_of_impossible_outputs(agent, task, lease)
    _note_if_behind(agent, task)
    setup_warnings.warn(agent.context, setup_warnings.uncommitted_lease(agent.context))
    task = _make_current(agent, task, notes)
    events.append_for(agent, EventKind.ASSIGNED, task.goal, task.id)
    notice = f"You have a new task. Read {agent.home / task_store.TASK_FILE} and do what it says."
    send.tell(agent, notice, task.id)
    return task


@contextmanager
def _narrowing(agent: Agent, allow: tuple[str, ...] | None) -> Iterator[None]:
    """The lead judges the lease, so it records a task's paths itself, and takes no host's word."""
    if agent.host is None:
        yield
        return
    # If the link is cut, the task may be assigned without our hearing of it.
    is_early = task_state.unclosed_assignment(agent) is None
    if is_early:
        _set_task_allow(agent, allow)
    try:
        yield
    except AgenthomeError as error:
        if is_early and ("host" in error.details or error.code == "host_unreachable"):
            _set_task_allow(agent, agent.record.task_allow)
        raise
    _set_task_allow(agent, allow)


def check_text(goal: str, checks: Sequence[str]) -> None:
    if not goal.strip() or not all(map(str.strip, checks)) or "\0" in goal + "".join(checks):
        hint = "Describe the goal in words, and give each check as a shell command."
        raise InputError("usage", "the goal or a check is empty, or not text", hint)


def require_no_secret(checks: Sequence[str], secret_values: Mapping[str, str]) -> None:
    if keys := secrets.found_in(files.as_bytes("\n".join(checks)), secret_values):
        hint = f"Write ${keys[0]} in the check instead of the secret's value."
        raise InputError("usage", f"a check holds the secret {keys[0]}", hint)


def hand_back(agent: Agent, task: Task, submission: Submission) -> Agent:
    """Make a submitted task the agent's current one again. Refuses if the agent is busy.

    The caller holds the agent's lock.
    """
    with _narrowing(agent, submission.allow):
        _hand_back(agent, task, submission)
    return agent.replace(task_allow=submission.allow)


@on_host
def _hand_back(agent: Agent, task: Task, submission: Submission) -> None:
    health.require_on_own_branch(health.require_healthy(agent))
    tip, commit = _require_free(agent), submission.commit
    assert tip and commit and submission.signal
    if not switch.is_safe_elsewhere(agent, tip):
        message = f"{agent.name} has work that is not yet submitted"
        raise RefusedError("unlanded", message, f"Run `agenthome submit {agent.name}`.")
    switch.move(agent, tip, commit)
    agent = agent.replace(task_allow=submission.allow)
    _freshen(agent)
    task_store.save_signal(agent, submission.signal)
    _make_current(agent, task, ())


def _make_current(agent: Agent, task: Task, notes: Sequence[str]) -> Task:
    lease = load_from_main.for_agent(agent)
    brief.move_to_scratch(agent)
    _set_task_allow(agent, agent.record.task_allow)
    files.write(agent.home / task_store.TASK_FILE, brief.compose(agent, task, lease, notes))
    # An exit from before this task must not count as stopping without delivering it.
    window.forget_exit(agent)
    return task_store.save(agent, task)


def cancel(context: Context, name: str) -> bool:
    """Returns whether there was a task to cancel."""
    context.agent(name)
    permissions.require(context, Action.ASSIGN)
    with locks.agent(context, name, "cancelling the task of"):
        agent = health.load_healthy(context, name)
        if task := close(agent, TaskState.CANCELLED):
            events.append_for(agent, EventKind.CANCELLED, task.goal, task.id)
    return task is not None


def close(agent: Agent, state: TaskState) -> Task | None:
    """End the agent's task, and the narrower lease that came with it. Returns the task, if any."""
    if agent.host is None:
        return _close(agent, state)
    if state is TaskState.LANDED and (open_task := task_state.unclosed_assignment(agent)):
        task_store.set_state(
            agent.context, open_task.task, state
        )  # This holds even if the host is down.
    task = _close(agent, state)
    _set_task_allow(agent, None)
    return task


@on_host
def _close(agent: Agent, state: TaskState) -> Task | None:
    task = None
    if assignment := task_state.unclosed_assignment(agent):
        brief.move_to_scratch(agent)
        task = task_store.save(agent, replace(assignment.task, status=state.value))
    if agent.record.task_allow is not None:
        _set_task_allow(agent, None)
    return task


def _set_task_allow(agent: Agent, paths: tuple[str, ...] | None) -> None:
    install.remove_quick_check(agent)
    agent = agent.replace(task_allow=paths).save()
    if agent.has_worktree and not agent.host:
        worktree.install_guard(agent)


def _move_to_start(agent: Agent) -> str | None:
    """Returns the commit that the new task starts from."""
    tip = _require_free(agent)
    if tip is None:
        return None
    start = switch.starting_point(agent, tip)
    _check_earlier_work(agent, start)
    switch.move(agent, tip, start)
    if start != tip:
        main = agent.context.main_branch
        agent.note(f"its branch starts again from {main}, without its submitted commits")
    return start


def _require_free(agent: Agent) -> str | None:
    """Refuses if the last task is open, or the worktree has uncommitted changes. Returns HEAD."""
    status = task_state.worktree_status(agent)
    last = task_store.assignment(agent)
    state = task_state.current_state(agent, last, status) if last else None
    # A submitted task is safe on the remote, wherever the branch has gone since.
    if last and state and state.is_unverified and last.state is not TaskState.SUBMITTED:
        raise RefusedError(
            "task_open",
            f"{agent.name} already has an open task ({state})",
            f"Verify it, or cancel it with `agenthome task cancel {agent.name}`.",
        )
    if status and status.uncommitted:
        message = (
            f"{agent.name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        )
        hint = (
            f"Commit or remove them, or run `agenthome lease reset {agent.name}` "
            "to archive all of its work and start over."
        )
        raise RefusedError("uncommitted", message, hint)
    return status.head if status else None


def _check_earlier_work(agent: Agent, start: str) -> None:
    """Refuse if the agent has unlanded work outside the task's paths.

    The lease check covers the entire branch, so that work would make the task fail.
    """
    if agent.record.task_allow is not None:
        narrow = replace(load_from_main.for_agent(agent), narrowed=(agent.record.task_allow,))
        outside = violations.in_commits(agent.worktree, narrow, agent.context.main_tip(), start)
        if breaches := violations.sorted_unique(outside):
            message = f"{agent.name} has unlanded work in {short_list(v.path for v in breaches)}"
            hint = "Land that work first, or add its paths with --allow."
            raise RefusedError("unlanded", message, hint)


def _freshen(agent: Agent) -> None:
    """A failure is only a warning, since the new task may be to fix it."""
    try:
        package_edits.run_setup_if_stale(agent, "Its dependencies may be missing.")
    except FailedError as error:
        agent.warn(f"{error.message}. {error.hint}")


def _note_if_behind(agent: Agent, task: Task) -> None:
    if task.revision:
        _, behind = refs.distances(agent.repo, [task.revision], agent.context.main_tip())[
            task.revision
        ]
        if behind:
            lag = f"{count(behind, 'commit')} behind {agent.context.main_branch}"
            agent.note(f"it is {lag}: `agenthome sync {agent.name}` catches it up")


def _warn_of_impossible_outputs(agent: Agent, task: Task, lease: Lease) -> None:
    for output in task.outputs:
        path = outputs.repo_path(output)
        if path and (reason := lease.why_not_writable(path, folder=True)):
            agent.warn(f"the output {output} is {reason}")
        elif path and git(agent.worktree, "check-ignore", f"./{path}", check=False).raw:
            agent.warn(f"the output {output} must be committed, but git ignores it")
        elif not path and not output.startswith(("reports/", "scratch/")) and agent.has_worktree:
            warning = f"{output} is in the home; for a file in the repo, use worktree/{output}"
            agent.warn(warning)
