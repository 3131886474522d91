"""`land --wait`: waiting until an agent has something to land."""

import re
import time

from agenthome.agents.workspace import health
from agenthome.errors import CheckError
from agenthome.git import merged_work
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import agent_changes, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import TaskState
from agenthome.sessions import messages
from agenthome.tasks import observe

_POLL_SECONDS = 0.3
# Between two turns, a runtime can seem idle for a moment.
_IDLE_SECONDS = 5
_MAX_DETAIL = 300
# A question mark that ends a sentence, also in Chinese and in Arabic.
_QUESTION = re.compile(r"\?(?![\w=&.])|[\uff1f\u061f]")


def for_delivery(agent: Agent, deadline: float | None, *, needs_signal: bool) -> None:
    """Without `needs_signal`, an agent that has come to rest with work may have delivered too."""
    context, name = agent.context, agent.name
    busy_at, has_had_message = time.monotonic(), False
    if task_store.workable_assignment(agent) and not agent.site.session().was_launched:
        agent.note(f"it has not been started. `agenthome team up {name}` does that")
    while True:
        agent = context.agent(name)
        for problem in context.sites.poll([agent], wake=True).values():
            agent.warn(problem)
        session, latest = agent.site.session(), observe.without_worktree(agent)
        task = latest if latest and latest.is_open else None
        if task and task.state is TaskState.BLOCKED and task.facts.block:
            message = f"{name} cannot go on ({context.masked(task.facts.block.note)})"
            raise CheckError("blocked", message, f"Answer with `agenthome send {name} TEXT`.")
        has_message = _is_about_to_read(agent, session)
        has_had_message |= has_message
        if has_message or session.activity not in ("idle", "stopped"):
            busy_at = time.monotonic()
        has_rested = session.is_running and time.monotonic() - busy_at >= _IDLE_SECONDS
        if task and not task.state.needs_agent:
            # After its signal, an agent may still commit, above all in answer to a message.
            is_answering = has_had_message and session.is_running and not has_rested
            if not (is_answering or session.activity == "working"):
                return
        elif task is None and session.activity in ("stopped", "unknown"):
            return
        elif session.has_exited or has_rested:
            _require_finished(agent, session, task, needs_signal=needs_signal)
            return
        if deadline is not None and time.monotonic() >= deadline:
            hint = f"Wait again, or read `agenthome team logs {name}`."
            raise CheckError("timeout", f"timed out waiting for {name}", hint)
        agent.announce(f"waiting for its delivery ({session.activity})")
        time.sleep(_POLL_SECONDS)


def _is_about_to_read(agent: Agent, session: Session) -> bool:
    is_reachable = session.activity in ("idle", "working") and not session.failed
    return is_reachable and not session.headless and bool(messages.queued(agent))


def _require_finished(
    agent: Agent, session: Session, task: Assignment | None, *, needs_signal: bool
) -> None:
    """It has not signalled. Nobody has seen how it stopped, so any doubt goes to a person."""
    name, detail = agent.name, agent.context.masked(session.detail or "")
    has_work = _has_anything_to_land(agent)
    is_cut_short = session.failed or session.was_interrupted or session.by_request
    has_asked = bool(_QUESTION.search(detail))
    is_owed = task and (needs_signal or task.state is TaskState.FAILED or not has_work)
    how = f" ({_end_of(detail)})" if detail else ""
    if not (is_owed or is_cut_short or session.timed_out_after or has_asked):
        if task:
            agent.note(f"it has not signalled, so the checks decide{how}")
        return
    message = f"{name} ended its turn without delivering{how}"
    hint = f"Answer with `agenthome send {name} TEXT`, or see `agenthome attach {name}`."
    if session.has_exited:
        message = f"{name} stopped without delivering{how}"
        hint = f"Read `agenthome team logs {name}`, then start it again."
    if has_work and not is_owed:
        hint += f" To land it as it is, run `agenthome land {name}`."
    raise CheckError("stopped", message, hint)


def _end_of(detail: str) -> str:
    words = " ".join(detail.split())
    return words if len(words) <= _MAX_DETAIL else f"…{words[-_MAX_DETAIL:]}"


def _has_anything_to_land(agent: Agent) -> bool:
    has_edits = agent.site.call(_has_uncommitted)
    tip = agent.site.tip()
    return has_edits or not (tip and merged_work.is_merged(agent.repo, tip, agent.target_tip()))


def _has_uncommitted(agent: Agent) -> bool:
    return bool(agent_changes.of_agent(health.require_healthy(agent)).uncommitted)
