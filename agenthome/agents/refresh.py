"""`team refresh`: bring a live agent up to date with its blueprint, the lease and the settings."""

from collections.abc import Sequence

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home, home_files, included_updates, worktree
from agenthome.errors import RefusedError, short_list
from agenthome.guard import fence, install
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import events, journal, locks
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.records import Operation
from agenthome.results.agents import AgentSummary
from agenthome.results.project import Profile
from agenthome.util import files, parallel


def refresh(
    teams: Teams, names: Sequence[str] | None, *, force: bool, dry_run: bool
) -> list[AgentSummary]:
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


def _preview(context: Context, name: str, *, force: bool) -> AgentSummary:
    return context.agent(name).site.refresh(force=force, dry_run=True)


def _refresh(context: Context, name: str, *, force: bool) -> AgentSummary:
    with locks.agent(context, name, "refreshing"):
        return context.agent(name).site.refresh(force=force, dry_run=False)


def refresh_here(
    before: Agent, profile: Profile | None = None, *, force: bool, dry_run: bool
) -> AgentSummary:
    """Except in a dry run, the caller holds the agent's lock."""
    agent, steps = _plan(before, force, profile)
    pending = journal.pending(agent, steps)
    if dry_run:
        return describe(agent, pending)
    home.remove_temporary_files(before)
    if agent.record.profile_allow != before.record.profile_allow:
        install.remove_quick_check(agent)
    if pending or agent != before:
        agent = journal.finish(journal.run(journal.begin(agent, Operation("refresh")), steps))
        events.append_for(
            agent, EventKind.REFRESHED, f"from the blueprint {agent.record.blueprint}"
        )
    summary = describe(agent, pending)
    if StepName.REWRITE_HOME_FILES in pending and summary.running:
        agent.note("it is running: restart it so that it reads its instructions again")
    return summary


def rewrite_home_files(agent: Agent) -> Agent:
    """Rewrite only the managed files in the home, for example after the repo has moved."""
    wanted = home_files.expected(agent, lookup.profile_of(agent))
    return home_files.update(agent, wanted)


def with_profile(agent: Agent, profile: Profile) -> Agent:
    return agent.replace(
        tracks_main=profile.tracks_main,
        profile_allow=profile.allowed_write,
        sandbox=agent.record.sandbox or profile.sandbox,
        main_branch=agent.context.main_branch if agent.has_worktree else None,
        operation=None,
    )


def _plan(agent: Agent, force: bool, profile: Profile | None = None) -> tuple[Agent, list[Step]]:
    """Choose the steps from what is on disk. That also resumes an unfinished refresh."""
    journal.refuse_if_other_operation(agent, "refresh")
    health.refuse_if_any(health.serious_problems(health.disk_problems(agent)))
    profile = profile or lookup.profile_of(agent)
    agent = with_profile(agent, profile)
    wanted = home_files.expected(agent, profile)
    if not force and (edited := home_files.hand_edits(agent, wanted)):
        hint = "Move the changes into the blueprint, or add --force to move them to scratch/."
        raise RefusedError(
            "hand_edited", f"in {agent.name}'s home, {short_list(edited)} was edited", hint
        )
    included = included_updates.find(agent)
    if included.edited:
        kept = f"{short_list(included.edited)} changed in the main checkout"
        agent.warn(f"{kept}, but its own copy was edited: merge them by hand")
    digests = {name: file.digest for name, file in wanted.items()}
    return agent, [
        Step(
            StepName.REWRITE_HOME_FILES,
            lambda agent: home_files.update(agent, wanted),
            home_files.outdated(agent, wanted) or digests != agent.record.managed,
        ),
        Step(
            StepName.SET_FENCE,
            home.set_fence,
            fence.is_intact(agent.home) != agent.context.settings.fence,
        ),
        Step(
            StepName.SET_MAIN_LINK,
            home.link_main,
            files.link_target(agent.work_main) != home.main_link_target(agent),
        ),
        Step(
            StepName.SET_GUARD,
            worktree.install_guard,
            agent.has_worktree and not install.is_intact(agent),
        ),
        Step(StepName.COPY_INCLUDED, included_updates.apply, included.to_copy),
    ]
