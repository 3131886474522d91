"""`team list` for people: a table that fits the terminal, and then what needs explaining."""

import textwrap
from bisect import bisect_left
from datetime import UTC, datetime
from itertools import accumulate
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

from agenthome.cli.screen import Screen
from agenthome.util.text import count, printable

if TYPE_CHECKING:
    from agenthome.results import Agent

_DROPPED_FIRST = ("BRANCH", "COST", "TOKENS", "ROLE", "CHANGES", "+/-")
_MIN_GOAL, _MAX_GOAL = 16, 60
_MAX_DETAIL = 400
_WORTH_SHOWING = ("failed: ", "it was denied", "it was interrupted")
_UNDELIVERED = ("assigned", "stopped, not delivered")


def show(screen: Screen, agents: "list[Agent]") -> None:
    if not agents:
        screen.line("No agents yet. Add one with `agenthome team add NAME`.")
        return
    rows = [_cells(agent) for agent in agents]
    columns = {heading: [row[heading] for row in rows] for heading in rows[0]}
    if columns["BRANCH"] == columns["NAME"]:
        del columns["BRANCH"]
    columns = _fitted({h: cells for h, cells in columns.items() if any(cells)}, screen.width())
    screen.table(list(columns), zip(*columns.values(), strict=True))
    if explanations := [*filter(None, map(_explanation, sorted(agents, key=_is_fine)))]:
        screen.line()
        for text in explanations:
            screen.lines(textwrap.wrap(text, screen.width() or 10_000, subsequent_indent="    "))
    if waiting := next((agent.name for agent in agents if agent.activity == "waiting"), None):
        screen.print_stderr(
            f"hint: Answer it in its window: `agenthome team up {waiting} --attach`."
        )
    problems = [agent.problem for agent in agents if agent.problem]
    for problem in problems:
        screen.print_stderr(f"warning: {problem}")
    if problems:
        screen.print_stderr("hint: Run `agenthome doctor` to see how to fix this.")


def _is_fine(agent: "Agent") -> bool:
    return not agent.needs_person


def _cells(agent: "Agent") -> dict[str, str]:
    activity = f"{agent.activity} {_age(agent.activity_since)}".strip()
    activity = activity if agent.state == "ready" else agent.state
    return {
        "NAME": agent.name,
        "ROLE": agent.profile or "",
        "BRANCH": agent.branch or "",
        "+/-": "" if agent.ahead is None else f"+{agent.ahead} -{agent.behind}",
        "CHANGES": "clean" if agent.changed == 0 else str(agent.changed or ""),
        "ACTIVITY": f"! {activity}" if agent.needs_person else activity,
        "TASK": agent.task or "",
        "TOKENS": "" if agent.tokens is None else f"{agent.tokens:,}",
        "COST": "" if agent.cost_usd is None else f"${agent.cost_usd:.2f}",
        "GOAL": _one_line(agent.goal or "", _MAX_GOAL),
    }


def _fitted(columns: dict[str, list[str]], width: int | None) -> dict[str, list[str]]:
    """Leave out the least useful columns until the rest fit. The goal gets the room left."""

    def room_for_goal() -> int:
        fixed = (max(map(len, [h, *cells])) + 2 for h, cells in columns.items() if h != "GOAL")
        return (width or 10_000) - sum(fixed)

    for heading in _DROPPED_FIRST:
        if room_for_goal() < (_MIN_GOAL if "GOAL" in columns else -2):
            columns = {h: cells for h, cells in columns.items() if h != heading}
    if room_for_goal() < len("GOAL"):
        columns.pop("GOAL", None)
    if "GOAL" in columns:
        columns["GOAL"] = [_one_line(goal, room_for_goal()) for goal in columns["GOAL"]]
    return columns


def _explanation(agent: "Agent") -> str | None:
    detail = _one_line(agent.activity_detail or "", _MAX_DETAIL)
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


def _one_line(text: str, most: int) -> str:
    """Cut to fit `most` columns, of which a wide character takes two."""
    line = printable(" ".join(text.split()))
    ends = list(accumulate(1 + (east_asian_width(character) in "WF") for character in line))
    return line if not ends or ends[-1] <= most else line[: bisect_left(ends, most)] + "…"


def _age(since: str | None) -> str:
    if since is None:
        return ""
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds()))
    size, unit = next(
        (s, u)
        for s, u in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
        if seconds >= s or s == 1
    )
    return f"{seconds // size}{unit}"
