"""Putting a new or a restored agent on a host, which then treats it as a local one of its own."""

from contextlib import suppress
from functools import partial

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import home, worktree
from agenthome.errors import AgenthomeError, InputError, RefusedError, disk_errors
from agenthome.git import refs, submodules
from agenthome.git.runner import git
from agenthome.hosts import lookup, mirror
from agenthome.hosts.lifecycle import archives, refresh, retire
from agenthome.hosts.lifecycle.refresh import Supplied
from agenthome.hosts.link import channel, git_link, protocol, supplies
from agenthome.hosts.link.call import Call
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup as blueprints
from agenthome.project.context import Context
from agenthome.project.store import journal, locks, records, task_store
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.project.store.records import Operation, Record
from agenthome.results.blueprints import Profile
from agenthome.sessions.process import ports
from agenthome.util import files, trash


def check_suitable(agent: Agent) -> None:
    """Refuse what cannot work on a host. This does not use the network."""
    permissions.require(agent.context, permissions.Permission.MANAGE_HOSTS)
    agent.require_worktree()
    if agent.record.tracks_main:
        role = agent.record.profile
        message = f"the role {role} tracks main, which is on this machine, not on a host"
        raise RefusedError("tracks_main", message, "Leave out --host, or choose another role.")
    pattern = "^[^#]*[[:space:]]filter=(lfs|git-crypt)"
    search = ("grep", "-lE", pattern, agent.context.main_tip(), "--", ":(glob)**/.gitattributes")
    if git(agent.repo, *search, check=False).raw:
        message = "this repo uses Git LFS or git-crypt, whose files and keys do not reach a host"
        raise InputError("unsupported_on_host", message, "Keep its agents on this machine.")


def check_link(agent: Agent) -> None:
    """Find out that a host is down before anything is made."""
    assert agent.host
    machine = lookup.new_machine(agent.context, agent.host, agent)
    machine.check_link()
    # A restored agent has its old id, so it would take over the container that was written off.
    is_at_risk = agent.operation is None and not machine.is_shared
    if is_at_risk and machine.condition(channel.TIMEOUTS.to_connect).state != "missing":
        raise _left_over_error(agent.name)


def plan(agent: Agent, profile: Profile | None) -> Plan:
    """With no profile, the agent is restored."""
    needs_branch = profile is None or journal.operation_of(agent).new_branch
    steps = [
        Step(StepName.MAKE_HOME, _make_local_home),
        Step(StepName.CREATE_BRANCH, _create_branch, needs_branch),
        Step(StepName.PREPARE_HOST, _prepare_host),
    ]
    if profile:
        steps.append(Step(StepName.ADD_ON_HOST, partial(_add, profile=profile)))
    else:
        steps.append(Step(StepName.SEND_ARCHIVE, _send_archive))
        steps.append(Step(StepName.RESTORE_ON_HOST, _restore))
    return Plan(steps, partial(_roll_back, agent.context, agent.name))


def _make_local_home(agent: Agent) -> Agent:
    assert agent.host
    home.create(agent)
    mirror.forget(agent)
    text = (
        f"# {agent.name} works on the host {agent.host.name}\n\n"
        "This folder has its secrets, and copies of its task and reports. Edits do not reach it.\n"
        f"To work in its real home, run `agenthome exec {agent.name} -- COMMAND`.\n"
    )
    files.write(agent.home / mirror.NOTE, text)
    return agent.replace(host=lookup.new_machine(agent.context, agent.host).host)


def _first_tip(agent: Agent) -> str:
    if journal.operation_of(agent).kind == "restore":
        return catalog.of_operation(agent).tip or agent.context.main_tip()
    return agent.checkout.base


def _create_branch(agent: Agent) -> None:
    worktree.create_branch(agent.context, agent.checkout.branch, _first_tip(agent))


def _prepare_host(agent: Agent) -> None:
    """Make the container or Pod, and give the host agenthome and the repo."""
    context, machine = agent.context, lookup.machine_of(agent)
    modules = submodules.git_dirs(context.common)
    git_link.mark_as_copy(agent, _first_tip(agent))
    machine.create()
    Call(agent, repo=supplies.repo_setup(context)).run(_prepare_there, agent.record, modules)
    refspecs = ("+HEAD:refs/heads/main", "+refs/*:refs/lead/*")
    with machine.lock():  # This also waits for a `clear_host`.
        for path in modules:
            git_link.push(machine, context.common / path, f".git/{path}", *refspecs)


def _prepare_there(context: Context, new: Record, modules: list[str]) -> None:
    """A roll-back deletes the agent's branch and archives, so none may be there already."""
    if context.has_agent(new.name) or archives.made_there(context, new):
        raise _left_over_error(new.name)
    if refs.tip(context.repo, str(new.branch)):
        hint = f"It may hold work. Rename it with `git branch -m` in {context.repo}."
        raise RefusedError("branch_exists", f"there is already a branch '{new.branch}'", hint)
    with locks.repo(context, "making the submodules' repos"):
        for path in modules:
            git(context.repo, "init", "--quiet", "--bare", "-b", "main", context.common / path)
            git(context.common / path, "config", "receive.shallowUpdate", "true")


def _left_over_error(name: str) -> RefusedError:
    hint = "It was written off, or belongs to a copy of this repo. Run `agenthome doctor`."
    return RefusedError("agent_exists", f"an earlier agent named {name} is left over", hint)


def _add(agent: Agent, profile: Profile) -> None:
    agent.site.share("base", agent.checkout.base)
    refresh.supply(agent, profile, _add_there, agent.replace(host=None).record)


def _add_there(context: Context, supplied: Supplied, draft: Record) -> None:
    from agenthome.agents import add, team_fit

    with locks.repo(context, f"adding {draft.name}"):
        if not context.has_agent(draft.name):
            new = _placed_there(context, draft)
            team_fit.require_free_home_and_branch(new, context.agents())
            journal.begin(new, Operation("add", new_branch=True))
    agent = Agent(context, draft)
    refresh.accept_there(agent, supplied)
    try:
        add.build(context, draft.name, blueprints.profile_of(agent))
    except AgenthomeError as error:
        error.aftermath = ""  # The lead says what is left.
        raise


def _placed_there(context: Context, record: Record) -> Agent:
    """The lead's record, with a home and a port on the host."""
    port = ports.allocate(context.store, context.agents())
    own = {"home": context.homes / record.name, "root": context.root, "port": port}
    return Agent(context, record.replace(**own, token_origin=None))


def _send_archive(agent: Agent) -> None:
    archive, state = catalog.of_operation(agent), agent.state_folder
    for label, ref in (("archive", catalog.REFS + archive.id), ("base", agent.checkout.base)):
        if commit := refs.resolve(agent.repo, ref):
            agent.site.share(label, commit)
    small = [path for pattern in protocol.CARRIED_STATE for path in state.glob(pattern)]
    if assignment := task_store.assignment(agent):
        small += agent.store.glob(f"reports/{agent.name.lower()}/{assignment.task.id}-*")
    sent = supplies.from_store(agent.context, small)
    for name in archive.sizes:
        source = catalog.folder(agent.context, archive.id) / name
        sent.append(supplies.file(f"{protocol.STORE}/archives/{archive.id}/{name}", source))
    Call(agent, sent).run(_receive_there, archive.replace(record=agent.record))


def _receive_there(context: Context, archive: Archive) -> None:
    """The record keeps its `host`, which marks the archive as one from another machine."""
    record = _placed_there(context, archive.record).record.replace(operation=None)
    catalog.save(context, archive.replace(record=record))


def _restore(agent: Agent) -> None:
    try:
        profile = blueprints.profile_of(agent)
    except AgenthomeError as error:
        agent.warn(f"its instructions keep their old paths: {error}")
        profile = None
    refresh.supply(agent, profile, _restore_there, agent.name, catalog.of_operation(agent).id)


def _restore_there(context: Context, supplied: Supplied, name: str, archive_id: str) -> None:
    from agenthome.agents import restore

    live = context.find_agent(name)
    if live is None or live.operation:
        archive = catalog.load(context, archive_id)
        refresh.accept_there(Agent(context, archive.record), supplied)
        try:
            restore.from_archive(context, archive, None)
        except AgenthomeError as error:
            error.aftermath = ""  # The lead says what is left.
            raise
    trash.discard(context.store, catalog.folder(context, archive_id))
    trash.empty(context.store)


def _roll_back(context: Context, name: str, error: AgenthomeError) -> None:
    """Undo a new add or restore, but only if the host certainly has no agent."""
    agent = context.agent(name)
    operation, checkout = journal.operation_of(agent), agent.checkout
    is_prepared = StepName.PREPARE_HOST in operation.done
    is_refused_there = "host" in error.details and not mirror.load(agent).workspace
    if is_prepared and not is_refused_there:
        return
    is_shared = lookup.machine_of(agent).is_shared
    has_made_something = is_prepared if is_shared else error.code != "agent_exists"
    with suppress(AgenthomeError), disk_errors():
        journal.begin(agent, operation.replace(done=()))
        if has_made_something:
            retire.clear_host(agent)
        if operation.new_branch and refs.tip(context.repo, checkout.branch) == checkout.base:
            refs.delete(context.repo, refs.HEADS + checkout.branch, checkout.base)
        home.remove(agent)
        mirror.forget(agent)
        records.delete(context.store, name)
        error.aftermath = f"Nothing of {name} is left there." if has_made_something else ""
