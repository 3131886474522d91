"""The branch that an agent was started from with `--base`, if there was one."""

from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value


class _Base(Value):
    branches: tuple[str, ...] = ()
    """The branch's local name, and its name on the remote if that is different."""


_BASE = Stored("base.json", _Base)


def branches(agent: Agent) -> tuple[str, ...]:
    return (_BASE.load(agent.state_folder) or _Base()).branches


def save(agent: Agent, names: tuple[str, ...]) -> None:
    if names:
        _BASE.save(agent.state_folder, _Base(names))
