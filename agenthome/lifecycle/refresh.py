"""`team refresh`: bring a live agent up to date with its blueprint, the lease and the settings."""

from collections.abc import Sequence
from dataclasses import replace

from agenthome.blueprint import lookup
from agenthome.errors import RefusedError, some
from agenthome.guard import fence, install
from agenthome.results import Agent, Profile
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, events, journal, locks
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.state.reachable_teams import Teams
from agenthome.util import files, parallel
from agenthome.workspace import health, home, home_files, worktree


def refresh(
    teams: Teams, names: Sequence[str] | None, *, force: bool, dry_run: bool
) -> list[Agent]:
    """If any one agent would be refused, none is refreshed."""
    who = teams.select(names, _everyone)
    previews = parallel.each(lambda one: _preview(*one, force=force), who)
    return previews if dry_run else parallel.each(lambda one: _refresh(*one, force=force), who)


def _everyone(context: Context) -> list[str]:
    """An agent in the middle of another operation is left to it."""
    team = (record for record in agents.readable(context.store) if context.holds(record.home))
    return [r.name for r in team if r.operation is None or r.operation.kind == "refresh"]


def _preview(context: Context, name: str, *, force: bool) -> Agent:
    record, steps = _plan(context, agents.get(context.store, name), force)
    return describe(context, record, journal.pending(record, steps))


def _refresh(context: Context, name: str, *, force: bool) -> Agent:
    with locks.agent(context, name, "refreshing"):
        before = agents.get(context.store, name)
        record, steps = _plan(context, before, force)
        home.remove_temporary_files(context, before)
        if (left := journal.pending(record, steps)) or record != before:
            record = journal.run(
                context, journal.begin(context, record, Operation("refresh")), steps
            )
            record = journal.finish(context, record)
            events.append(
                context, EventKind.REFRESHED, some(left) or "its record was updated", record
            )
    agent = describe(context, record, left)
    if left and agent.running:
        context.note("it is running, and reads its instructions again when it is restarted", name)
    return agent


def rewrite(context: Context, record: Record) -> Record:
    """Rewrite the managed files alone, as after a move."""
    return home_files.update(
        context, record, home_files.expected(context, record, _profile(context, record))
    )


def _profile(context: Context, record: Record) -> Profile:
    return lookup.profile(context, lookup.find(context, record.blueprint), record.profile)


def _plan(context: Context, record: Record, force: bool) -> tuple[Record, list[Step]]:
    """Steps are chosen from what is on disk, so an unfinished refresh needs no more than that."""
    journal.refuse_if_other_operation(record, "refresh")
    health.refuse_if_any(health.serious(health.disk_problems(context, record)))
    profile = _profile(context, record)
    record = replace(
        record,
        tracks_main=profile.tracks_main,
        profile_allow=profile.allowed_write,
        sandbox=record.sandbox or profile.sandbox,
        main_branch=context.main_branch if record.has_worktree else None,
        operation=None,
    )
    wanted = home_files.expected(context, record, profile)
    if not force and (edited := home_files.hand_edits(record, wanted)):
        hint = "Move the changes into the blueprint, or add --force, which keeps a copy."
        raise RefusedError(
            "hand_edited", f"in {record.name}'s home, {some(edited)} was edited", hint
        )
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
    ]
