"""Retiring an agent that is on a host. Nothing is deleted there before its archive is here."""

from dataclasses import replace
from functools import partial

from agenthome.agents import finished, retire_local
from agenthome.agents.archive import catalog, save
from agenthome.agents.summary import describe
from agenthome.agents.workspace import home, moved_repo
from agenthome.errors import RefusedError, short_list
from agenthome.git import layout, refs
from agenthome.hosts import lookup, mirror
from agenthome.hosts.far_side import prepare
from agenthome.hosts.lifecycle import archives, refresh
from agenthome.hosts.link import call, git_link
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import journal, reviews, secrets, task_store
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation, Record
from agenthome.results.agents import AgentSummary
from agenthome.saving import tar
from agenthome.util import files, trash

_WITH_AGENT = (StepName.BRING_HOME, StepName.RETIRE_ON_HOST)
_WITH_HOST = (*_WITH_AGENT, StepName.CLEAR_HOST)


def preview(agent: Agent, force: bool) -> AgentSummary:
    retire_local.require_allowed(agent, force)
    planned, there = agent, None
    if not journal.is_in(agent, "retire"):
        planned = agent.replace(operation=None)
        if _may_be_on_host(agent):
            _refuse_older_copy(agent, force)
            there = call.run(agent, _preview_there, agent.record, force, _why_busy(agent, force))
    summary = replace(describe(agent, journal.pending(planned, _steps(force))), state="retired")
    if there:
        tip = agent.site.tip()
        kept = tip is not None and not retire_local.can_delete_branch(agent, tip)
        return replace(summary, branch_kept=kept, dropped=there.dropped)
    return summary


def retire(agent: Agent, force: bool) -> AgentSummary:
    """The caller holds the agent's lock."""
    retire_local.require_allowed(agent, force)
    agent = moved_repo.repair(agent)
    if journal.is_in(agent, "retire"):
        return _finish(agent, force)
    _refuse_older_copy(agent, force)
    why_busy = _why_busy(agent, force)
    if _may_be_on_host(agent) and call.run(agent, _save_there, agent.record, force, why_busy):
        return _finish(_begin(agent, "retired"), force)
    is_untouched = not _may_be_on_host(agent) and lookup.machine_of(agent).is_shared
    return _finish(_begin(agent, "partial", _WITH_HOST if is_untouched else _WITH_AGENT), force)


def write_off(agent: Agent) -> AgentSummary:
    """Retire an agent with what is here, and leave its host alone. The caller holds its lock."""
    if not journal.is_in(agent, "retire"):
        agent = _begin(agent, "partial" if agent.operation else "retired")
    _save_what_is_here(agent)
    _say_what_is_given_up(agent)
    operation = journal.operation_of(agent)
    done = tuple(dict.fromkeys((*operation.done, *_WITH_HOST)))
    return _finish(journal.begin(agent, operation.replace(done=done)), force=True)


def clear_host(agent: Agent) -> None:
    """Delete all that the host has of a retired agent. The caller has brought its work home."""
    machine = lookup.machine_of(agent)
    if not machine.is_shared:
        machine.remove()
        return
    call.run(agent, _clear_there, agent.record)
    with machine.lock():
        others = (other for other in agent.context.agents() if other.id != agent.id)
        if all(_has_left(other, machine.host.name) for other in others):
            call.for_team(machine, _remove_included_files_there)


def _why_busy(agent: Agent, force: bool) -> str:
    """The host has only copies of the tasks, and may not have the branch that the work is for."""
    return "" if force else finished.why_not_to_stop(agent)


def _may_be_on_host(agent: Agent) -> bool:
    return agent.operation is None or StepName.PREPARE_HOST in agent.operation.done


def _has_left(agent: Agent, host: str) -> bool:
    """When several agents retire at once, each still has its record while the others finish."""
    done = agent.operation.done if agent.operation else ()
    return agent.record.host_name != host or StepName.RETIRE_ON_HOST in done


def _refuse_older_copy(agent: Agent, force: bool) -> None:
    """Any call that takes the host's agent refuses an older copy of the workspace."""
    if not (force or agent.operation):
        try:
            call.touch(agent)
        except RefusedError as error:
            if error.code != "workspace_missing":  # Its archive may still be there.
                raise


def _begin(agent: Agent, kind: str, skipped: tuple[str, ...] = ()) -> Agent:
    archive = catalog.create(agent, kind)
    tip = refs.tip(agent.repo, agent.checkout.branch)
    save.pin(agent.context.common, None, tip, catalog.REFS + archive.id)
    catalog.save(agent.context, archive.replace(tip=tip))
    return journal.begin(agent, Operation("retire", skipped, archive.id))


def _finish(agent: Agent, force: bool) -> AgentSummary:
    after = journal.run(agent, _steps(force))
    mirror.forget(agent)
    return retire_local.conclude(after, journal.pending(agent, _steps(force)))


def _steps(force: bool) -> list[Step]:
    return [
        Step(StepName.BRING_HOME, _bring_home),
        Step(StepName.RETIRE_ON_HOST, partial(_retire_on_host, force=force)),
        Step(StepName.CLEAR_HOST, clear_host),
        Step(StepName.REMOVE_HOME, _remove_local_home),
        Step(StepName.DELETE_MERGED_BRANCH, retire_local.delete_branch_if_merged),
    ]


def _bring_home(agent: Agent) -> None:
    before = catalog.of_operation(agent)
    archives.bring_home(agent, before)
    reviews.collect(agent)
    tip = catalog.of_operation(agent).tip
    if tip:
        git_link.move_copy(agent, tip)
    if before.tip and not (tip and refs.is_ancestor(agent.repo, before.tip, tip)):
        kept = f"the archive also keeps {before.tip[:10]}, where its branch was when last fetched"
        agent.warn(kept)


def _retire_on_host(agent: Agent, force: bool) -> None:
    """The host saves again whatever has changed since, so the archive is checked once more."""
    call.run(agent, _retire_there, agent.record, force)
    _bring_home(agent)


def _remove_local_home(agent: Agent) -> None:
    if home.belongs_to_agent(agent):
        save.save_local_home(agent, catalog.of_operation(agent))
    home.remove(agent)


def _save_what_is_here(agent: Agent) -> None:
    """A retirement that was cut short may have brought a part of the archive home."""
    archive = catalog.of_operation(agent)
    if catalog.WORKTREE not in archive.sizes:
        tar.write(catalog.folder(agent.context, archive.id) / catalog.WORKTREE, {}, {})
        archive = catalog.with_tar_size(agent.context, archive, catalog.WORKTREE)
    if catalog.HOME not in archive.sizes:
        (agent.home / mirror.NOTE).unlink(missing_ok=True)
        save.save_home(agent, catalog.save(agent.context, archive.replace(written_off=True)))
    reviews.collect(agent)


def _say_what_is_given_up(agent: Agent) -> None:
    archive, last = catalog.of_operation(agent), mirror.load(agent).workspace
    if archive.written_off and archive.worktree is None:
        kept = f"its branch is kept as last fetched, at {str(archive.tip)[:10]}"
        agent.warn(f"{kept}, and all of its other work is given up")
        if last and last.tip and last.tip != archive.tip:
            agent.warn(f"that includes its commits up to {last.tip[:10]}")
    elif archive.written_off:
        agent.warn("its worktree had been fetched, but its home is given up")
    if keys := secrets.values(agent.home):
        agent.warn(f"its host may still have {short_list(keys, 20)}: rotate them")


def _preview_there(
    context: Context, known: Record, force: bool, why_busy: str
) -> AgentSummary | None:
    agent = _find_there(context, known)
    return retire_local.preview(agent, force=force, why_busy=why_busy) if agent else None


def _save_there(context: Context, known: Record, force: bool, why_busy: str) -> bool:
    """Returns whether there is an archive to bring home. An incomplete agent may have none."""
    if agent := _find_there(context, known):
        if force:
            _set_aside_replaced_worktree(agent)
        retire_local.save_only(agent, force=force, why_busy=why_busy)
    is_saved = archives.is_saved_there(context, known)
    if not (is_saved or known.operation):
        raise RefusedError("workspace_missing", "its host does not have its workspace", "")
    return is_saved


def _retire_there(context: Context, known: Record, force: bool) -> None:
    if agent := _find_there(context, known):
        _set_aside_replaced_worktree(agent)
        retire_local.retire(agent, force=force)


def _find_there(context: Context, known: Record) -> Agent | None:
    """The host's own agent for the lead's record."""
    agent = retire_local.find(context, known.name, force=True)
    if agent is None or agent.id != known.id:
        return None
    if known.host and not known.host.settings.is_shared:
        _require_nothing_else(agent)
    return agent


def _require_nothing_else(agent: Agent) -> None:
    """A local retirement leaves these in place. Here, they would go with the machine."""
    for git_dir, folder in layout.linked_worktrees(agent.context.common).items():
        if git_dir.name != agent.checkout.slot and layout.point_to_each_other(folder, git_dir):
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
        retire_local.require_no_other_worktree(agent)
        name = f"worktree-replaced-{files.random_hex(3)}"
        agent.worktree.rename(agent.home / name)
        agent.warn(f"its worktree was replaced, and is saved in its home as {name}")


def _clear_there(context: Context, retired: Record) -> None:
    live = context.agents()
    if any(other.id == retired.id for other in live):
        raise RefusedError("unfinished", f"{retired.name} has not retired", "Run this again.")
    for archive in catalog.scan(context, retired.name)[0]:
        if archive.record.id == retired.id:
            catalog.remove(context, archive)
    for ref in refs.listing(context.repo, f"refs/agenthome/*/{retired.id}/*"):
        refs.delete(context.repo, ref)
    if all(other.record.branch != retired.branch for other in live):
        refs.delete(context.repo, f"{refs.HEADS}{retired.branch}")
    for task in task_store.TaskReader(context).tasks():  # An earlier release kept them here too.
        if task.attempts[0].agent_id == retired.id:
            task_store.TASKS.delete(context.store, task.id.lower())
    trash.discard(context.store, context.store / "reports" / retired.name.lower())
    trash.discard(context.store, Agent(context, retired).state_folder)
    trash.empty(context.store, wait=True)


def _remove_included_files_there(context: Context) -> None:
    prepare.remove_sent_files(context, kept=refresh.NOT_INCLUDED)
