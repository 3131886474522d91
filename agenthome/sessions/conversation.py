"""An agent's latest conversation, and what its headless runs have used and were denied."""

from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.stored import Stored
from agenthome.project.task import Attempt, Usage
from agenthome.util.text import cut
from agenthome.util.value import Value

MAX_CALL = 200
_MAX_FOR_AN_ATTEMPT, _MAX_DENIALS = 20, 400


class Denial(Value):
    key: str
    """That of the attempt's baseline."""
    command: str


class Conversation(Value):
    id: str | None = None
    used: Usage | None = None
    """By this conversation, as the runtime counts it."""
    used_in_all: Usage | None = None
    """By all of the agent's conversations. Its cost is only what was billed."""
    denials: tuple[Denial, ...] = ()
    unreported: Usage | None = None
    """The part of `used_in_all` that was counted since the runtime's last report."""


# A damaged file must not keep the agent from starting.
CONVERSATION = Stored("conversation.json", Conversation, None)


def load(agent: Agent) -> Conversation:
    return CONVERSATION.load(agent.state_folder) or Conversation()


def of_attempt(context: Context, attempt: Attempt) -> Conversation:
    """The file outlives the agent."""
    return CONVERSATION.load(context.store / "state" / str(attempt.agent_id)) or Conversation()


def remember(agent: Agent, conversation_id: str | None) -> None:
    """With None, the next start is a new conversation."""
    stored = load(agent)
    if stored.id != conversation_id:
        fresh = stored.replace(id=conversation_id, used=None, unreported=None)
        CONVERSATION.save(agent.state_folder, fresh)


def add_unreported(agent: Agent, usage: Usage, *, is_billed: bool) -> None:
    """Count usage now that the runtime will report later, unless it is killed."""
    stored, billed = load(agent), usage if is_billed else Usage(usage.tokens)
    unreported = _sum(stored.unreported or Usage(), billed)
    in_all = _sum(stored.used_in_all or Usage(), billed)
    CONVERSATION.save(agent.state_folder, stored.replace(unreported=unreported, used_in_all=in_all))


def add_usage(agent: Agent, usage: Usage, *, is_running_total: bool, is_billed: bool) -> None:
    """Take a runtime's report, in the place of as many unreported tokens as it has.

    Any more stay counted: the runtime forgot them when it was killed, or leaves its subagents out.
    """
    stored = load(agent)
    if is_running_total and stored.used and stored.used.tokens <= usage.tokens:
        usage = difference(usage, stored.used)
    billed = usage if is_billed else Usage(usage.tokens)
    used, in_all = _sum(stored.used or Usage(), usage), _sum(stored.used_in_all or Usage(), billed)
    if stored.unreported:
        in_all = difference(in_all, _part_of(stored.unreported, usage.tokens))
    updated = stored.replace(used=used, used_in_all=in_all, unreported=None)
    CONVERSATION.save(agent.state_folder, updated)


def add_denial(agent: Agent, denial: Denial) -> None:
    stored = load(agent)
    so_far = [other for other in stored.denials if other.key == denial.key]
    if denial not in so_far and len(so_far) < _MAX_FOR_AN_ATTEMPT:
        denials = (*stored.denials, denial)[-_MAX_DENIALS:]
        CONVERSATION.save(agent.state_folder, stored.replace(denials=denials))


def denied(context: Context, attempt: Attempt) -> tuple[str, ...]:
    """The calls that an attempt was denied."""
    stored = of_attempt(context, attempt)
    if not stored.denials or attempt.baseline is None:
        return attempt.denied
    calls = [denial.command for denial in stored.denials if denial.key == attempt.baseline.key]
    # A host may have written them.
    return tuple(cut(context.masked(call), MAX_CALL) for call in calls[:_MAX_FOR_AN_ATTEMPT])


def difference(one: Usage, other: Usage) -> Usage:
    return _sum(one, other, sign=-1)


def _part_of(whole: Usage, tokens: int) -> Usage:
    if tokens >= whole.tokens:
        return whole
    return Usage(tokens, whole.cost_usd and whole.cost_usd * tokens / whole.tokens)


def _sum(one: Usage, other: Usage, sign: int = 1) -> Usage:
    has_cost = one.cost_usd is not None or other.cost_usd is not None
    cost = round((one.cost_usd or 0) + sign * (other.cost_usd or 0), 8)
    return Usage(one.tokens + sign * other.tokens, cost if has_cost else None)
