"""`lease check` and `lease init`."""

import json
from dataclasses import replace
from pathlib import Path

from agenthome.agents.workspace import health, setup_warnings
from agenthome.agents.workspace.current_agent import current_agent
from agenthome.errors import InputError
from agenthome.git.runner import git
from agenthome.guard.lease import check, rules, violations
from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.results.landing import LeaseCheck
from agenthome.team.init import write_unless_present


def lease_check(teams: Teams, name: str | None, base: str | None, *, staged: bool) -> LeaseCheck:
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
    health.refuse_if_any(health.serious_problems(health.problems(agent)))
    if agent.record.slot is None:
        message = f"{agent.name} has no worktree"
        raise InputError("not_a_repo", message, "There is nothing to check.")
    return check.of_agent(agent, base, staged=staged)


def write_starter_lease(context: Context) -> Path:
    """Write a starter lease that allows the project's top-level files and folders.

    Dotfiles are left out, because that is where CI settings and secrets are kept.
    """
    checkout = context.place.checkout or context.root
    tracked = git(checkout if context.has_repo else context.common, "ls-files", "-z").fields
    top_level = sorted({"".join(path.partition("/")[:2]) for path in tracked})
    excluded = (rules.FILE, settings.FILE, "agents/")
    allowed = [name for name in top_level if name[0] not in ".!" and name not in excluded]
    lease = {
        "repo_root": ".",
        "allowed_write": [name.replace("\\", "?") for name in allowed] or ["src/", "tests/"],
        "forbidden": [".env", ".env.local", "secrets/", ".git/"],
        "max_untracked": 0,
    }
    return write_unless_present(context, checkout / rules.FILE, json.dumps(lease, indent=2) + "\n")
