"""`team refresh`: bring a live agent up to date with its blueprint, the lease and the settings."""

from collections.abc import Sequence
from dataclasses import replace

from agenthome import hosts, lifecycle
from agenthome.blueprint import lookup
from agenthome.errors import RefusedError, short_list
from agenthome.guard import fence, install
from agenthome.lifecycle.host_steps import Supplied
from agenthome.results.agents import Agent
from agenthome.results.project import Profile
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, events, journal, locks, permissions
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.util import files, parallel
from agenthome.workspace import health, home, home_files, included_updates, worktree


def refresh(
    teams: Teams, names: Sequence[str] | None, *, force: bool, dry_run: bool
) -> list[Agent]:
    """If any one agent would be refused, none is refreshed."""
    selected = teams.select(names, _refreshable_names)
    previews = parallel.each(lambda target: _preview(*target, force=force), selected)
    if dry_run:
        return previews
    return parallel.each(lambda target: _refresh(*target, force=force), selected)


def _refreshable_names(context: Context) -> list[str]:
    """Every agent, except those that are in the middle of another operation."""
    team = context.agents_in_scope()
    return [r.name for r in team if r.operation is None or r.operation.kind == "refresh"]


def _preview(context: Context, name: str, *, force: bool) -> Agent:
    record = agents.get(context.store, name)
    if record.host:
        return _refresh_on_host(context, record, force=force, dry_run=True)
    record, steps = _plan(context, record, force)
    return describe(context, record, journal.pending(record, steps))


def _refresh(context: Context, name: str, *, force: bool) -> Agent:
    with locks.agent(context, name, "refreshing"):
        before = agents.get(context.store, name)
        if before.host:
            return _refresh_on_host(context, before, force=force, dry_run=False)
        record, steps = _plan(context, before, force)
        home.remove_temporary_files(context, before)
        pending = journal.pending(record, steps)
        if record.profile_allow != before.profile_allow:
            install.remove_quick_check(context, record)
        if pending or record != before:
            record = journal.begin(context, record, Operation("refresh"))
            record = journal.run(context, record, steps)
            record = journal.finish(context, record)
            events.append(
                context, EventKind.REFRESHED, f"from the blueprint {record.blueprint}", record
            )
    agent = describe(context, record, pending)
    if StepName.REWRITE_HOME_FILES in pending and agent.running:
        context.note("it is running: restart it so that it reads its instructions again", name)
    return agent


def _refresh_on_host(context: Context, before: Record, *, force: bool, dry_run: bool) -> Agent:
    permissions.require(context, Action.MANAGE_HOSTS)
    profile = lookup.profile_of(context, health.require_healthy(context, before))
    record = _with_profile(context, before, profile)
    lifecycle.host_steps.check_suitable(context, record)
    supplied, parcels = lifecycle.host_steps.pack(context, record, profile)
    steps = hosts.call.Call(context, record, parcels)(_refresh_there, supplied, force, dry_run)
    if record != before and not dry_run:
        agents.save(context.store, record)
    return describe(context, record, steps)


def _refresh_there(
    context: Context, record: Record, supplied: Supplied, force: bool, dry_run: bool
) -> tuple[str, ...]:
    if dry_run:
        assert supplied.profile
        profile = lookup.with_paths_on_host(context, record, supplied.profile)
        return journal.pending(*_plan(context, record, force, profile))
    lifecycle.host_steps.unpack_there(context, record, supplied)
    return _refresh(context, record.name, force=force).steps


def rewrite_home_files(context: Context, record: Record) -> Record:
    """Rewrite only the managed files in the home, for example after the repo has moved."""
    wanted = home_files.expected(context, record, lookup.profile_of(context, record))
    return home_files.update(context, record, wanted)


def _with_profile(context: Context, record: Record, profile: Profile) -> Record:
    return replace(
        record,
        tracks_main=profile.tracks_main,
        profile_allow=profile.allowed_write,
        sandbox=record.sandbox or profile.sandbox,
        main_branch=context.main_branch if record.has_worktree else None,
        operation=None,
    )


def _plan(
    context: Context, record: Record, force: bool, profile: Profile | None = None
) -> tuple[Record, list[Step]]:
    """Choose the steps from what is on disk. That also resumes an unfinished refresh."""
    journal.refuse_if_other_operation(record, "refresh")
    health.refuse_if_any(health.serious_problems(health.disk_problems(context, record)))
    profile = profile or lookup.profile_of(context, record)
    record = _with_profile(context, record, profile)
    wanted = home_files.expected(context, record, profile)
    if not force and (edited := home_files.hand_edits(record, wanted)):
        hint = "Move the changes into the blueprint, or add --force to move them to scratch/."
        raise RefusedError(
            "hand_edited", f"in {record.name}'s home, {short_list(edited)} was edited", hint
        )
    included = included_updates.find(context, record)
    if included.edited:
        kept = f"{short_list(included.edited)} changed in the main checkout"
        context.warn(f"{kept}, but its own copy was edited: merge them by hand", record.name)
    digests = {name: file.digest for name, file in wanted.items()}
    return record, [
        Step(
            StepName.REWRITE_HOME_FILES,
            lambda context, record: home_files.update(context, record, wanted),
            home_files.outdated(record, wanted) or digests != record.managed,
        ),
        Step(
            StepName.SET_FENCE,
            home.set_fence,
            fence.is_intact(record.home) != context.settings.fence,
        ),
        Step(
            StepName.SET_MAIN_LINK,
            home.link_main,
            files.link_target(record.work_main) != home.main_link_target(context, record),
        ),
        Step(
            StepName.SET_GUARD,
            worktree.install_guard,
            record.has_worktree and not install.is_intact(context, record),
        ),
        Step(StepName.COPY_INCLUDED, included_updates.apply, included.to_copy),
    ]
