"""`team restore`: bring a retired agent back from its latest archive, which is kept."""

from functools import partial

from agenthome.agents import add, summary, team_fit
from agenthome.agents.archive import catalog, unpack
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.checkpoints import rebuild
from agenthome.agents.workspace import home, moved_repo, setup, worktree
from agenthome.errors import FailedError, InputError, RefusedError, did_you_mean, short_list
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, journal, locks, records
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.project.store.records import Operation, Placement
from agenthome.results.agents import AgentSummary
from agenthome.sessions.process import ports, project_hooks


def restore(context: Context, name: str, host: str | None) -> AgentSummary:
    """With no `host`, the agent goes back to where it was."""
    # Check the name before taking the lock, so that a wrong name leaves nothing behind.
    _latest_archive(context, name)
    project_hooks.require_trust(context, "identity_create", "setup")
    with locks.agent(context, name, "restoring"):
        archive, live = _latest_archive(context, name), context.find_agent(name)
        if live and live.id == archive.record.id and host not in (None, live.record.host_name):
            hint = f"To move it, first run `agenthome team retire {live.name}`."
            raise RefusedError("agent_exists", f"{live.name} is on {live.record.host_name}", hint)
        retired = Agent(context, archive.record)
        restored = from_archive(context, archive, None if live else _place(retired, host))
    if restored.steps:
        _say_what_is_missing(retired, archive)
    return restored


def from_archive(context: Context, archive: Archive, host: Placement | None) -> AgentSummary:
    """The caller holds the agent's lock."""
    agent = context.find_agent(archive.record.name) or _begin(context, archive, host)
    journal.refuse_if_other_operation(agent, "restore")
    if agent.id != archive.record.id:
        hint = f"Its saved work is still in {catalog.folder(context, archive.id)}"
        raise RefusedError("agent_exists", f"a newer agent has the name {agent.name}", hint)
    if agent.operation is None:
        return summary.describe(agent)
    return add.complete(agent, None, EventKind.RESTORED, f"from {archive.id}")


def _latest_archive(context: Context, name: str) -> Archive:
    if archive := catalog.latest(context, records.check_name(name), "retired"):
        return archive
    known = [archive.record.name for archive in summary.restorable(context)]
    otherwise = "Run `agenthome team list --retired` to see who can be restored."
    hint = did_you_mean(name, known, otherwise)
    raise InputError("unknown_agent", f"there is no retired agent named '{name}'", hint)


def _place(retired: Agent, given: str | None) -> Placement | None:
    context, earlier = retired.context, retired.record.host_name
    if given in (None, earlier) and earlier not in (LOCAL, *context.settings.hosts):
        message = f"{retired.name}'s host, {earlier}, is no longer in the settings"
        raise InputError("unknown_host", message, "Add it again, or name another with --host.")
    place = context.sites.find(context, earlier if given is None else given)
    retired.replace(host=place).site.check(reach=True)
    return place


def _begin(context: Context, archive: Archive, host: Placement | None) -> Agent:
    if not catalog.is_complete(context, archive):
        message = f"a tar file in {catalog.folder(context, archive.id)} is missing or cut short"
        hint = "Extract what can still be read with `tar -xf`."
        raise FailedError("damaged_archive", message, hint)
    agent = moved_repo.with_new_paths(Agent(context, archive.record))
    agent = agent.replace(token_origin=None, host=host)
    with locks.repo(context, f"restoring {agent.name}"):
        team, branch = context.agents(), agent.record.branch
        team_fit.require_free_home_and_branch(agent, team)
        if branch and (tip := refs.tip(context.repo, branch)):
            worktree.require_not_checked_out(context, branch)
            if tip != archive.tip:
                raise worktree.branch_moved_error(branch)
        if any(other.record.port == agent.record.port for other in team):
            agent = agent.replace(port=ports.allocate(context.store, team))
        return journal.begin(agent, Operation("restore", archive=archive.id))


def plan_here(agent: Agent) -> Plan:
    archive = catalog.of_operation(agent)
    steps = [
        Step(StepName.UNPACK_HOME, partial(unpack.unpack_home, archive)),
        setup.identity_step(agent),
        Step(StepName.CREATE_BRANCH, partial(_create_branch, archive), agent.has_worktree),
        Step(StepName.REGISTER_WORKTREE, partial(_register, archive), agent.has_worktree),
        Step(StepName.UNPACK_WORKTREE, partial(_unpack_worktree, archive), agent.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(agent)),
        *setup.steps(agent, fresh=archive.worktree is None),
    ]
    provided = agent_changes.provided(agent)
    return Plan(steps, afterwards=partial(unpack.put_back_edits, archive, provided))


def _create_branch(archive: Archive, agent: Agent) -> None:
    commit = archive.tip or agent.target_tip()
    worktree.create_branch(agent.context, agent.checkout.branch, commit)
    unpack.recreate_other_refs(archive, agent)


def _register(archive: Archive, agent: Agent) -> None:
    commit = archive.tip or agent.target_tip()
    worktree.register(agent.context, agent.checkout.slot, agent.worktree, commit)
    worktree.install_guard(agent)


def _unpack_worktree(archive: Archive, agent: Agent) -> Agent:
    agent = unpack.unpack_worktree(archive, agent)
    if archive.git_dir and not archive.worktree:  # It was deleted before the agent retired.
        rebuild.put_back_files(agent)
        return journal.mark_setup_start(agent)
    return agent


def _say_what_is_missing(agent: Agent, archive: Archive) -> None:
    context = agent.context
    same_name = [a for a in catalog.scan(context, agent.name)[0] if a.kind == "retired"]
    if archive.written_off:
        agent.warn("it was written off, so it has only what had been fetched")
        if whole := [a for a in same_name if a.record.id == agent.id and not a.written_off]:
            where = catalog.folder(context, whole[-1].id)
            agent.note(f"an earlier, complete archive of it is in {where}")
    if archive.secrets:
        keys = short_list(archive.secrets, 20)
        agent.warn(f"its secrets were destroyed when it retired: set {keys} again")
    if others := [a for a in same_name if a.record.id != agent.id]:
        where = catalog.folder(context, others[-1].id)
        agent.note(f"an earlier agent of this name is saved in {where}")
    if archive.dropped:
        agent.note(f"not saved, so not restored: {short_list(archive.dropped)}")
