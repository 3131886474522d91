"""`lease check`."""

from dataclasses import replace

from agenthome.agents.workspace import health, setup_warnings
from agenthome.agents.workspace.home import current_agent
from agenthome.guard.lease import check, violations
from agenthome.project.agent import Agent
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.results.lease import LeaseCheck


def run(teams: Teams, name: str | None, base: str | None, *, staged: bool) -> LeaseCheck:
    """Check the named agent's changes. With no name, check the current home or checkout."""
    context = teams.here if name is None else teams.of(name)
    if name is None and context.place.home is None:
        return check.of_checkout(context, base, staged=staged)
    setup_warnings.warn(context, setup_warnings.uncommitted_lease(context))
    agent = current_agent(context) if name is None else context.agent(name)
    if agent.host is None:
        return _check_agent(agent, base, staged)
    result = _check_agent(health.require_healthy(agent), base, staged)
    tip = agent.site.tip()
    ours = check.of_commit(agent, tip) if tip and not (base or staged) else ()
    return replace(result, violations=violations.sorted_unique([*result.violations, *ours]))


@at_site
def _check_agent(agent: Agent, base: str | None, staged: bool) -> LeaseCheck:
    health.require_no_serious_problem(agent)
    agent.require_worktree()
    return check.of_agent(agent, base, staged=staged)
