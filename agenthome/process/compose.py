"""An agent's own Docker Compose project.

Compose names a project after its folder, which for every agent is `worktree`. The name is stored
when a home is made. A home from an earlier release has none, and so keeps the volumes that it has.
"""

import re
from dataclasses import dataclass

from agenthome.state import identity, jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context

VARIABLE = "COMPOSE_PROJECT_NAME"

_FILE = f"{identity.FOLDER}/compose.json"


@dataclass(frozen=True)
class _Project:
    name: str


def name_project(context: Context, record: Record) -> None:
    words = f"{context.root.name[:30]}-{record.name}-{record.id[-6:]}".lower()
    jsonfile.save(record.home / _FILE, _Project(re.sub("[^a-z0-9_]+", "-", words).lstrip("-_")))


def variables(record: Record) -> dict[str, str]:
    project = jsonfile.load(record.home / _FILE, _Project, "Delete it, then try again.")
    return {VARIABLE: project.name} if project else {}
