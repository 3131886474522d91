"""An agent's own Docker Compose project.

Compose names a project after its folder, which for every agent is `worktree`. The name is stored
when a home is made. A home from an earlier release has none, and so keeps the volumes that it has.
"""

import re

from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value

VARIABLE = "COMPOSE_PROJECT_NAME"


class _Project(Value):
    name: str


PROJECT = Stored(f"{identity.FOLDER}/compose.json", _Project)


def name_project(agent: Agent) -> None:
    words = f"{agent.context.root.name[:30]}-{agent.name}-{agent.id[-6:]}".lower()
    PROJECT.save(agent.home, _Project(re.sub("[^a-z0-9_]+", "-", words).lstrip("-_")))


def variables(agent: Agent) -> dict[str, str]:
    project = PROJECT.load(agent.home)
    return {VARIABLE: project.name} if project else {}
