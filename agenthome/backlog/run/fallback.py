"""Giving a worker to another runtime, which carries on in the same worktree."""

from agenthome.agents import up
from agenthome.backlog import availability
from agenthome.backlog.availability import Unavailable
from agenthome.backlog.run.worker import Worker
from agenthome.backlog.run.world import Limits
from agenthome.errors import AgenthomeError, Fault, InputError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import locks
from agenthome.sessions import conversation, messages, window
from agenthome.sessions.runtimes import registry

_HANDOVER = (
    "Another agent began this task in your worktree, and had to stop. Its work is still there: "
    "look at `git status` and `git log` first, and carry on from where it got to."
)


def require_suitable(context: Context, name: str, limits: Limits) -> None:
    """Refuse a runtime that cannot work by itself, or whose use could not be counted."""
    runtime = registry.get(context, name)
    if not runtime.takes_prompt:
        hint = "Set `runtime` in agenthome.toml to one that works by itself."
        raise InputError("no_prompt", f"the runtime {name} cannot be given a task", hint)
    if limits.budget is not None and not runtime.reports_cost:
        message = f"--budget cannot be kept, since the runtime {name} reports no cost"
        others = (other for other in registry.WITH_ADAPTER if other != name)
        usable = (other for other in others if registry.built_in(other).reports_cost)
        other_limit = "Give --max-tokens instead" if runtime.reports_tokens else "Leave it out"
        hint = f"{other_limit}, or use one of {', '.join(usable)}."
        raise InputError("no_cost", message, hint)
    if limits.max_tokens is not None and not runtime.reports_tokens:
        message = f"--max-tokens cannot be kept, since the runtime {name} reports no tokens"
        raise InputError("no_cost", message, "Leave it out, and limit the run with --timeout.")


def with_ready_runtime(worker: Worker, agent: Agent, own: str) -> Agent | None:
    """The agent, with its `own` runtime or a fallback. None if all of them are unavailable."""
    context, before = worker.context, agent.record.runtime
    while name := availability.choose(context, own, before):
        if name == before and not worker.attempt.launched:
            return agent
        try:
            require_suitable(context, name, worker.limits)
            agent = _switch(agent, name, own, has_begun=worker.attempt.launched > 0)
        except AgenthomeError as error:
            if name == own or error.fault is Fault.PASSING:
                raise
            rule_out(context, name, error.message)
            continue
        if agent.record.runtime != before:
            worker.tell(f"{name} takes over from {before}")
        return agent
    return None


def warn_of(context: Context, name: str, reason: str) -> None:
    context.warn(f"the fallback {name} is not used: {reason}")


def rule_out(context: Context, name: str, reason: str) -> None:
    warn_of(context, name, reason)
    availability.record(context, name, Unavailable("unusable", reason))


def _switch(agent: Agent, name: str, own: str, *, has_begun: bool) -> Agent:
    """A host has a record of its own, and a kill may have left the two different."""
    with locks.agent(agent.context, agent.name, "starting"):
        agent = agent.context.agent(agent.name)
        if _make_ready(agent, name, own, has_begun) and agent.record.runtime != name:
            return agent.replace(runtime=name, is_on_fallback=name != own).save()
        return agent


@at_site
def _make_ready(agent: Agent, name: str, own: str, has_begun: bool) -> bool:
    """Returns False if it is running already, since a run that was killed has started it."""
    if window.is_running(agent):
        return False
    window.forget_exit(agent)  # Or it would be taken for started.
    if agent.record.runtime != name:
        agent = agent.replace(runtime=name, is_on_fallback=name != own)
        up.check_startable(agent, is_unattended=True)
        conversation.remember(agent, None)
        if has_begun and all(queued.text != _HANDOVER for queued in messages.queued(agent)):
            messages.add(agent, _HANDOVER, first=True)
        agent.save()
    return True
