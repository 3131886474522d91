"""The steps that adding, restoring and refreshing an agent on a host have in common.

A function whose name ends in `_there` runs on the host.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.agents import refresh as refreshing
from agenthome.agents.archive import catalog
from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home, worktreeinclude
from agenthome.errors import AgenthomeError, InputError, RefusedError, disk_errors
from agenthome.git import refs, submodules
from agenthome.git.runner import git
from agenthome.hosts import lookup, mirror
from agenthome.hosts.far_side import sent_files
from agenthome.hosts.lifecycle import archives
from agenthome.hosts.link import call, git_link, protocol, supplies
from agenthome.hosts.link.call import Call
from agenthome.hosts.link.supplies import Parcel
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup as blueprints
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import journal, locks, records, task_store
from agenthome.project.store.journal import StepName
from agenthome.project.store.records import Record
from agenthome.results.agents import AgentSummary
from agenthome.results.project import Profile
from agenthome.sessions.process import ports
from agenthome.util import files, trash
from agenthome.util.value import Value

NOTE = "ON-HOST.md"
_NOT_INCLUDED = (".git", ".gitignore", settings.FILE, worktreeinclude.FILE)


class Supplied(Value):
    """What came with a call, for the agent's home and worktree."""

    profile: Profile | None
    """The paths of its files are relative to the agent's state folder."""
    included: tuple[str, ...]


def check_suitable(agent: Agent) -> None:
    """Refuse what cannot work on a host. This does not use the network."""
    _ = agent.checkout  # It needs a worktree.
    if agent.record.tracks_main:
        message = (
            f"the role {agent.record.profile} tracks main, which is on this machine, not on a host"
        )
        raise RefusedError("tracks_main", message, "Leave out --host, or choose another role.")
    pattern = "^[^#]*[[:space:]]filter=(lfs|git-crypt)"
    search = ("grep", "-lE", pattern, agent.context.main_tip(), "--", ":(glob)**/.gitattributes")
    if git(agent.repo, *search, check=False).raw:
        message = "this repo uses Git LFS or git-crypt, whose files and keys do not reach a host"
        raise InputError("unsupported_on_host", message, "Keep its agents on this machine.")


def check_link(agent: Agent) -> None:
    """Find out that a host is down before anything is made."""
    assert agent.host
    machine = lookup.machine(lookup.settle(agent.context, agent.host), agent.name, agent.id)
    machine.check_link()
    # A restored agent has its old id, so it would take over the container that was written off.
    is_restored = agent.operation is None
    if is_restored and not machine.is_shared and machine.condition(20).state != "missing":
        raise _left_over_error(agent.name)


def make_local_home(agent: Agent) -> Agent:
    assert agent.host
    home.create(agent)
    mirror.forget(agent)
    text = (
        f"# {agent.name} works on the host {agent.host.name}\n\n"
        "This folder has its secrets, and copies of its task and reports. Edits do not reach it.\n"
        f"To work in its real home, run `agenthome exec {agent.name} -- COMMAND`.\n"
    )
    files.write(agent.home / NOTE, text)
    return agent.replace(host=lookup.settle(agent.context, agent.host))


def prepare_host(agent: Agent) -> None:
    """Make the container or Pod, and give the host agenthome and the repo."""
    machine, modules = lookup.machine_of(agent), submodules.git_dirs(agent.context.common)
    machine.create(call.on_wait(agent))
    setup = supplies.repo_setup(agent.context)
    Call(agent, repo=setup)(_prepare_there, agent.replace(host=None).record, modules)
    with git_link.host_lock(agent.context, machine):  # This also waits for a `clear_host`.
        for path in modules:
            refspecs = ("+HEAD:refs/heads/main", "+refs/*:refs/lead/*")
            git_link.push(
                agent.context, machine, agent.context.common / path, f".git/{path}", refspecs
            )


def _left_over_error(name: str) -> RefusedError:
    hint = "It was written off, or belongs to a copy of this repo. Run `agenthome doctor`."
    return RefusedError("agent_exists", f"an earlier agent named {name} is left over", hint)


def _prepare_there(context: Context, new: Record, modules: list[str]) -> None:
    """A roll-back deletes the agent's branch and archives, so none may be there already."""
    if context.has_agent(new.name) or archives.own_archives(context, new.name, new.id):
        raise _left_over_error(new.name)
    if refs.tip(context.repo, str(new.branch)):
        hint = f"It may hold work. Rename it with `git branch -m` in {context.repo}."
        raise RefusedError("branch_exists", f"there is already a branch '{new.branch}'", hint)
    with locks.repo(context, "making the submodules' repos"):
        for path in modules:
            git(context.repo, "init", "--quiet", "--bare", "-b", "main", context.common / path)
            git(context.common / path, "config", "receive.shallowUpdate", "true")


def pack(agent: Agent, profile: Profile | None) -> tuple[Supplied, list[Parcel]]:
    patterns = worktreeinclude.patterns(agent.context)
    names = worktreeinclude.to_copy(agent) if patterns else []
    parcels = []
    for name in (name for name in names if name not in _NOT_INCLUDED):
        source = agent.context.root / name
        target = worktreeinclude.link_inside(agent.context, source)
        link = os.path.relpath(target, source.parent) if target else None
        if link or source.is_file():
            parcels.append(supplies.file(f"{protocol.REPO}/{name}", source, link))
    exceptions = "".join(f"\n!/{name}" for name in _NOT_INCLUDED) if patterns else ""
    parcels.append(supplies.text(f"{protocol.REPO}/{worktreeinclude.FILE}", patterns + exceptions))
    if profile:
        folder, state = Path(f"profile-{files.random_hex()}"), f"{protocol.STORE}/state/{agent.id}"
        for name, source in profile.files.items():
            parcels.append(
                supplies.file(f"{state}/{folder}/{name}", source, files.link_target(source))
            )
        profile = replace(profile, files={name: folder / name for name in profile.files})
    return Supplied(profile, tuple(names)), parcels


def unpack_there(agent: Agent, supplied: Supplied) -> None:
    _remove_included_files(agent.context, supplied.included)
    if supplied.profile:
        blueprints.save_sent_profile(agent, supplied.profile)


def record_there(context: Context, record: Record) -> Agent:
    """The lead's record, as that of a local agent of the host."""
    taken = {other.record.port for other in context.agents()}
    port = ports.allocate(context.store, taken)
    return Agent(context, record).replace(
        home=context.homes / record.name, root=context.root, port=port, token_origin=None
    )


def roll_back(before: Agent, error: AgenthomeError) -> None:
    """Undo a new add or restore, but only if the host certainly has no agent."""
    context, name = before.context, before.name
    agent = context.agent(name)
    operation = journal.operation_of(agent)
    is_refused_there = "host" in error.details and not mirror.load(agent).workspace
    if StepName.PREPARE_HOST in operation.done and not is_refused_there:
        return
    with suppress(AgenthomeError), disk_errors():
        journal.begin(agent, operation.replace(done=()))
        if lookup.machine_of(agent).is_shared:
            has_made_something = StepName.PREPARE_HOST in operation.done
        else:
            has_made_something = error.code != "agent_exists"
        if has_made_something:
            clear_host(agent)
        name_of_branch = agent.checkout.branch
        if operation.new_branch and refs.tip(context.repo, name_of_branch) == agent.record.base:
            refs.delete(context.repo, refs.HEADS + name_of_branch, agent.record.base)
        home.remove(agent)
        mirror.forget(agent)
        records.delete(context.store, name)
        error.aftermath = f"Nothing of {name} is left there." if has_made_something else ""


def clear_host(agent: Agent) -> None:
    """Delete all that the host has of a retired agent. The caller has brought its work home."""
    machine = lookup.machine_of(agent)
    if not machine.is_shared:
        machine.remove()
        return
    call.run(agent, _clear_there, agent.record)
    with git_link.host_lock(agent.context, machine):
        others = (other for other in agent.context.agents() if other.id != agent.id)
        if not any(
            r.record.host_name == agent.record.host_name and not _has_left(r) for r in others
        ):
            call.run(agent, _remove_included_files, ())


def _has_left(agent: Agent) -> bool:
    """When several agents retire at once, each still has its record while the others finish."""
    return agent.operation is not None and StepName.RETIRE_ON_HOST in agent.operation.done


def _clear_there(context: Context, retired: Record) -> None:
    live = context.agents()
    if any(other.id == retired.id for other in live):
        raise RefusedError("unfinished", f"{retired.name} has not retired", "Run this again.")
    for archive in catalog.scan(context, retired.name)[0]:
        if archive.record.id == retired.id:
            catalog.remove(context, archive)
    own = git(
        context.repo, "for-each-ref", "--format=%(refname)", f"refs/agenthome/*/{retired.id}/*"
    )
    is_free = all(other.record.branch != retired.branch for other in live)
    for ref in [*own.lines, *([f"{refs.HEADS}{retired.branch}"] if is_free else [])]:
        refs.delete(context.repo, ref)
    for task in task_store.Reader(context).tasks():  # An earlier release kept them here too.
        if task.attempts[0].agent_id == retired.id:
            task_store.TASKS.delete(context.store, task.id.lower())
    trash.discard(context.store, context.store / "reports" / retired.name.lower())
    trash.discard(context.store, Agent(context, retired).state_folder)
    trash.empty(context.store, wait=True)


def _remove_included_files(context: Context, kept: tuple[str, ...]) -> None:
    sent_files.remove_except(context, {*kept, *_NOT_INCLUDED})


def refresh(before: Agent, *, force: bool, dry_run: bool) -> AgentSummary:
    profile = blueprints.profile_of(health.require_healthy(before))
    agent = refreshing.with_profile(before, profile)
    agent.site.check()
    supplied, parcels = pack(agent, profile)
    steps = Call(agent, parcels)(_refresh_there, supplied, force, dry_run)
    if agent != before and not dry_run:
        agent.save()
    return describe(agent, steps)


def _refresh_there(agent: Agent, supplied: Supplied, force: bool, dry_run: bool) -> tuple[str, ...]:
    assert supplied.profile
    if dry_run:
        profile = blueprints.with_paths_on_host(agent, supplied.profile)
        return refreshing.refresh_here(agent, profile, force=force, dry_run=True).steps
    unpack_there(agent, supplied)
    return refreshing.refresh_here(agent, force=force, dry_run=False).steps
