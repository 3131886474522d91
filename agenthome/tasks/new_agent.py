"""`new`: add an agent, give it its task and start it. If any of that fails, remove it again.

The agent's lock is held throughout, so no other `new` takes the name. An agent of `new` that was
never started, and whose lock is free, is what a kill has left. The same command finishes that one.
"""

import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from agenthome.agents import add, naming, target, up
from agenthome.agents.add_plan import AddRequest
from agenthome.agents.archive import catalog
from agenthome.agents.summary import describe
from agenthome.agents.workspace import home, occupants, worktree
from agenthome.errors import AgenthomeError, InputError, RefusedError, disk_errors
from agenthome.git import refs
from agenthome.project import locate, permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import journal, locks, records, task_store
from agenthome.project.store.journal import StepName
from agenthome.project.task import TaskSpec
from agenthome.results.agents import AgentSummary
from agenthome.tasks import assign, limits
from agenthome.util import trash


def new(
    context: Context, request: AddRequest, name: str | None, task: TaskSpec | None, *, dry_run: bool
) -> AgentSummary:
    """`request` is for one agent, whose name is yet to be filled in."""
    permissions.require(context, Permission.ASSIGN)
    if not (context.has_repo or context.agents()):
        hint = "Run it in your project, or name that with --repo."
        raise InputError("not_a_repo", "there is no git repo here for an agent to work on", hint)
    if task:
        limits.check(task)  # Masking a huge goal would take long.
        task = task.replace(goal=context.masked(task.goal))  # Or the name could hold a secret.
        assign.checked(task, {})
    checked_out = context.main_checkout and refs.points_at(context.main_checkout, "HEAD")
    if checked_out and checked_out != context.main_branch and not (request.base or request.branch):
        usual, option = context.main_branch, f"--base {checked_out}"
        context.note(f"it starts from {usual}. To start from your branch, add `{option}`")
    if dry_run:
        return _preview(context, request, name, task)
    if name is not None:
        with locks.agent(context, records.check_name(name), "adding"):
            _refuse_if_another_agent(context, request, name, task)
            return _make(context, _named(request, name), task)
    with _free_name(context, request, task) as name:
        return _make(context, _named(request, name), task)


def _named(request: AddRequest, name: str) -> AddRequest:
    return request.replace(specs=[request.specs[0].replace(name=name)])


def _preview(
    context: Context, request: AddRequest, name: str | None, task: TaskSpec | None
) -> AgentSummary:
    if name is None:
        name = next(_usable_names(context, request, task))
    else:
        _refuse_if_another_agent(context, request, name, task)
    (planned,) = add.add(context, _named(request, name), start=True, dry_run=True)
    if task is None or not planned.steps or _has_task(context.find_agent(name)):
        return planned
    *adding, starting = planned.steps
    return replace(planned, steps=(*adding, "assign the task", starting), goal=task.goal)


@contextmanager
def _free_name(context: Context, request: AddRequest, task: TaskSpec | None) -> Iterator[str]:
    """Choose a name, and hold its lock."""
    for name in _usable_names(context, request, task):
        with ExitStack() as stack:
            try:
                stack.enter_context(locks.agent(context, name, "adding", timeout=0))
            except RefusedError as error:
                if error.code != "locked":
                    raise
                continue
            if _is_usable(context, request, name, task):  # Another `new` may have been quicker.
                yield name
                return


def _usable_names(context: Context, request: AddRequest, task: TaskSpec | None) -> Iterator[str]:
    names = naming.candidates(task.goal if task else None)
    return (name for name in names if _is_usable(context, request, name, task))


def _is_usable(context: Context, request: AddRequest, name: str, task: TaskSpec | None) -> bool:
    if not naming.is_taken(context, name):
        return True
    try:
        agent = context.find_agent(name)
        if agent is None or not _is_for(agent, request, task):
            return False
    except InputError:  # Its files are damaged.
        return False
    return not (agent.site.session().was_launched or records.has_archive(context.store, name))


def _refuse_if_another_agent(
    context: Context, request: AddRequest, name: str, task: TaskSpec | None
) -> None:
    agent = context.find_agent(name)
    if agent and not _is_for(agent, request, task):
        hint = f"Choose another --name, or give it a task with `agenthome task assign {name}`."
        raise RefusedError("agent_exists", f"there is already an agent named {agent.name}", hint)


def _is_for(agent: Agent, request: AddRequest, task: TaskSpec | None) -> bool:
    """Whether the same command may have made this agent."""
    if not agent.record.retires_on_land or (agent.operation and not journal.is_in(agent, "add")):
        return False
    base = request.base
    lands_on = target.for_base(agent, base, agent.context.agents()) if base else None
    if agent.record.lands_on != lands_on:
        return False
    latest = task_store.assignment(agent)
    if latest is None:
        return task is None or not agent.site.session().was_launched
    return task is not None and latest.is_open and latest.spec == assign.checked(task, {}, agent)


def _has_task(agent: Agent | None) -> bool:
    return agent is not None and task_store.assignment(agent) is not None


def _make(context: Context, request: AddRequest, task: TaskSpec | None) -> AgentSummary:
    name = request.specs[0].name
    if context.has_agent(name):  # Someone may have worked in it, so a failure leaves it there.
        return _add_and_start(context, request, task)
    branches = refs.branches(context.repo) if context.has_repo else {}
    given = locate.real_path(request.home, context.place.start) if request.home else None
    given_mode = given.stat().st_mode if given and given.is_dir() else None
    try:
        with disk_errors():
            return _add_and_start(context, request, task)
    except AgenthomeError as error:
        agent = _ours(context, name)
        if agent and error.code == "runtime_exited" and _has_finished(agent):
            return describe(agent, (f"start {agent.record.runtime}",))
        if agent:
            error.aftermath = _remove(agent, branches)
        raise
    except BaseException:
        if agent := _ours(context, name):
            context.note(_remove(agent, branches))
        raise
    finally:
        if given and given_mode and not given.exists():  # The empty folder was the user's.
            given.mkdir(stat.S_IMODE(given_mode))


def _add_and_start(context: Context, request: AddRequest, task: TaskSpec | None) -> AgentSummary:
    is_new = not context.has_agent(request.specs[0].name)
    (added,) = add.add(context, request, start=False, will_start=True, dry_run=False)
    steps = added.steps
    if task and not _has_task(context.agent(added.name)):
        assign.by_hand(context, added.name, task, is_new=is_new)
        steps += ("assign the task",)
    (started,) = up.start(context, [added.name])
    return replace(started, steps=steps + started.steps, goal=task.goal.strip() if task else None)


def _ours(context: Context, name: str) -> Agent | None:
    """`team add` takes a name without its lock, so the agent could be someone else's."""
    agent = context.find_agent(name)
    return agent if agent and agent.record.retires_on_land else None


def _has_finished(agent: Agent) -> bool:
    """Whether its runtime did some work and ended well, though it gave no signal."""
    return agent.site.session().exit_status == 0 and _has_work(agent)


@at_site
def _has_work(agent: Agent) -> bool:
    latest = task_store.assignment(agent)
    if (latest and (latest.signal or latest.facts.block)) or _has_written_in_home(agent):
        return True
    if not agent.has_worktree:
        return False
    commits = {agent.site.tip(), refs.resolve(agent.worktree, "HEAD")}
    return commits != {agent.checkout.base} or bool(worktree.uncommitted(agent))


def _has_written_in_home(agent: Agent) -> bool:
    return any(info.st_ctime_ns >= agent.record.checked_out for info in home.notes(agent).values())


def _is_used_by_person(agent: Agent) -> bool:
    """While `setup` runs, a changed file may be its own. A commit or an open shell is not."""
    if agent.host or not agent.has_worktree:
        return False
    has_new_commits = agent.site.tip() not in (None, agent.checkout.base)
    was_checked_out = not agent.operation or StepName.CHECK_OUT in agent.operation.done
    return was_checked_out and (has_new_commits or bool(occupants.of_home(agent)))


def _remove(agent: Agent, earlier_branches: dict[str, str]) -> str:
    """Remove an agent that this command made, unless it has done work. Says what became of it."""
    name = agent.name
    try:
        with disk_errors():
            if not agent.operation:
                agent.site.stop()
                if _has_work(agent):
                    return f"{name} was kept, since it has done some work."
            if _is_used_by_person(agent):
                return f"{name} was kept, since someone is working in it."
            _discard(agent, earlier_branches)
    except AgenthomeError as error:
        agent.warn(f"it could not be removed: {error.message}")
        return f"Remove what is left of {name} with `agenthome team retire {name} --force`."
    return f"{name} was removed again, and nothing of it is left."


def _discard(agent: Agent, earlier_branches: dict[str, str]) -> None:
    """Retiring runs the project's hooks, and clears a host. What it keeps is then deleted."""
    context, branch, tasks = agent.context, agent.record.branch, task_store.tasks_of(agent)
    agent.site.retire(force=True, dry_run=False)
    for archive in catalog.scan(context, agent.name)[0]:
        if archive.record.id == agent.id:
            catalog.remove(context, archive)
    for task in tasks:
        task_store.TASKS.delete(context.store, task.id.lower())
    # Retiring keeps a branch that main lacks, such as one that started from --base.
    is_ours = branch not in earlier_branches
    if branch and is_ours and refs.tip(agent.repo, branch) == agent.checkout.base:
        refs.delete(agent.repo, refs.HEADS + branch, agent.checkout.base)
    trash.empty(context.store)
