"""Giving an agent a task."""

from collections.abc import Mapping, Sequence

from agenthome.agents import send
from agenthome.agents.workspace import health, move_checkout, setup, setup_warnings
from agenthome.errors import FailedError, InputError, RefusedError, short_list
from agenthome.git import merged_work, refs
from agenthome.git.runner import git
from agenthome.guard.lease import rules, violations
from agenthome.project.agent import Agent
from agenthome.project.config.settings import check_model
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import events, reviews, secrets, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, Baseline, End, Task, TaskSpec, TaskState
from agenthome.sessions import models
from agenthome.tasks import brief, close, limits, observe, outputs, verify
from agenthome.util import files, path_patterns
from agenthome.util.text import count, now


def by_hand(context: Context, name: str, spec: TaskSpec, *, is_new: bool = False) -> Task:
    agent = context.agent(name)
    spec = checked(spec, secrets.current_and_former(agent.home), agent)
    with health.locked(context, name, Permission.ASSIGN, "assigning a task to") as agent:
        if same := _already_assigned(agent, spec):
            agent.note("it already has this task")
            return same
        return give(context, name, new_task(agent, spec), spec, (), is_new=is_new)


def _already_assigned(agent: Agent, spec: TaskSpec) -> Task | None:
    """Work that has landed, or was verified with nothing to land, may be asked for again."""
    last = observe.without_worktree(agent)
    if last is None or not last.is_open or last.spec != spec or last.state is TaskState.LANDED:
        return None
    verdict = last.attempt.verdict
    is_finished = last.state is TaskState.VERIFIED and verdict and not verdict.commit
    return None if is_finished else last.task


def new_task(agent: Agent, spec: TaskSpec) -> Task:
    return Task(task_store.new_id(), spec, (Attempt(1, agent.name, now()),))


def checked(spec: TaskSpec, to_mask: Mapping[str, str], agent: Agent | None = None) -> TaskSpec:
    """A task as it is stored. One in the backlog has no agent yet."""
    limits.check(spec)
    goal, checks = spec.goal.strip(), spec.checks
    if not goal or "\0" in goal:
        raise InputError("usage", "the goal is empty, or not text", "Describe it in words.")
    if not all(map(str.strip, checks)) or "\0" in "".join(checks):
        raise InputError("usage", "a check is empty, or not text", "Give it as a shell command.")
    if keys := secrets.found_in(files.as_bytes("\n".join(checks)), to_mask):
        hint = f"Write ${keys[0]} in the check instead of the secret's value."
        raise InputError("usage", f"a check holds the secret {keys[0]}", hint)
    check_model(spec.model, "--model" if agent else "model")
    if spec.allow is not None:
        spec = spec.replace(allow=path_patterns.clean(spec.allow, "--allow" if agent else "allow"))
    normalized = tuple(outputs.normalize(path, agent) for path in spec.outputs)
    return spec.replace(goal=secrets.mask(goal, to_mask), outputs=normalized)


def give(
    context: Context,
    name: str,
    task: Task,
    spec: TaskSpec,
    notes: Sequence[str],
    *,
    is_new: bool = False,
) -> Task:
    """Begin the agent's attempt at a task.

    `spec` is the task's own, or else a reviewer's. `notes` are sections of Markdown for the brief.
    `is_new` says that this command has just made the worktree. That is then not searched for
    uncommitted work, since git would have to read most of its files to find none.
    """
    with health.locked(context, name, Permission.ASSIGN, "assigning a task to") as agent:
        _verify_answered_review(agent)
        agent = close.record_outcomes(agent)
        baseline = _prepare(agent, spec, notes, is_new)
        setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
        agent = brief.set_paths(agent, spec.allow)
        model_before = models.for_agent(agent)
        _go_on_to(agent, task)
        with task_store.locked(context):
            task = task_store.find(context, task.id) or task
            task = task.with_attempt(agent.name, agent_id=agent.id, baseline=baseline)
            if task.attempt_by(agent.name).reviews:
                task = task.with_attempt(agent.name, review_goal=spec.goal)
            task_store.save(context, task)
        events.append_for(agent, EventKind.ASSIGNED, spec.goal, task.id)
        _tell(agent, baseline.key)
        if models.for_agent(agent) != model_before and agent.site.session().is_running:
            restart = f"`agenthome team down {agent.name}`, then `team up {agent.name} --resume`"
            agent.warn(f"it keeps its model until it is restarted: run {restart}")
    return task


def hand_back(agent: Agent, task: Task, commit: str) -> Agent:
    """Make a submitted task the agent's current one again. Refuses if the agent is busy.

    The caller holds the agent's lock.
    """
    _return_to(agent, commit)
    _go_on_to(agent, task)
    return brief.follow_task(agent)


def _verify_answered_review(agent: Agent) -> None:
    """A reviewer that has given its verdict is free, and nobody has to verify that first."""
    if reviews.request_of(agent):
        agent.site.update()
        if not task_store.needs_agent(agent):
            verify.verify(agent.context, agent.name)


@at_site
def _prepare(agent: Agent, spec: TaskSpec, notes: Sequence[str], is_new: bool) -> Baseline:
    """Ready the worktree, and write the brief."""
    tip = _require_free(agent, is_new=is_new)
    agent = agent.replace(task_allow=spec.allow)
    start = _move_to_start(agent, tip) if tip else None
    digests = {path: outputs.digest(agent, path) for path in spec.outputs}
    baseline = Baseline(files.random_hex(), now(), digests, start)
    _freshen(agent)
    _warn_of_impossible_outputs(agent, spec)
    brief.write(agent, spec, baseline, _checks_that_stay(agent), notes)
    return baseline


@at_site
def _tell(agent: Agent, key: str) -> None:
    brief_file = agent.home / task_store.TASK_FILE
    send.tell(agent, f"You have a new task. Read {brief_file} and do what it says.", key)


@at_site
def _return_to(agent: Agent, commit: str) -> None:
    tip = _require_free(agent)
    assert tip
    if not _is_safe_elsewhere(agent, tip):
        message = f"{agent.name} has work that is not yet submitted"
        raise RefusedError("unlanded", message, f"Run `agenthome submit {agent.name}`.")
    if commit != tip:
        move_checkout.reset_branch(agent, tip, commit)
    _freshen(agent)


def _checks_that_stay(agent: Agent) -> list[str]:
    """Those of the tasks that will be the next one's `earlier`."""
    last, checks = task_store.open_assignment(agent), list[str]()
    for task in (*last.earlier, last.task) if last else ():
        attempt = task.attempt_by(agent.name)
        if attempt.verdict and attempt.verdict.commit and not attempt.submission:
            checks += task.spec.checks
    return checks


def _go_on_to(agent: Agent, task: Task) -> None:
    """A verified task that changed no file of the repo is over once its agent goes on."""
    last = task_store.open_assignment(agent)
    verdict = last.attempt.verdict if last else None
    if last and verdict and not (verdict.commit or last.attempt.submission):
        task_store.end(agent.context, last.task.id, agent.name, End("done", now()))
    task_store.make_latest(agent, task.id)


def _require_free(agent: Agent, *, is_new: bool = False) -> str | None:
    """Refuses if the last task is open, or the worktree has uncommitted changes. Returns HEAD."""
    health.require_on_own_branch(health.require_healthy(agent))
    if agent.has_worktree:
        move_checkout.recover_agent(agent)
    last = observe.current(agent)
    # A submitted task is safe on the remote, wherever the branch has gone since.
    is_submitted = last and observe.with_work_digest(last, None).state is TaskState.SUBMITTED
    if last and last.is_open and last.state.is_unverified and not is_submitted:
        raise RefusedError(
            "task_open",
            f"{agent.name} already has an open task ({last.state})",
            f"Verify it, or cancel it with `agenthome task cancel {agent.name}`.",
        )
    if is_new and agent.has_worktree:
        return refs.resolve(agent.worktree, "HEAD")
    status = observe.worktree_status(agent)
    is_inherited = last is None and agent.record.adopted_from  # Its first task takes them over.
    if status and status.uncommitted and not is_inherited:
        paths = short_list(sorted(status.uncommitted))
        hint = (
            f"Commit or remove them, or run `agenthome lease reset {agent.name}` "
            "to archive all of its work and start over."
        )
        raise RefusedError("uncommitted", f"{agent.name} has uncommitted changes in {paths}", hint)
    return status.head if status else None


def _move_to_start(agent: Agent, tip: str) -> str:
    """Returns the commit that the new task starts from."""
    main, branch = agent.target_tip(), agent.target_branch
    start = _starting_point(agent, tip, main)
    allow = agent.record.task_allow
    if allow is not None:  # The lease covers the whole branch, so earlier work could break it.
        narrow = rules.for_agent(agent).replace(narrowed=(allow,))
        outside = violations.in_commits(agent.worktree, narrow, main, start)
        if breaches := violations.sorted_unique(outside):
            message = f"{agent.name} has unlanded work in {short_list(v.path for v in breaches)}"
            hint = "Land that work first, or add its paths with --allow."
            raise RefusedError("unlanded", message, hint)
    if start != tip:
        move_checkout.reset_branch(agent, tip, start)
        agent.note(f"its branch starts again from {branch}, without its submitted commits")
    _, behind = refs.distances(agent.repo, [start], main)[start]
    if behind:
        lag = f"{count(behind, 'commit')} behind {branch}"
        agent.note(f"it is {lag}: `agenthome sync {agent.name}` catches it up")
    return start


def _starting_point(agent: Agent, tip: str, main: str) -> str:
    """Main, if the work is submitted or squashed. No pull request holds another task's commits."""
    if refs.is_ancestor(agent.repo, tip, main):
        return tip
    if _is_safe_elsewhere(agent, tip):
        return main
    last, pushed = task_store.assignment(agent), submissions.of_agent(agent)
    submitted_task = last.task.id if last and last.state is TaskState.SUBMITTED else ""
    for sent in (submission for submission in pushed if submission.is_open):
        if sent.task == submitted_task or refs.is_ancestor(agent.repo, str(sent.commit), tip):
            message = f"{agent.name} has commits that its branch {sent.branch} on the remote lacks"
            hint = (
                f"Run `agenthome submit {agent.name}` again, "
                f"or set them aside with `agenthome lease reset {agent.name}`."
            )
            raise RefusedError("unlanded", message, hint)
    if pushed:
        agent.warn("its branch has commits that were never submitted, which go with this task")
    return tip


def _is_safe_elsewhere(agent: Agent, tip: str) -> bool:
    """Whether the branch can leave this commit, because it is submitted or is on main."""
    repo, main = agent.repo, agent.target_tip()
    submitted = (s.commit for s in submissions.of_agent(agent) if s.commit and not s.landed)
    is_submitted = any(merged_work.has_only_caught_up(repo, c, tip, main) for c in submitted)
    return is_submitted or merged_work.is_merged(repo, tip, main)


def _freshen(agent: Agent) -> None:
    """A failure is only a warning, since the new task may be to fix it."""
    try:
        setup.run_if_stale(agent, "Its dependencies may be missing.")
    except FailedError as error:
        agent.warn(error.with_hint)


def _warn_of_impossible_outputs(agent: Agent, spec: TaskSpec) -> None:
    lease = rules.for_agent(agent)
    for output in spec.outputs:
        path = outputs.repo_path(output)
        if path and (reason := lease.why_not_writable(path, folder=True)):
            agent.warn(f"the output {output} is {reason}")
        elif path and git(agent.worktree, "check-ignore", f"./{path}", check=False).raw:
            agent.warn(f"the output {output} must be committed, but git ignores it")
        elif not path and agent.has_worktree and (agent.worktree / output.split("/")[0]).exists():
            agent.warn(f"{output} is in the home; for the repo's file, use worktree/{output}")
