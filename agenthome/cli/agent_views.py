"""Agents, for people: an agent's row in a table, and what a command did to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import agenthome
from agenthome.cli.formatting import (
    Grid,
    Output,
    Row,
    display_path,
    dollars,
    one_line,
    state,
    to_the_minute,
)
from agenthome.errors import short_list
from agenthome.util.text import count, duration

NO_AGENTS = 'No agents yet. Start one with `agenthome new "WHAT TO DO"`.'


def cells(agent: agenthome.Agent, age_width: int = 0) -> Row:
    word = agent.activity if agent.state == "ready" else agent.state
    activity = str(word)
    if agent.state == "ready" and agent.activity_since:
        age = datetime.now(UTC) - datetime.fromisoformat(agent.activity_since)
        activity += " " + duration(age.total_seconds()).split()[0].ljust(age_width)
    return {
        "NAME": agent.name,
        "ROLE": agent.profile,
        "HOST": agent.host,
        "BRANCH": agent.branch,
        "ACTIVITY": (f"! {activity}", "bold red") if agent.needs_person else state(word, activity),
        "TASK": state(agent.task),
        "LINES": f"+{agent.added} -{agent.removed}" if agent.files else None,
        "UNCOMMITTED": count(agent.changed, "file") if agent.changed else None,
        "AHEAD": str(agent.ahead or ""),
        "BEHIND": str(agent.behind or ""),
        "INTO": agent.lands_on,
        "PR": _pull_request(agent.pull_request) if agent.pull_request else None,
        "TOKENS": None if agent.tokens is None else f"{agent.tokens:,}",
        "COST": dollars(agent.cost_usd),
        "GOAL": agent.goal,
    }


def _pull_request(pull: agenthome.PullRequest) -> str:
    """Its number, and the one thing about it that matters most."""
    words = {
        pull.state: pull.state != "open",
        "conflicts": pull.conflicts,
        "failing": pull.checks == "failed",
        "needs changes": pull.changes_requested,
        "draft": pull.draft,
        "blocked": pull.blocked_by,
        "auto-merge": pull.auto_merge,
        "passing": pull.checks == "passed",
    }
    return f"#{pull.number} " + next((word for word, applies in words.items() if applies), "open")


def explanation(agent: agenthome.Agent) -> str | None:
    detail = one_line(agent.activity_detail or "")
    if agent.needs_person and agent.task == "blocked":
        return f"! {agent.name} is {detail}"
    if agent.needs_person:
        what = str(agent.activity)
        if agent.activity != "waiting" and agent.task in ("assigned", "stopped, not delivered"):
            what += ", and has not delivered"
        return f"! {agent.name} is {what}: {detail}".removesuffix(": ")
    notes = [detail] if detail and (agent.had_trouble or agent.task in ("failed", "stale")) else []
    if agent.queued_messages:
        notes.append(f"{count(agent.queued_messages, 'message')} queued")
    return f"  {agent.name}: {'; '.join(notes)}" if notes else None


def restorable(agents: Sequence[agenthome.Agent]) -> Output:
    rows = (
        {
            "NAME": agent.name,
            "ROLE": agent.profile,
            "BRANCH": agent.branch,
            "RETIRED (UTC)": to_the_minute(str(agent.retired_at)),
        }
        for agent in agents
    )
    return Grid(rows, "No retired agent can be restored.")


def identity(agent: agenthome.Agent, before: str = "", after: str = "") -> Iterator[str]:
    """Who the agent is, and where its folders are."""
    branch = f" on branch {agent.branch}" if agent.branch else ""
    yield f"{before}{agent.name} ({agent.profile}){branch}{after}"
    named = {"home": agent.home, "worktree": agent.worktree, "work-main": agent.work_main}
    shown = {name: display_path(path) for name, path in named.items() if path}
    if agent.host and agent.worktree:
        shown["worktree"] = f"{agent.host}:{agent.worktree}"
    yield from (f"  {name:<10} {path}" for name, path in shown.items())


# What a command did to one agent.


def planned(agent: agenthome.Agent) -> Iterator[Output]:
    yield f"{agent.name}: {display_path(agent.home)}"
    yield [f"  would {step}" for step in agent.steps] or "  nothing to do"
    yield [f"  would drop {path}, and not save it" for path in agent.dropped]


def added(agent: agenthome.Agent, verb: str = "Ready") -> Output:
    before = f"{verb}: " if agent.steps else "Already here: "
    return identity(agent, before, ", running" if agent.running else "")


def retired(agent: agenthome.Agent) -> Iterator[str]:
    if not agent.steps:
        yield f"Already retired: {agent.name}"
        return
    outcome = "kept" if agent.branch_kept else "deleted"
    yield f"Retired {agent.name}" + (f"; branch {agent.branch} {outcome}" if agent.branch else "")
    yield f"  saved in   {display_path(agent.archive)}"
    if agent.dropped:
        yield f"  dropped    {short_list(agent.dropped, 10)} (caches and disposable paths)"


def refreshed(agent: agenthome.Agent) -> str:
    return f"{'Refreshed' if agent.steps else 'Up to date:'} {agent.name}"


def stopped(agent: agenthome.Agent) -> str:
    return f"{'Stopped' if agent.steps else 'Not running:'} {agent.name}"


def started(agent: agenthome.Agent) -> str:
    verb = "Resumed" if agent.resumed else "Started"
    ending = "" if agent.running else ", which has already finished"
    return f"{verb if agent.steps else 'Already running:'} {agent.name}{ending}"


def sent(result: agenthome.Sent) -> str:
    if result.status == "queued":
        return f"Queued for {result.agent}: {result.reason}."
    return f"Delivered to {result.agent}."
