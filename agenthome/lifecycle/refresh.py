"""`team refresh`: bring a live agent up to date with its blueprint, the lease and the settings."""

from collections.abc import Mapping
from dataclasses import replace

from agenthome.blueprint import lookup
from agenthome.blueprint.model import Profile
from agenthome.errors import RefusedError, some
from agenthome.guard import fence, install
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agents, journal, locks
from agenthome.state.agents import Operation, Record
from agenthome.state.context import Site
from agenthome.state.journal import Step, StepName
from agenthome.util import files, parallel
from agenthome.workspace import health, home, home_files, worktree


def batch(groups: Mapping[Site, list[str]], *, force: bool, dry_run: bool) -> list[Agent]:
    """If any one of a batch would be refused, none is refreshed."""
    who = [(site, name) for site, names in groups.items() for name in names]
    previews = parallel.each(lambda one: _preview(*one, force=force), who)
    return previews if dry_run else parallel.each(lambda one: _refresh(*one, force=force), who)


def everyone(site: Site) -> list[str]:
    """An agent in the middle of another operation is left to it."""
    team = (record for record in agents.readable(site.store) if site.holds(record.home))
    return [r.name for r in team if r.operation is None or r.operation.kind == "refresh"]


def _preview(site: Site, name: str, *, force: bool) -> Agent:
    record, steps = _plan(site, agents.get(site.store, name), force)
    return describe(site, record, journal.pending(record, steps))


def _refresh(site: Site, name: str, *, force: bool) -> Agent:
    with locks.agent(site, name, "refreshing"):
        before = agents.get(site.store, name)
        record, steps = _plan(site, before, force)
        home.sweep(site, before)
        if (left := journal.pending(record, steps)) or record != before:
            record = journal.run(site, journal.begin(site, record, Operation("refresh")), steps)
            record = journal.finish(site, record)
    agent = describe(site, record, left)
    if left and agent.running:
        site.note("it is running, and reads its instructions again when it is restarted", name)
    return agent


def rewrite(site: Site, record: Record) -> Record:
    """Rewrite the managed files alone, as after a move."""
    return home_files.update(site, record, home_files.wanted(site, record, _profile(site, record)))


def _profile(site: Site, record: Record) -> Profile:
    return lookup.profile(site, lookup.find(site, record.blueprint), record.profile)


def _plan(site: Site, record: Record, force: bool) -> tuple[Record, list[Step]]:
    """Steps are chosen from what is on disk, so an unfinished refresh needs no more than that."""
    journal.refuse_other(record, "refresh")
    health.refuse(health.serious(health.damage(site, record)))
    profile = _profile(site, record)
    record = replace(
        record,
        tracks_main=profile.tracks_main,
        profile_allow=profile.allowed_write,
        sandbox=record.sandbox or profile.sandbox,
        main_branch=site.main_branch if record.slot else None,
        operation=None,
    )
    wanted = home_files.wanted(site, record, profile)
    if not force and (edited := home_files.hand_edits(record, wanted)):
        hint = "Move the changes into the blueprint, or add --force, which keeps a copy."
        raise RefusedError(
            "hand_edited", f"in {record.name}'s home, {some(edited)} was edited", hint
        )
    digests = {name: file.digest for name, file in wanted.items()}
    return record, [
        Step(
            StepName.REWRITE_HOME_FILES,
            lambda site, record: home_files.update(site, record, wanted),
            home_files.outdated(record, wanted) or digests != record.managed,
        ),
        Step(StepName.SET_FENCE, home.set_fence, fence.stands(record.home) != site.settings.fence),
        Step(
            StepName.SET_MAIN_LINK,
            home.set_link,
            files.link_target(record.work_main) != home.link_target(site, record),
        ),
        Step(
            StepName.SET_GUARD, worktree.guard, record.slot and not install.is_intact(site, record)
        ),
    ]
