"""`team refresh`: bring a live agent up to date with its blueprint, the lease and the settings."""

from collections.abc import Sequence
from functools import partial

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home, home_files, included, worktree
from agenthome.errors import RefusedError, short_list
from agenthome.guard import fence, install
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import journal, locks
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.project.store.records import Operation
from agenthome.results.agents import AgentSummary
from agenthome.results.blueprints import Profile
from agenthome.sessions import models
from agenthome.util import files, parallel


def refresh(
    teams: Teams, names: Sequence[str] | None, *, force: bool, dry_run: bool
) -> list[AgentSummary]:
    """If any one agent would be refused, none is refreshed."""

    def refresh_one(seen: Agent) -> AgentSummary:
        with locks.agent(seen.context, seen.name, "refreshing"):
            return seen.context.agent(seen.name).site.refresh(force=force, dry_run=False)

    agents = [context.agent(name) for context, name in teams.select(names, _default_names)]
    previews = parallel.each(lambda agent: agent.site.refresh(force=force, dry_run=True), agents)
    return previews if dry_run else parallel.each(refresh_one, agents)


def _default_names(context: Context) -> list[str]:
    """Every agent, except those that are in the middle of another operation."""
    team = context.agents_in_scope()
    return [agent.name for agent in team if not agent.operation or journal.is_in(agent, "refresh")]


def refresh_here(
    before: Agent, profile: Profile | None = None, *, force: bool, dry_run: bool
) -> AgentSummary:
    """Except in a dry run, the caller holds the agent's lock."""
    journal.refuse_if_other_operation(before, "refresh")
    health.refuse_if_any(health.serious_problems(health.disk_problems(before)))
    profile = profile or lookup.profile_of(before)
    agent = with_profile(before, profile)
    steps = _steps(agent, profile, force)
    pending = journal.pending(agent, steps)
    if dry_run:
        return describe(agent, pending)
    home.remove_temporary_files(before)
    if agent.record.profile_allow != before.record.profile_allow:
        install.remove_quick_check(agent)
    if pending or agent != before:
        agent = journal.begin(agent, Operation("refresh"))
        message = f"from the blueprint {agent.record.blueprint}"
        agent = journal.complete(agent, Plan(steps), EventKind.REFRESHED, message)
    summary = describe(agent, pending)
    if StepName.REWRITE_HOME_FILES in pending and summary.running:
        agent.note("it is running: restart it so that it reads its instructions again")
    return summary


def with_profile(agent: Agent, profile: Profile) -> Agent:
    if not agent.record.is_on_fallback:
        agent = agent.replace(profile_model=models.of_profile(profile, agent.record.runtime))
    return agent.replace(
        tracks_main=profile.tracks_main,
        profile_allow=profile.allowed_write,
        sandbox=agent.record.sandbox or profile.sandbox,
        main_branch=agent.context.main_branch if agent.has_worktree else None,
        operation=None,
    )


def _steps(agent: Agent, profile: Profile, force: bool) -> list[Step]:
    """Choose the steps from what is on disk. That also resumes an unfinished refresh."""
    wanted = home_files.expected(agent, profile)
    if not force and (edited := home_files.hand_edits(agent, wanted)):
        message = f"in {agent.name}'s home, {short_list(edited)} was edited"
        hint = "Move the changes into the blueprint, or add --force to move them to scratch/."
        raise RefusedError("hand_edited", message, hint)
    to_copy, kept = included.find_updates(agent)
    if kept:
        changed = f"{short_list(kept)} changed in the main checkout"
        agent.warn(f"{changed}, but its own copy was edited: merge them by hand")
    digests = {name: file.digest for name, file in wanted.items()}
    files_differ = home_files.outdated(agent, wanted) or digests != agent.record.managed
    fence_differs = fence.is_intact(agent.home) != agent.context.settings.fence
    link_differs = files.link_target(agent.work_main) != home.main_link_target(agent)
    guard_differs = agent.has_worktree and not install.is_intact(agent)
    return [
        Step(StepName.REWRITE_HOME_FILES, partial(home_files.update, wanted=wanted), files_differ),
        Step(StepName.SET_FENCE, home.set_fence, fence_differs),
        Step(StepName.SET_MAIN_LINK, home.link_main, link_differs),
        Step(StepName.SET_GUARD, worktree.install_guard, guard_differs),
        Step(StepName.COPY_INCLUDED, included.update, to_copy),
    ]
