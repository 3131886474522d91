"""`team restore`: bring a retired agent back from its latest archive, which is kept."""

from dataclasses import replace
from functools import partial

from agenthome import hosts, lifecycle
from agenthome.archive import catalog, other_refs, package_edits, tar
from agenthome.archive.catalog import Archive
from agenthome.config.hosts import LOCAL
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
from agenthome.lifecycle import add_checks, refresh, setup_steps
from agenthome.lifecycle.list_retired import restorable
from agenthome.process import ports, project_hooks
from agenthome.results.agents import Agent
from agenthome.sessions.agent_summary import describe
from agenthome.state import agent_changes, agents, events, journal, locks, permissions
from agenthome.state.agents import Operation, Placement, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.state.permissions import Action
from agenthome.util import files
from agenthome.workspace import health, home, moved_repo, worktree


def restore(context: Context, name: str, host: str | None) -> Agent:
    """With no `host`, the agent goes back to where it was."""
    # Check the name before taking the lock, so that a wrong name leaves nothing behind.
    _latest_archive(context, name)
    project_hooks.require_trust(context, "identity_create", "setup")
    with locks.agent(context, name, "restoring"):
        archive, live = _latest_archive(context, name), agents.find(context.store, name)
        if live and live.id == archive.record.id and host not in (None, live.host_name):
            hint = f"To move it, first run `agenthome team retire {live.name}`."
            raise RefusedError("agent_exists", f"{live.name} is on {live.host_name}", hint)
        agent = from_archive(context, archive, None if live else _place(context, archive, host))
    if agent.steps:
        _say_what_is_missing(context, archive)
    return agent


def from_archive(context: Context, archive: Archive, host: Placement | None) -> Agent:
    """The caller holds the agent's lock."""
    name = archive.record.name
    record = agents.find(context.store, name) or _begin(context, archive, host)
    journal.refuse_if_other_operation(record, "restore")
    if record.id != archive.record.id:
        hint = "Its saved work is still in " + str(catalog.folder(context, archive.id))
        raise RefusedError("agent_exists", f"a newer agent has the name {record.name}", hint)
    if record.operation is None:
        return describe(context, record)
    if record.operation.done:
        permissions.require(context, Action.RESUME, name)
    steps = _steps(context, health.require_not_moved(context, record))
    home.remove_temporary_files(context, record)
    can_roll_back = record.host and not record.operation.done
    roll_back = partial(lifecycle.host_steps.roll_back, context, name) if can_roll_back else None
    provided = agent_changes.provided(context, record)
    built = journal.run(context, record, steps, roll_back)
    if not record.host:
        package_edits.put_back(context, built, archive, journal.operation_of(built).since, provided)
    restored = journal.finish(context, built)
    events.append(context, EventKind.RESTORED, f"from {archive.id}", restored)
    return describe(context, restored, journal.pending(record, steps))


def _place(context: Context, archive: Archive, name: str | None) -> Placement | None:
    name = archive.record.host_name if name is None else name
    if name == LOCAL:
        return None
    permissions.require(context, Action.MANAGE_HOSTS)
    if name == archive.record.host_name and name not in context.settings.hosts:
        message = f"{archive.record.name}'s host, {name}, is no longer in the settings"
        raise InputError("unknown_host", message, "Add it again, or name another with --host.")
    record = replace(archive.record, host=hosts.lookup.find(context, name))
    context.checkout(record)  # An agent on a host needs a worktree.
    lifecycle.host_steps.check_suitable(context, record)
    lifecycle.host_steps.check_link(context, record)
    lifecycle.host_steps.require_no_machine(context, record)
    return record.host


def _say_what_is_missing(context: Context, archive: Archive) -> None:
    record = archive.record
    if archive.written_off:
        context.warn("it was written off, so it has only what had been fetched", record.name)
        earlier = (a for a in catalog.scan(context, record.name)[0] if a.kind == "retired")
        for other in [a for a in earlier if a.record.id == record.id and not a.written_off][-1:]:
            where = catalog.folder(context, other.id)
            context.note(f"an earlier, complete archive of it is in {where}", record.name)
    if archive.secrets:
        keys = short_list(archive.secrets, 20)
        context.warn(f"its secrets were destroyed when it retired: set {keys} again", record.name)
    for other in _earlier_agents_of_that_name(context, archive)[-1:]:
        where = catalog.folder(context, other.id)
        context.note(f"an earlier agent of this name is saved in {where}", record.name)
    if archive.dropped:
        context.note(f"not saved, so not restored: {short_list(archive.dropped)}", record.name)


def _latest_archive(context: Context, name: str) -> Archive:
    if archive := catalog.latest(context, agents.check_name(name), "retired"):
        return archive
    known = [agent.name for agent in restorable(context)]
    hint = did_you_mean(
        name, known, "Run `agenthome team list --retired` to see who can be restored."
    )
    raise InputError("unknown_agent", f"there is no retired agent named '{name}'", hint)


def _earlier_agents_of_that_name(context: Context, archive: Archive) -> list[Archive]:
    same_name = catalog.scan(context, archive.record.name)[0]
    return [a for a in same_name if a.kind == "retired" and a.record.id != archive.record.id]


def _begin(context: Context, archive: Archive, host: Placement | None) -> Record:
    if not catalog.is_complete(context, archive):
        message = f"a tar file in {catalog.folder(context, archive.id)} is missing or cut short"
        hint = "Extract what can still be read with `tar -xf`."
        raise FailedError("damaged_archive", message, hint)
    record = replace(
        moved_repo.with_new_paths(context, archive.record), token_origin=None, host=host
    )
    with locks.repo(context, f"restoring {record.name}"):
        team = agents.readable(context.store)
        add_checks.require_free_home_and_branch(record, team)
        if record.branch and (tip := refs.tip(context.repo, record.branch)):
            add_checks.require_not_checked_out(context, record.branch)
            if tip != archive.tip:
                raise worktree.branch_moved_error(record.branch)
        if record.port in (taken := {other.port for other in team}):
            record = replace(record, port=ports.allocate(context.store, taken))
        return journal.begin(context, record, Operation("restore", archive=archive.id))


def _steps(context: Context, record: Record) -> list[Step]:
    if record.host:
        return lifecycle.restore_on_host.steps()
    archive = catalog.of_operation(context, record)
    return [
        Step(StepName.UNPACK_HOME, _unpack_home),
        setup_steps.create_identity(context),
        Step(StepName.CREATE_BRANCH, _create_branch, record.has_worktree),
        Step(StepName.REGISTER_WORKTREE, _register, record.has_worktree),
        Step(StepName.UNPACK_WORKTREE, _unpack_worktree, record.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(context, record)),
        *setup_steps.steps(context, record, fresh=archive.worktree is None),
    ]


def _unpack_home(context: Context, record: Record) -> Record:
    archive = catalog.of_operation(context, record)
    home.create(context, record)
    if archive.home:
        tar.unpack(catalog.folder(context, archive.id) / catalog.HOME, "home", record.home)
    if record.has_worktree and record.worktree.is_symlink():
        # The agent was retired with a link in place of its worktree. Move the link out of the way.
        record.worktree.rename(record.home / "worktree.link")
    if archive.home is None or archive.record.host or archive.record.root != record.root:
        try:
            return refresh.rewrite_home_files(context, record)
        except AgenthomeError as error:
            context.warn(f"its instructions could not be rewritten: {error}", record.name)
    return record


def _starting_commit(context: Context, record: Record) -> str:
    return catalog.of_operation(context, record).tip or context.main_tip()


def _create_branch(context: Context, record: Record) -> None:
    commit = _starting_commit(context, record)
    worktree.create_branch(context, context.checkout(record).branch, commit)
    other_refs.recreate(context, catalog.of_operation(context, record))


def _register(context: Context, record: Record) -> None:
    commit = _starting_commit(context, record)
    worktree.register(context, context.checkout(record).slot, record.worktree, commit)
    worktree.install_guard(context, record)


def _unpack_worktree(context: Context, record: Record) -> Record:
    archive, git_dir = catalog.of_operation(context, record), context.checkout(record).git_dir
    saved = catalog.folder(context, archive.id) / catalog.WORKTREE
    worktree.clear_stale_locks(context, record)
    if archive.git_dir:
        tar.unpack(saved, "git", git_dir)
        # The archive's `config.worktree` has just replaced the one that the guard wrote.
        worktree.install_guard(context, record)
    worktree.require_git_acts_here(context, record)
    if archive.git_dir:
        _detach_if_side_branch_changed(context, record, archive)
    if archive.git_dir and _has_readable_index(context, record):
        pristine = tar.read_member(saved, "pristine")
        options = ("--force", "--index", "-z", "--stdin")
        git(
            record.worktree,
            "checkout-index",
            *options,
            stdin=pristine,
            config=worktree_commands.PARALLEL,
        )
    else:
        (git_dir / "index").unlink(missing_ok=True)
        worktree.check_out_branch(context, record)
    record = replace(record, checked_out=files.next_tick(record.home))
    tar.unpack(saved, "worktree", record.worktree)
    if archive.record.host:
        submodules.reconnect(record.worktree, git_dir)
    git(record.worktree, "update-index", "-q", "--unmerged", "--refresh", check=False)
    return journal.mark_setup_start(record)


def _detach_if_side_branch_changed(context: Context, record: Record, archive: Archive) -> None:
    """Detach HEAD if the agent was on a side branch that has changed since it retired.

    A side branch is not reserved, so it may have been moved, deleted or checked out elsewhere.
    """
    branch = refs.points_at(record.worktree, "HEAD")
    if archive.head is None or branch in (None, record.branch):
        return
    with locks.repo(context, f"restoring {record.name}"):
        is_taken = (
            len(worktree_commands.checkouts_of(context.repo, str(branch), context.main_checkout))
            > 1
        )
    if is_taken or refs.tip(context.repo, str(branch)) != archive.head:
        git(record.worktree, "update-ref", "--no-deref", "HEAD", archive.head, shield=True)
        message = f"'{branch}' has changed, so the agent's HEAD is detached at the saved commit"
        context.warn(message, record.name)


def _has_readable_index(context: Context, record: Record) -> bool:
    exists = (context.checkout(record).git_dir / "index").exists()
    return exists and git(record.worktree, "ls-files", "--unmerged", check=False).status == 0
