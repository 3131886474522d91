"""An agent's latest conversation, for resuming it, and what its headless runs have used."""

from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored
from agenthome.project.task import Usage
from agenthome.util.value import Value


class Conversation(Value):
    id: str | None = None
    used: Usage | None = None
    """By this conversation."""
    used_in_all: Usage | None = None
    """By all of the agent's conversations."""


# A damaged file must not keep the agent from starting.
CONVERSATION = Stored("conversation.json", Conversation, None)


def load(agent: Agent) -> Conversation:
    return CONVERSATION.load(agent.state_folder) or Conversation()


def remember(agent: Agent, conversation_id: str) -> None:
    stored = load(agent)
    if stored.id != conversation_id:
        CONVERSATION.save(agent.state_folder, stored.replace(id=conversation_id, used=None))


def add_usage(agent: Agent, usage: Usage, *, is_running_total: bool) -> None:
    stored = load(agent)
    if is_running_total and stored.used and stored.used.tokens <= usage.tokens:
        usage = _sum(usage, stored.used, sign=-1)
    totals = (_sum(total or Usage(), usage) for total in (stored.used, stored.used_in_all))
    CONVERSATION.save(agent.state_folder, Conversation(stored.id, *totals))


def _sum(one: Usage, other: Usage, sign: int = 1) -> Usage:
    has_cost = one.cost_usd is not None or other.cost_usd is not None
    cost = round((one.cost_usd or 0) + sign * (other.cost_usd or 0), 8)
    return Usage(one.tokens + sign * other.tokens, cost if has_cost else None)
