"""`team restore`: bring a retired agent back from its latest archive, which is kept."""

from agenthome.agents import add_checks, refresh, setup_steps
from agenthome.agents.archive import catalog, other_refs, package_edits, tar
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.list_retired import restorable
from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home, moved_repo, worktree
from agenthome.errors import (
    AgenthomeError,
    FailedError,
    InputError,
    RefusedError,
    did_you_mean,
    short_list,
)
from agenthome.git import refs, submodules, worktree_commands
from agenthome.git.runner import git
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import agent_changes, events, journal, locks, records
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.project.store.records import Operation, Placement
from agenthome.results.agents import AgentSummary
from agenthome.sessions.process import ports, project_hooks
from agenthome.util import files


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
        agent = from_archive(context, archive, None if live else _place(context, archive, host))
    if agent.steps:
        _say_what_is_missing(context, archive)
    return agent


def from_archive(context: Context, archive: Archive, host: Placement | None) -> AgentSummary:
    """The caller holds the agent's lock."""
    name = archive.record.name
    agent = context.find_agent(name) or _begin(context, archive, host)
    journal.refuse_if_other_operation(agent, "restore")
    if agent.id != archive.record.id:
        hint = "Its saved work is still in " + str(catalog.folder(context, archive.id))
        raise RefusedError("agent_exists", f"a newer agent has the name {agent.name}", hint)
    if agent.operation is None:
        return describe(agent)
    if agent.operation.done:
        permissions.require(context, Action.RESUME, name)
    steps, roll_back, afterwards = health.require_not_moved(agent).site.plan(None)
    home.remove_temporary_files(agent)
    built = journal.run(agent, steps, None if agent.operation.done else roll_back)
    afterwards(built)
    restored = journal.finish(built)
    events.append_for(restored, EventKind.RESTORED, f"from {archive.id}")
    return describe(restored, journal.pending(agent, steps))


def _place(context: Context, archive: Archive, name: str | None) -> Placement | None:
    name = archive.record.host_name if name is None else name
    if name == archive.record.host_name and name not in (LOCAL, *context.settings.hosts):
        message = f"{archive.record.name}'s host, {name}, is no longer in the settings"
        raise InputError("unknown_host", message, "Add it again, or name another with --host.")
    place = context.sites.find(context, name)
    Agent(context, archive.record).replace(host=place).site.check(reach=True)
    return place


def _say_what_is_missing(context: Context, archive: Archive) -> None:
    agent = Agent(context, archive.record)
    if archive.written_off:
        agent.warn("it was written off, so it has only what had been fetched")
        earlier = (a for a in catalog.scan(context, agent.name)[0] if a.kind == "retired")
        for other in [a for a in earlier if a.record.id == agent.id and not a.written_off][-1:]:
            where = catalog.folder(context, other.id)
            agent.note(f"an earlier, complete archive of it is in {where}")
    if archive.secrets:
        keys = short_list(archive.secrets, 20)
        agent.warn(f"its secrets were destroyed when it retired: set {keys} again")
    for other in _earlier_agents_of_that_name(context, archive)[-1:]:
        where = catalog.folder(context, other.id)
        agent.note(f"an earlier agent of this name is saved in {where}")
    if archive.dropped:
        agent.note(f"not saved, so not restored: {short_list(archive.dropped)}")


def _latest_archive(context: Context, name: str) -> Archive:
    if archive := catalog.latest(context, records.check_name(name), "retired"):
        return archive
    known = [agent.name for agent in restorable(context)]
    hint = did_you_mean(
        name, known, "Run `agenthome team list --retired` to see who can be restored."
    )
    raise InputError("unknown_agent", f"there is no retired agent named '{name}'", hint)


def _earlier_agents_of_that_name(context: Context, archive: Archive) -> list[Archive]:
    same_name = catalog.scan(context, archive.record.name)[0]
    return [a for a in same_name if a.kind == "retired" and a.record.id != archive.record.id]


def _begin(context: Context, archive: Archive, host: Placement | None) -> Agent:
    if not catalog.is_complete(context, archive):
        message = f"a tar file in {catalog.folder(context, archive.id)} is missing or cut short"
        hint = "Extract what can still be read with `tar -xf`."
        raise FailedError("damaged_archive", message, hint)
    agent = moved_repo.with_new_paths(Agent(context, archive.record))
    agent = agent.replace(token_origin=None, host=host)
    with locks.repo(context, f"restoring {agent.name}"):
        team = context.agents()
        add_checks.require_free_home_and_branch(agent, team)
        if agent.record.branch and (tip := refs.tip(context.repo, agent.record.branch)):
            add_checks.require_not_checked_out(context, agent.record.branch)
            if tip != archive.tip:
                raise worktree.branch_moved_error(agent.record.branch)
        if agent.record.port in (taken := {other.record.port for other in team}):
            agent = agent.replace(port=ports.allocate(context.store, taken))
        return journal.begin(agent, Operation("restore", archive=archive.id))


def plan_here(agent: Agent) -> Plan:
    archive, provided = catalog.of_operation(agent), agent_changes.provided(agent)

    def put_back_edits(built: Agent) -> None:
        package_edits.put_back(built, archive, journal.operation_of(built).since, provided)

    steps = [
        Step(StepName.UNPACK_HOME, _unpack_home),
        setup_steps.create_identity(agent.context),
        Step(StepName.CREATE_BRANCH, _create_branch, agent.has_worktree),
        Step(StepName.REGISTER_WORKTREE, _register, agent.has_worktree),
        Step(StepName.UNPACK_WORKTREE, _unpack_worktree, agent.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(agent)),
        *setup_steps.steps(agent, fresh=archive.worktree is None),
    ]
    return Plan(steps, afterwards=put_back_edits)


def _unpack_home(agent: Agent) -> Agent:
    archive = catalog.of_operation(agent)
    home.create(agent)
    if archive.home:
        tar.unpack(catalog.folder(agent.context, archive.id) / catalog.HOME, "home", agent.home)
    if agent.has_worktree and agent.worktree.is_symlink():
        # The agent was retired with a link in place of its worktree. Move the link out of the way.
        agent.worktree.rename(agent.home / "worktree.link")
    if archive.home is None or archive.record.host or archive.record.root != agent.record.root:
        try:
            return refresh.rewrite_home_files(agent)
        except AgenthomeError as error:
            agent.warn(f"its instructions could not be rewritten: {error}")
    return agent


def _starting_commit(agent: Agent) -> str:
    return catalog.of_operation(agent).tip or agent.context.main_tip()


def _create_branch(agent: Agent) -> None:
    commit = _starting_commit(agent)
    worktree.create_branch(agent.context, agent.checkout.branch, commit)
    other_refs.recreate(agent.context, catalog.of_operation(agent))


def _register(agent: Agent) -> None:
    commit = _starting_commit(agent)
    worktree.register(agent.context, agent.checkout.slot, agent.worktree, commit)
    worktree.install_guard(agent)


def _unpack_worktree(agent: Agent) -> Agent:
    archive, git_dir = catalog.of_operation(agent), agent.checkout.git_dir
    saved = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    worktree.clear_stale_locks(agent)
    if archive.git_dir:
        tar.unpack(saved, "git", git_dir)
        # The archive's `config.worktree` has just replaced the one that the guard wrote.
        worktree.install_guard(agent)
    worktree.require_git_acts_here(agent)
    if archive.git_dir:
        _detach_if_side_branch_changed(agent, archive)
    if archive.git_dir and _has_readable_index(agent):
        pristine = tar.read_member(saved, "pristine")
        options = ("--force", "--index", "-z", "--stdin")
        git(
            agent.worktree,
            "checkout-index",
            *options,
            stdin=pristine,
            config=worktree_commands.PARALLEL,
        )
    else:
        (git_dir / "index").unlink(missing_ok=True)
        worktree.check_out_branch(agent)
    agent = agent.replace(checked_out=files.next_tick(agent.home))
    tar.unpack(saved, "worktree", agent.worktree)
    if archive.record.host:
        submodules.reconnect(agent.worktree, git_dir)
    git(agent.worktree, "update-index", "-q", "--unmerged", "--refresh", check=False)
    return journal.mark_setup_start(agent)


def _detach_if_side_branch_changed(agent: Agent, archive: Archive) -> None:
    """Detach HEAD if the agent was on a side branch that has changed since it retired.

    A side branch is not reserved, so it may have been moved, deleted or checked out elsewhere.
    """
    branch = refs.points_at(agent.worktree, "HEAD")
    if archive.head is None or branch in (None, agent.record.branch):
        return
    with locks.repo(agent.context, f"restoring {agent.name}"):
        is_taken = (
            len(
                worktree_commands.checkouts_of(agent.repo, str(branch), agent.context.main_checkout)
            )
            > 1
        )
    if is_taken or refs.tip(agent.repo, str(branch)) != archive.head:
        git(agent.worktree, "update-ref", "--no-deref", "HEAD", archive.head, shield=True)
        message = f"'{branch}' has changed, so the agent's HEAD is detached at the saved commit"
        agent.warn(message)


def _has_readable_index(agent: Agent) -> bool:
    exists = (agent.checkout.git_dir / "index").exists()
    return exists and git(agent.worktree, "ls-files", "--unmerged", check=False).status == 0
