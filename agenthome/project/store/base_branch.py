"""The branch that an agent was started from with `--base`, if there was one."""

from pathlib import Path

from agenthome.project.agent import Agent
from agenthome.project.store import jsonfile
from agenthome.util.value import Value


class _Base(Value):
    branches: tuple[str, ...] = ()
    """The branch's local name, and its name on the remote if that is different."""


def branches(agent: Agent) -> tuple[str, ...]:
    stored = jsonfile.load(_path(agent), _Base, "Delete it, then try again.")
    return (stored or _Base()).branches


def save(agent: Agent, names: tuple[str, ...]) -> None:
    if names:
        jsonfile.save(_path(agent), _Base(names))


def _path(agent: Agent) -> Path:
    return agent.state_folder / "base.json"
