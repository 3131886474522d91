"""Retiring an agent that is on a host. Nothing is deleted there before its archive is here.

A function whose name ends in `_there` runs on the host.
"""

from dataclasses import replace
from functools import partial

from agenthome.agents import retire_checks, retire_local
from agenthome.agents.archive import catalog, keep_objects, save
from agenthome.agents.summary import describe
from agenthome.agents.workspace import home, moved_repo
from agenthome.errors import RefusedError
from agenthome.git import layout, refs
from agenthome.hosts import branch, lookup, mirror
from agenthome.hosts.lifecycle import archives, host_steps
from agenthome.hosts.link import call
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import journal, reviews
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation
from agenthome.results.agents import AgentSummary
from agenthome.util import files
from agenthome.util.value import Value

_WITH_AGENT = (StepName.BRING_HOME, StepName.RETIRE_ON_HOST)
WITH_HOST = (*_WITH_AGENT, StepName.CLEAR_HOST)


class _Request(Value):
    name: str
    agent_id: str
    force: bool
    removes_machine: bool


def preview(agent: Agent, force: bool) -> AgentSummary:
    retire_checks.require_allowed(agent)
    there = None
    if _may_be_on_host(agent) and not is_resumed(agent):
        _check_revision(agent, force)
        there = call.run(agent, _preview_there, _request(agent, force))
    planned = agent if is_resumed(agent) else agent.replace(operation=None)
    steps = journal.pending(planned, _steps(force))
    summary = replace(describe(agent, steps), state="retired")
    return (
        replace(summary, branch_kept=there.branch_kept, dropped=there.dropped) if there else summary
    )


def retire(agent: Agent, force: bool) -> AgentSummary:
    """The caller holds the agent's lock."""
    retire_checks.require_allowed(agent)
    agent = moved_repo.repair(agent)
    if not is_resumed(agent):
        _check_revision(agent, force)
        is_new = agent.operation is not None
        is_saved = _may_be_on_host(agent) and call.run(
            agent, _save_there, _request(agent, force), may_be_absent=is_new
        )
        is_untouched = not _may_be_on_host(agent) and lookup.machine_of(agent).is_shared
        skipped = () if is_saved else WITH_HOST if is_untouched else _WITH_AGENT
        agent = begin(agent, "retired" if is_saved else "partial", skipped)
    return finish(agent, force)


def is_resumed(agent: Agent) -> bool:
    return agent.operation is not None and agent.operation.kind == "retire"


def _may_be_on_host(agent: Agent) -> bool:
    return agent.operation is None or StepName.PREPARE_HOST in agent.operation.done


def _check_revision(agent: Agent, force: bool) -> None:
    """Any call that takes the host's record refuses an older copy of the workspace."""
    if not (force or agent.operation):
        try:
            call.touch(agent)
        except RefusedError as error:
            if error.code != "workspace_missing":  # Its archive may still be there.
                raise


def begin(agent: Agent, kind: str, done: tuple[str, ...]) -> Agent:
    archive = catalog.create(agent, kind)
    tip = refs.tip(agent.repo, agent.checkout.branch)
    keep_objects.pin(agent.context.common, None, tip, catalog.REFS + archive.id)
    catalog.save(agent.context, archive.replace(tip=tip))
    return journal.begin(agent, Operation("retire", done, archive.id))


def finish(agent: Agent, force: bool) -> AgentSummary:
    steps = _steps(force)
    finished = journal.run(agent, steps)
    mirror.forget(agent)
    return retire_local.conclude(finished, journal.pending(agent, steps))


def _steps(force: bool) -> list[Step]:
    return [
        Step(StepName.BRING_HOME, _bring_home),
        Step(StepName.RETIRE_ON_HOST, partial(_retire_on_host, force=force)),
        Step(StepName.CLEAR_HOST, host_steps.clear_host),
        Step(StepName.REMOVE_HOME, _remove_local_home),
        Step(StepName.DELETE_MERGED_BRANCH, retire_local.delete_branch_if_merged),
    ]


def _bring_home(agent: Agent) -> None:
    before = catalog.of_operation(agent)
    archives.bring_home(agent, before)
    reviews.collect(agent)
    tip = catalog.of_operation(agent).tip
    if tip:
        branch.move(agent, tip)
    if before.tip and not (tip and refs.is_ancestor(agent.repo, before.tip, tip)):
        kept = f"the archive also keeps {before.tip[:10]}, where its branch was when last fetched"
        agent.warn(kept)


def _retire_on_host(agent: Agent, force: bool) -> None:
    """The host saves again whatever has changed since, so the archive is checked once more."""
    call.run(agent, _retire_there, _request(agent, force))
    _bring_home(agent)


def _remove_local_home(agent: Agent) -> None:
    if home.belongs_to_agent(agent):
        save.save_local_home(agent, catalog.of_operation(agent))
    home.remove(agent)


def _request(agent: Agent, force: bool) -> _Request:
    assert agent.host
    return _Request(agent.name, agent.id, force, not agent.host.settings.is_shared)


def _find_there(context: Context, request: _Request) -> Agent | None:
    agent = retire_local.find(context, request.name, force=True)
    if agent is None or agent.id != request.agent_id:
        return None
    if request.removes_machine:
        _require_nothing_else(agent)
    return agent


def _require_nothing_else(agent: Agent) -> None:
    """A local retirement leaves these in place. Here, they would go with the machine."""
    for git_dir, folder in layout.linked_worktrees(agent.context.common).items():
        if git_dir.name != agent.record.slot and layout.point_to_each_other(folder, git_dir):
            hint = (
                "Commit its work on a branch, which is saved. Then run "
                f"`agenthome exec {agent.name} -- git worktree remove` with its path."
            )
            raise RefusedError("other_worktree", f"{folder} is another worktree of this repo", hint)
    if not home.belongs_to_agent(agent) and any(agent.home.glob("*")):
        hint = (
            "Copy out what you need, with `podman cp` or `kubectl cp`. "
            "Then delete its container or its claim, and write it off."
        )
        message = f"{agent.home} has lost its identity file, so it cannot be saved"
        raise RefusedError("home_damaged", message, hint)


def _set_aside_replaced_worktree(agent: Agent) -> None:
    """If git no longer knows the folder as the worktree, have it saved as a part of the home."""
    is_replaced = files.is_real_folder(agent.worktree) and any(agent.worktree.iterdir())
    if is_replaced and home.belongs_to_agent(agent) and not save.worktree_is_present(agent):
        retire_checks.require_no_other_worktree(agent)
        name = f"worktree-replaced-{files.random_hex(3)}"
        agent.worktree.rename(agent.home / name)
        agent.warn(f"its worktree was replaced, and is saved in its home as {name}")


def _preview_there(context: Context, request: _Request) -> AgentSummary | None:
    agent = _find_there(context, request)
    return retire_local.preview(agent, force=request.force) if agent else None


def _save_there(context: Context, request: _Request, may_be_absent: bool) -> bool:
    """Returns whether there is an archive to bring home."""
    if agent := _find_there(context, request):
        if request.force:
            _set_aside_replaced_worktree(agent)
        retire_local.save_only(agent, force=request.force)
    is_saved = has_archive_there(context, request.name, request.agent_id)
    if not (is_saved or may_be_absent):
        raise RefusedError("workspace_missing", "its host does not have its workspace", "")
    return is_saved


def has_archive_there(context: Context, name: str, agent_id: str) -> bool:
    return any(a.kind != "reset" for a in archives.own_archives(context, name, agent_id))


def _retire_there(context: Context, request: _Request) -> None:
    if agent := _find_there(context, request):
        _set_aside_replaced_worktree(agent)
        retire_local.retire(agent, force=request.force)
