"""`team restore`: bring a retired agent back from its latest archive, which is kept."""

from dataclasses import replace

from agenthome.archive import catalog, tar
from agenthome.archive.catalog import Archive
from agenthome.errors import AgenthomeError, FailedError, InputError, RefusedError, nearest, some
from agenthome.git import refs, worktree_commands
from agenthome.git.runner import git
from agenthome.lifecycle import add_checks, refresh, setup_steps
from agenthome.process import ports, project_hooks
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agents, journal, locks, permissions
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Site
from agenthome.state.journal import Step, StepName
from agenthome.util import files
from agenthome.workspace import health, home, moved_repo, worktree


def retired(site: Site) -> list[Agent]:
    """The agents that can be restored: for each name that is free, the latest."""
    live = set(agents.names(site.store))
    latest = {a.record.name.lower(): a for a in catalog.readable(site) if a.kind == "retired"}
    return [
        catalog.as_agent(site, archive)
        for name, archive in latest.items()
        if name not in live and site.holds(archive.record.home)
    ]


def restore(site: Site, name: str) -> Agent:
    _latest(site, name)  # Before the lock, so that a wrong name leaves nothing behind.
    project_hooks.require_trust(site, "identity_create", "setup")
    with locks.agent(site, name, "restoring"):
        archive = _latest(site, name)
        record = agents.find(site.store, name) or _begin(site, archive)
        journal.refuse_other(record, "restore")
        if record.id != archive.record.id:
            hint = "Its saved work is still in " + str(catalog.folder(site, archive.id))
            raise RefusedError("agent_exists", f"a newer agent has the name {record.name}", hint)
        if record.operation is None:
            return describe(site, record)
        if record.operation.done:  # Its hooks would run with that agent's secrets.
            permissions.require_lead(site, "finish restoring another agent", but_for=name)
        steps = _steps(site, health.require_in_place(site, record))
        home.sweep(site, record)
        restored = journal.finish(site, journal.run(site, record, steps))
    if archive.secrets:
        lost = f"its secrets were destroyed when it retired: set {some(archive.secrets, 20)} again"
        site.warn(lost, record.name)
    for other in _namesakes(site, archive)[-1:]:
        where = catalog.folder(site, other.id)
        site.note(f"an earlier agent of this name is saved in {where}", record.name)
    if archive.dropped:
        site.note(f"not saved, so not restored: {some(archive.dropped)}", record.name)
    return describe(site, restored, journal.pending(record, steps))


def _latest(site: Site, name: str) -> Archive:
    if archive := catalog.latest(site, agents.check_name(name), "retired"):
        return archive
    known = [agent.name for agent in retired(site)]
    hint = nearest(name, known, "Run `agenthome team list --retired` to see who can be restored.")
    raise InputError("unknown_agent", f"there is no retired agent named '{name}'", hint)


def _namesakes(site: Site, archive: Archive) -> list[Archive]:
    same_name = catalog.scan(site, archive.record.name)[0]
    return [a for a in same_name if a.kind == "retired" and a.record.id != archive.record.id]


def _begin(site: Site, archive: Archive) -> Record:
    if not catalog.is_whole(site, archive):
        message = f"a tar file in {catalog.folder(site, archive.id)} is missing or cut short"
        raise FailedError("damaged_archive", message, "Take out what can be read with `tar -xf`.")
    record = replace(moved_repo.translated(site, archive.record), token_origin=None)
    with locks.repo(site, f"restoring {record.name}"):
        team = agents.readable(site.store)
        add_checks.check_room(record, team)
        if record.branch and (tip := refs.tip(site.repo, record.branch)):
            add_checks.check_unused(site, record.branch)
            if tip != archive.tip:
                raise worktree.branch_elsewhere(record.branch)
        if record.port in (taken := {other.port for other in team}):
            record = replace(record, port=ports.allocate(site.store, taken))
        return journal.begin(site, record, Operation("restore", archive=archive.id))


def _steps(site: Site, record: Record) -> list[Step]:
    return [
        Step(StepName.UNPACK_HOME, _unpack_home),
        setup_steps.create_identity(site),
        Step(StepName.CREATE_BRANCH, _create_branch, record.slot),
        Step(StepName.REGISTER_WORKTREE, _register, record.slot),
        Step(StepName.UNPACK_WORKTREE, _unpack_worktree, record.slot),
        Step(StepName.LINK_MAIN, home.set_link, home.link_target(site, record)),
        *setup_steps.steps(site, record, fresh=catalog.of_operation(site, record).worktree is None),
    ]


def _unpack_home(site: Site, record: Record) -> Record:
    archive = catalog.of_operation(site, record)
    home.found(site, record)
    if archive.home:
        tar.unpack(catalog.folder(site, archive.id) / catalog.HOME, "home", record.home)
    if record.slot and record.worktree.is_symlink():  # What a broken agent had in its place.
        record.worktree.rename(record.home / "worktree.link")
    if archive.home is None or archive.record.root != record.root:
        try:
            return refresh.rewrite(site, record)
        except AgenthomeError as error:
            site.warn(f"its instructions could not be rewritten: {error}", record.name)
    return record


def _start(site: Site, record: Record) -> str:
    return catalog.of_operation(site, record).tip or site.main_tip()


def _create_branch(site: Site, record: Record) -> None:
    worktree.create_branch(site, str(record.branch), _start(site, record))


def _register(site: Site, record: Record) -> None:
    worktree.register(site, str(record.slot), record.worktree, _start(site, record))
    worktree.guard(site, record)


def _unpack_worktree(site: Site, record: Record) -> Record:
    archive, git_dir = catalog.of_operation(site, record), site.git_dir(record)
    saved = catalog.folder(site, archive.id) / catalog.WORKTREE
    worktree.clear_stale_locks(site, record)
    if archive.git_dir:
        tar.unpack(saved, "git", git_dir)
        worktree.guard(site, record)  # The archive's `config.worktree` has replaced ours.
    worktree.require_own(site, record)
    if archive.git_dir:
        _leave_side_branch(site, record, archive)
    if archive.git_dir and _has_readable_index(site, record):
        pristine = tar.note(saved, "pristine")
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
        worktree.fill(site, record)
    record = replace(record, checked_out=files.next_tick(record.home))
    tar.unpack(saved, "worktree", record.worktree)
    git(record.worktree, "update-index", "-q", "--unmerged", "--refresh", check=False)
    return journal.provisioning_from_now(record)


def _leave_side_branch(site: Site, record: Record, archive: Archive) -> None:
    """A side branch is not reserved: since the retirement it may have moved, gone or been taken."""
    branch = refs.points_at(record.worktree, "HEAD")
    if archive.head is None or branch in (None, record.branch):
        return
    with locks.repo(site, f"restoring {record.name}"):
        is_taken = len(worktree_commands.holders(site.repo, str(branch), site.main)) > 1
    if is_taken or refs.tip(site.repo, str(branch)) != archive.head:
        git(record.worktree, "update-ref", "--no-deref", "HEAD", archive.head, shield=True)
        site.warn(f"'{branch}' has changed, so its HEAD is detached where it was", record.name)


def _has_readable_index(site: Site, record: Record) -> bool:
    exists = (site.git_dir(record) / "index").exists()
    return exists and git(record.worktree, "ls-files", "--unmerged", check=False).status == 0
