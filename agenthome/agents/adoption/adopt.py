"""`team adopt`: reserve a name for a worktree that exists, then move it into a new home."""

import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from agenthome.agents import target
from agenthome.agents.add_plan import DEFAULT_PROFILE, AddRequest
from agenthome.agents.adoption import old_paths, plan, source, started_from, transfer
from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home, home_files, included, setup, worktree
from agenthome.errors import AgenthomeError, RefusedError, disk_errors
from agenthome.git import refs, status, worktree_commands
from agenthome.project import locate, permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import journal, locks, records
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.results.agents import AgentSummary
from agenthome.sessions.process import environment, project_hooks
from agenthome.util import trash


def adopt(
    context: Context,
    given: str,
    request: AddRequest,
    name: str | None,
    *,
    start: bool,
    dry_run: bool,
) -> AgentSummary:
    """`request` has one spec, whose name is not used."""
    context.main_tip()  # This refuses a folder with no repo.
    permissions.require(context, Permission.ADOPT)
    path = locate.real_path(given, context.place.start)
    agent = _owner(context, path) or _reserve(context, path, request, name, start, dry_run)
    _require_as_asked(agent, request, name)
    if dry_run:
        steps = journal.pending(agent, _steps(agent)) if agent.operation else ()
        steps += (f"start {agent.record.runtime}",) if start else ()
        return describe(agent.replace(operation=None), steps)
    adopted = finish(context, agent.name)
    if not start:
        return adopted
    from agenthome.agents import up

    (started,) = up.start(context, [agent.name])
    return replace(started, steps=adopted.steps + started.steps)


def _owner(context: Context, path: Path) -> Agent | None:
    """The agent whose worktree this is or, if it is no longer there, was."""
    team = context.agents()
    for agent in (agent for agent in team if journal.is_in(agent, "adopt")):
        places = (transfer.old_path(agent), transfer.while_copied(agent))
        if any(map(path.is_relative_to, places)):
            return agent
    earlier = next((agent for agent in team if agent.record.adopted_from == path), None)
    if earlier and not (path / ".git").exists():  # A file watcher may have made the folder again.
        return earlier
    top = source.top_of(path)
    return next((agent for agent in team if top in (agent.worktree, agent.home)), None)


def _reserve(
    context: Context, path: Path, request: AddRequest, name: str | None, start: bool, dry_run: bool
) -> Agent:
    found = source.inspect(context, source.top_of(path))
    project_hooks.require_trust(context, *project_hooks.NAMES)
    included.patterns(context)  # If the file cannot be read, say so before anything is moved.
    request = request.replace(base=request.base or started_from.find(context, found))
    agent = plan.new_agent(context, found, request, name)
    if start:
        from agenthome.agents import up

        up.check_startable(agent)
    if dry_run:
        return agent
    with locks.repo(context, "adopting a worktree"):
        if other := _owner(context, path):  # The same command is running twice.
            return other
        agent = plan.new_agent(context, found, request, name)
        if request.base:
            agent.save_base_branches(refs.branch_names(context.repo, request.base))
        target.create_if_remote(agent, request.base)
        return agent.save()


def _require_as_asked(agent: Agent, request: AddRequest, name: str | None) -> None:
    journal.refuse_if_other_operation(agent, "adopt")
    spec, record = request.specs[0], agent.record
    for what, wanted, has in (
        ("name", name, agent.name),
        ("profile", None if spec.profile == DEFAULT_PROFILE else spec.profile, record.profile),
        ("runtime", spec.runtime, record.runtime),
        ("model", request.model, record.model),
    ):
        if wanted not in (None, has):
            message = f"that worktree is already {agent.name}'s, whose {what} is not '{wanted}'"
            raise RefusedError("agent_exists", message, f"Run this again without --{what}.")


def finish(context: Context, name: str) -> AgentSummary:
    """Carry out what is left of an adoption whose record has been saved."""
    with locks.agent(context, name, "adopting"):
        agent = context.find_agent(name)
        if agent is None:
            message = "another command has just failed to adopt that worktree"
            raise RefusedError("interrupted", message, "Run this again.")
        journal.refuse_if_other_operation(agent, "adopt")
        if agent.operation is None:
            return describe(health.require_healthy(agent))
        permissions.require(context, Permission.ADOPT)
        health.require_not_moved(agent)
        home.remove_temporary_files(agent)
        steps, old = _steps(agent), transfer.old_path(agent)
        # A resumed adoption can be rolled back too: nobody works in a home that has no worktree.
        moved = journal.run(agent, _steps_of_move(agent), partial(_roll_back, agent))
        adopted = journal.complete(
            moved, Plan(steps, afterwards=_say_what_to_know), EventKind.ADDED, f"adopted from {old}"
        )
    trash.empty(context.store)
    return describe(adopted, journal.pending(agent, steps))


def _steps_of_move(agent: Agent) -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, _make_home),
        setup.identity_step(agent),
        Step(StepName.MOVE_WORKTREE, _move),
    ]


def _steps(agent: Agent) -> list[Step]:
    operation = journal.operation_of(agent)
    # Git ran `post-checkout` when it made the worktree. An included file never replaces another.
    wanted = [StepName.COPY_INCLUDED]
    if operation.runs_setup:
        wanted += [StepName.FILL_SUBMODULES, StepName.SETUP, StepName.RECORD_PROVIDED]
    return [
        *_steps_of_move(agent),
        Step(StepName.REGISTER_WORKTREE, transfer.register),
        Step(StepName.CREATE_BRANCH, _create_branch, operation.new_branch),
        Step(StepName.SET_GUARD, _guard),
        Step(StepName.UPDATE_PATHS, lambda new: old_paths.update(new, transfer.old_path(new))),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(agent)),
        *(step for step in setup.steps(agent, fresh=True) if step.name in wanted),
    ]


def _make_home(agent: Agent) -> Agent:
    home.create(agent)
    environment.name_compose_project(agent)
    return home_files.rewrite(agent)


def _move(agent: Agent) -> None:
    if not transfer.has_begun(agent):  # After a kill, someone may have gone on using it.
        path, operation = transfer.old_path(agent), journal.operation_of(agent)
        now = source.inspect(agent.context, source.top_of(path))
        branch = None if operation.new_branch else agent.checkout.branch
        is_same = (now.path, now.git_dir, now.branch) == (path, transfer.old_git_dir(agent), branch)
        if not is_same or (operation.runs_setup and not source.has_only_committed_files(now)):
            message = f"{path} has changed since its adoption began"
            raise RefusedError("interrupted", message, "Run this again.")
    transfer.move(agent)


def _create_branch(agent: Agent) -> None:
    head = str(refs.resolve(agent.worktree, "HEAD"))
    worktree.create_branch(agent.context, agent.checkout.branch, head)
    worktree_commands.attach(agent.worktree, agent.checkout.branch)


def _guard(agent: Agent) -> Agent:
    worktree.install_guard(agent)
    health.require_guard(agent)
    return journal.mark_setup_start(agent)


def _roll_back(before: Agent, error: AgenthomeError) -> None:
    agent = before.context.agent(before.name)
    operation = journal.operation_of(agent)
    with suppress(AgenthomeError), disk_errors():
        if not transfer.put_back(agent):
            return
        if StepName.IDENTITY_CREATE in operation.done:
            project_hooks.run(agent, "identity_delete", "")
        journal.begin(agent, operation.replace(done=()))  # In case this is killed too.
        home.remove(agent)
        records.delete(agent.store, agent.name)
        trash.empty(agent.store)
        error.aftermath = "Nothing was adopted, and the worktree was not changed."


def _say_what_to_know(agent: Agent) -> None:
    context, operation = agent.context, journal.operation_of(agent)
    for warning in included.shared_dependencies(agent.worktree):
        agent.warn(warning)
    if operation.new_branch:
        agent.note(f"its HEAD was detached, so it has a new branch, '{agent.checkout.branch}'")
    if paused := status.paused_operation(agent.checkout.git_dir):
        agent.note(f"its {paused} is still paused")
    if project_hooks.command(context, "setup") and not operation.runs_setup:
        later = f". `agenthome sync {agent.name}` runs it" if setup.has_inputs(context) else ""
        agent.note(f"setup was not run, since it could overwrite files that git lacks{later}")
    if context.place.start.is_relative_to(transfer.old_path(agent)):
        agent.note(f"the folder that you were in has moved: cd {shlex.quote(str(agent.worktree))}")
