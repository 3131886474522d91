"""`team retire`: choose the agents, check all of them, then have each one's site retire it."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from agenthome.agents import finished, retire_local, summary
from agenthome.agents.archive import catalog
from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, short_list
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.project.store import locks, records, submissions, task_store
from agenthome.results.agents import AgentSummary
from agenthome.util import parallel, trash

# Reflog actions for commits that were made in the worktree, as opposed to fetched or merged.
_COMMIT_ACTIONS = ("commit", "cherry-pick", "revert", "am", "rebase (pick)", "rebase (continue)")


def retire(
    teams: Teams, names: Sequence[str] | None, *, merged: bool = False, force: bool, dry_run: bool
) -> list[AgentSummary]:
    """With no names, retire everyone. If any one agent would be refused, none is retired."""
    selected = teams.select(names, partial(_default_names, merged=merged))
    if not (force or dry_run):
        live = (retire_local.find(context, name, force) for context, name in selected)
        parallel.each(finished.wait_for_last_turn, list(filter(None, live)))
    if dry_run or len(selected) > 1:
        previews = parallel.each(lambda target: _retire(*target, force, dry_run=True), selected)
        if dry_run:
            return previews
    try:
        return parallel.each(lambda target: _retire(*target, force, dry_run=False), selected)
    finally:
        for context in {context for context, _ in selected}:
            trash.empty(context.store)
            for warning in trash.warnings(context.store):
                context.warn(warning)


def _retire(context: Context, name: str, force: bool, *, dry_run: bool) -> AgentSummary:
    if context.has_agent(name):  # Or a wrong name would leave a lock file.
        with nullcontext() if dry_run else locks.agent(context, name, "retiring"):
            if agent := retire_local.find(context, name, force):
                return agent.site.retire(force=force, dry_run=dry_run)
    if archive := catalog.latest(context, name, "retired", "partial"):
        return summary.describe_retired(context, archive)
    raise records.unknown_agent_error(context.store, name)


def _default_names(context: Context, *, merged: bool) -> list[str]:
    """The agents that `--all` or `--merged` selects, except the one that runs the command."""
    team, unreadable = context.scan_agents()
    # A person in a worktree has finished with it too, if its work is merged.
    own_homes = context.caller.homes if context.caller.has_agent_env or not merged else ()
    others = [a for a in team if context.is_in_scope(a.home) and a.home not in own_homes]
    if not merged:
        return [*(agent.name for agent in others), *unreadable]
    can_retire = parallel.each(_is_merged_and_idle, others)
    return [agent.name for agent, ok in zip(others, can_retire, strict=True) if ok]


def _is_merged_and_idle(agent: Agent) -> bool:
    """Its site is asked last, since that may have to be started."""
    if not agent.has_worktree:
        return False
    try:
        agent.site.update()
        tip = agent.site.tip()
        if not (tip and finished.is_landed(agent, tip)):
            return False
        if task_store.needs_agent(agent):
            return False
        still_open = [s for s in submissions.of_agent(agent) if s.is_open]
        waiting = [s.branch for s in still_open if not submissions.is_cancelled(agent.context, s)]
        if waiting:
            agent.note(f"kept: `agenthome pull` has not seen {short_list(waiting)} merged")
            return False
        if not (agent.record.landed or _has_committed(agent, tip, str(finished.target_tip(agent)))):
            return False
        return _is_idle(agent, tip, finished.why_not_to_stop(agent))
    except AgenthomeError as error:
        agent.warn(f"kept: {error.message}")
        return False


@at_site
def _is_idle(agent: Agent, tip: str, why_busy: str) -> bool:
    if health.problems(agent) or health.off_branch_problem(agent) or agent.site.tip() != tip:
        return False
    for _, reason in retire_local.reasons_to_refuse(agent, why_busy):
        agent.note(f"merged, but kept: {reason}")
        return False
    return True


def _has_committed(agent: Agent, tip: str, target: str) -> bool:
    """Whether the agent has made any commit of its own.

    By ancestry alone, a branch also looks merged if it has no commits, or has only followed main.
    """
    own = (tip, f"^{target}", f"^{agent.checkout.base}")
    if git(agent.repo, "rev-list", "--no-merges", "-1", *own, "--", check=False).raw:
        return True
    return _has_commit_in_reflog(agent, tip)


@at_site
def _has_commit_in_reflog(agent: Agent, tip: str) -> bool:
    """Read HEAD's reflog, since the branch's reflog does not survive a restore.

    HEAD's also has commits on side branches, so only those that the tip contains count.
    """
    log = git(agent.worktree, "reflog", "--format=%H %gs", "HEAD", "--", check=False).lines
    entries = (line.partition(" ") for line in log)
    made = [commit for commit, _, action in entries if action.startswith(_COMMIT_ACTIONS)]
    return any(refs.is_ancestor(agent.repo, commit, tip) for commit in made)
