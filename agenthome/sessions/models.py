"""Which model an agent gets: its task's, its own, its role's, or its runtime's, in that order."""

from typing import TYPE_CHECKING

from agenthome.project.agent import Agent
from agenthome.project.store import task_store

if TYPE_CHECKING:
    from agenthome.results.blueprints import Profile

VARIABLE = "AGENTHOME_MODEL"


def for_agent(agent: Agent) -> str | None:
    """None leaves the choice to the runtime."""
    record = agent.record
    if not record.is_on_fallback:  # Another runtime would not know these names.
        task = task_store.open_assignment(agent)
        for model in (task.spec.model if task else None, record.model, record.profile_model):
            if model:
                return model
    table = agent.context.settings.runtimes.get(record.runtime)
    return table.model if table else None


def of_profile(profile: "Profile", runtime: str) -> str | None:
    """A role that is written for one runtime has no model for another."""
    return profile.model if profile.model_runtime in (None, runtime) else None
