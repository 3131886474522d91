"""`team list` for people: a table that fits the terminal, and then what needs explaining."""

import textwrap
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from agenthome.cli import views
from agenthome.cli.screen import Screen
from agenthome.util.text import count, duration

if TYPE_CHECKING:
    from agenthome.results.agents import AgentSummary

_DROPPED_FIRST = ("BRANCH", "COST", "TOKENS", "ROLE", "CHANGES", "+/-")
_MAX_DETAIL = 400
NO_AGENTS = "No agents yet. Add one with `agenthome team add NAME`."
_WORTH_SHOWING = ("failed: ", "it was denied", "it was interrupted")
_UNDELIVERED = ("assigned", "stopped, not delivered")


def show(screen: Screen, agents: "list[AgentSummary]") -> None:
    if not agents:
        screen.line(NO_AGENTS)
        return
    rows = [cells(agent) for agent in agents]
    if all(row["BRANCH"] == row["NAME"] for row in rows):
        rows = [row | {"BRANCH": ""} for row in rows]
    views.fitted_table(screen, rows, _DROPPED_FIRST)
    if explanations := [*filter(None, map(explanation, sorted(agents, key=_is_fine)))]:
        screen.line()
        for text in explanations:
            screen.lines(textwrap.wrap(text, screen.width() or 10_000, subsequent_indent="    "))
    if waiting := next((agent.name for agent in agents if agent.activity == "waiting"), None):
        screen.print_stderr(
            f"hint: Answer it in its window: `agenthome team up {waiting} --attach`."
        )
    problems = dict.fromkeys(agent.problem for agent in agents if agent.problem)
    for problem in problems:
        screen.print_stderr(f"warning: {problem}")
    if problems:
        screen.print_stderr("hint: Run `agenthome doctor` to see how to fix this.")


def _is_fine(agent: "AgentSummary") -> bool:
    return not agent.needs_person


def cells(agent: "AgentSummary") -> dict[str, str]:
    activity = f"{agent.activity} {_age(agent.activity_since)}".strip()
    activity = activity if agent.state == "ready" else agent.state
    pull = agent.pull_request
    return {
        "NAME": agent.name,
        "ROLE": agent.profile or "",
        "HOST": agent.host or "",
        "BRANCH": agent.branch or "",
        "+/-": "" if agent.ahead is None else f"+{agent.ahead} -{agent.behind}",
        "CHANGES": "clean" if agent.changed == 0 else str(agent.changed or ""),
        "ACTIVITY": f"! {activity}" if agent.needs_person else activity,
        "TASK": agent.task or "",
        "PR": f"#{pull.number} {views.pull_request_state(pull)}" if pull else "",
        "TOKENS": "" if agent.tokens is None else f"{agent.tokens:,}",
        "COST": views.dollars(agent.cost_usd),
        "GOAL": agent.goal or "",
    }


def explanation(agent: "AgentSummary") -> str | None:
    detail = views.one_line(agent.activity_detail or "", _MAX_DETAIL)
    if agent.needs_person and detail.startswith("blocked: "):
        return f"! {agent.name} is {detail}"
    if agent.needs_person:
        is_undelivered = agent.activity != "waiting" and agent.task in _UNDELIVERED
        what = f"{agent.activity}, and has not delivered" if is_undelivered else agent.activity
        return f"! {agent.name} is {what}: {detail}".removesuffix(": ")
    notes = [detail] if any(word in detail for word in _WORTH_SHOWING) else []
    if agent.queued_messages:
        notes.append(f"{count(agent.queued_messages, 'message')} queued")
    return f"  {agent.name}: {'; '.join(notes)}" if notes else None


def _age(since: str | None) -> str:
    if since is None:
        return ""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds()
    return duration(seconds).split()[0]
