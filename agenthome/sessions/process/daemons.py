"""The processes that an agent's hooks and checks leave running.

We can usually find them by the mark in their environment (see `tracking`). But macOS hides the
environment of its system programs, and a daemon can clear its own environment. So we also record
which processes are still running when a hook ends.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.store import identity, jsonfile
from agenthome.sessions.process import tracking
from agenthome.sessions.process.tracking import ProcessId
from agenthome.util.value import Value


class _Daemons(Value):
    by_purpose: dict[str, tuple[ProcessId, ...]] = {}


def remember(agent: Agent, purpose: str, running: Iterable[ProcessId]) -> None:
    if running := tuple(running):
        jsonfile.save(_path(agent), _Daemons(_load(agent) | {purpose: running}))


def recorded(agent: Agent, *purposes: str) -> list[ProcessId]:
    """The recorded daemons for these purposes. If no purpose is given, all of them."""
    stored = _load(agent)
    return [daemon for purpose in purposes or stored for daemon in stored.get(purpose, ())]


def stop(agent: Agent, purpose: str = "") -> None:
    """Stop the agent's processes for this purpose. If no purpose is given, stop all of them."""
    if not belongs_to_another_team(agent):
        daemons = recorded(agent, *filter(None, [purpose]))
        tracking.stop(tracking.mark(agent, purpose), agent.home, daemons)


def forget(agent: Agent) -> None:
    """Delete the records of the agent's processes, without stopping the processes."""
    _path(agent).unlink(missing_ok=True)
    launch_file(agent).unlink(missing_ok=True)


def launch_file(agent: Agent) -> Path:
    """Where `team up` records the agent's window and its first process."""
    return agent.state_folder / "launch.json"


def belongs_to_another_team(agent: Agent) -> bool:
    """Whether this record came with a copy of the repo, and points to the original's home."""
    owner = identity.read(agent.home)
    return bool(
        owner and owner.id == agent.id and owner.store != agent.store and owner.store.exists()
    )


def _load(agent: Agent) -> dict[str, tuple[ProcessId, ...]]:
    with suppress(InputError):  # If the file is damaged, the mark still finds most daemons.
        return (jsonfile.load(_path(agent), _Daemons) or _Daemons()).by_purpose
    return {}


def _path(agent: Agent) -> Path:
    return agent.state_folder / "daemons.json"
