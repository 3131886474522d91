"""An agent's latest conversation, for resuming it, and what its headless runs have used."""

from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.store import jsonfile
from agenthome.project.task import Usage
from agenthome.util.value import Value


class Conversation(Value):
    id: str | None = None
    used: Usage | None = None
    """By this conversation."""
    used_in_all: Usage | None = None
    """By all of the agent's conversations."""


def load(agent: Agent) -> Conversation:
    with suppress(InputError):  # A damaged file must not keep the agent from starting.
        return jsonfile.load(_path(agent), Conversation) or Conversation()
    return Conversation()


def remember(agent: Agent, conversation_id: str) -> None:
    stored = load(agent)
    if stored.id != conversation_id:
        jsonfile.save(_path(agent), stored.replace(id=conversation_id, used=None))


def add_usage(agent: Agent, usage: Usage, *, is_running_total: bool) -> None:
    stored = load(agent)
    if is_running_total and stored.used and stored.used.tokens <= usage.tokens:
        usage = _sum(usage, stored.used, sign=-1)
    totals = (_sum(total or Usage(), usage) for total in (stored.used, stored.used_in_all))
    jsonfile.save(_path(agent), Conversation(stored.id, *totals))


def _sum(one: Usage, other: Usage, sign: int = 1) -> Usage:
    has_cost = one.cost_usd is not None or other.cost_usd is not None
    cost = round((one.cost_usd or 0) + sign * (other.cost_usd or 0), 8)
    return Usage(one.tokens + sign * other.tokens, cost if has_cost else None)


def _path(agent: Agent) -> Path:
    return agent.state_folder / "conversation.json"
