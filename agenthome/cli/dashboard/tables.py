"""What the dashboard says about an overview."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from agenthome.cli import agent_views, task_views
from agenthome.cli.dashboard.widgets import Line
from agenthome.cli.formatting import Grid, Row, Span, dollars, one_line, shortened, state
from agenthome.errors import short_list
from agenthome.results.agents import AgentSummary
from agenthome.results.backlog import ListedTask
from agenthome.results.overview import Overview
from agenthome.util.text import count
from agenthome.util.value import Value

_AGENT_COLUMNS = (
    *("NAME", "ACTIVITY", "TASK", "LINES", "UNCOMMITTED", "LEASE", "CONFLICTS"),
    *("INTO", "PR", "HOST", "ROLE", "COST", "GOAL"),
)
_DROPPED_FIRST = ("ROLE", "UNCOMMITTED", "COST", "HOST", "INTO", "PR", "LINES")
_BAR_WIDTH = 20
_UNDER_KIND = " " * len("Jan 01 00:00:00  ")
_DELIVERED = ("delivered", "verified")
_FINISHED = ("landed", "submitted")
_BAD_EVENTS = ("failed", "blocked", "waiting", "rejected", "abandoned", "incomplete")
_GOOD_EVENTS = ("landed", "verified", "approved", "submitted")


class Selectable(Value):
    """A table, with a key for each row. With no rows, `heading` is a message."""

    heading: str
    keys: tuple[str, ...] = ()
    rows: tuple[Line, ...] = ()


def of_agents(overview: Overview, width: int) -> Selectable:
    """Those that need a person come first, then those in trouble, then those with work to take."""
    troubled = _troubled(overview)
    team = sorted(
        overview.agents,
        key=lambda a: (not a.needs_person, a.name not in troubled, a.task not in _DELIVERED),
    )
    rows = [_agent_cells(overview, agent, _name_width(width)) for agent in team]
    all_ok = ("LEASE",) if all(check.ok for check in overview.leases) else ()
    grid = Grid(rows, "" if overview.problems else agent_views.NO_AGENTS, _DROPPED_FIRST + all_ok)
    return _selectable(grid, [agent.name for agent in team], width)


def _troubled(overview: Overview) -> set[str]:
    """An agent that is being added or retired has a `problem` too, but only for a moment."""
    names = {a.name for a in overview.agents if a.problem and a.state != "incomplete"}
    names |= {agent.name for agent in overview.agents if agent.task == "failed"}
    names |= {str(check.agent) for check in overview.leases if not check.ok}
    return names | {name for conflict in overview.conflicts for name in conflict.between}


def of_tasks(overview: Overview, width: int) -> Selectable:
    most, rows = _name_width(width), []
    for task in overview.tasks:
        names = {"ID": shortened(task.id, most), "AGENT": shortened(task.agent or "", most)}
        rows.append({**task_views.cells(task), **names})
    grid = Grid(rows, "" if overview.problems else task_views.NO_TASKS, ("AFTER", "COST", "TRIES"))
    return _selectable(grid, [task.id for task in overview.tasks], width)


def _name_width(width: int) -> int:
    return max(16, (width - 16) // 4)


def _selectable(grid: Grid, keys: list[str], width: int) -> Selectable:
    if not grid.rows:
        return Selectable(grid.if_empty)
    headings, *rows = grid.padded(width - 1, max_goal=width)
    return Selectable("".join(text for text, _ in headings).rstrip(), tuple(keys), tuple(rows))


def _agent_cells(overview: Overview, agent: AgentSummary, name_width: int) -> Row:
    # Room for any age, or other columns would come and go as it grows.
    cells = {**agent_views.cells(agent, age_width=3), "NAME": shortened(agent.name, name_width)}
    if agent.problem and (agent.state, agent.activity) == ("ready", "unknown"):
        cells["ACTIVITY"] = state("unreachable")
    if agent.task == "stopped, not delivered":
        cells["TASK"] = "not delivered"  # The activity says the rest.
    for lease in overview.leases:
        if lease.agent == agent.name and (lease.leased or not lease.ok):
            cells["LEASE"] = "ok" if lease.ok else state("broken")
    others = short_list(_conflicts(overview, agent), 1)
    cells["CONFLICTS"] = (one_line(others, name_width - 4), "red")
    return {heading: cells.get(heading) for heading in _AGENT_COLUMNS}


def _conflicts(overview: Overview, agent: AgentSummary) -> dict[str, tuple[str, ...]]:
    """The paths, by whom they conflict with."""
    return {
        other: conflict.paths
        for conflict in overview.conflicts
        for one, other in (conflict.between, conflict.between[::-1])
        if one == agent.name
    }


def troubles(overview: Overview, agent: AgentSummary) -> Iterator[str]:
    """The reasons behind the agent's row."""
    explanation = agent_views.explanation(agent)
    if explanation:
        yield explanation.strip()
    if agent.problem and agent.problem not in (explanation or ""):
        yield agent.problem
    for check in (check for check in overview.leases if check.agent == agent.name and not check.ok):
        yield f"Lease: {short_list((f'{v.path}: {v.reason}' for v in check.violations), 3)}"
    if conflicts := _conflicts(overview, agent):
        each = (f"{other} in {short_list(paths, 3)}" for other, paths in conflicts.items())
        yield f"Conflicts with {'; '.join(each)}"


def summary(overview: Overview) -> list[Span]:
    spans = [(count(len(overview.agents), "agent"), "")] if overview.agents else []
    if needy := sum(bool(agent.needs_person) for agent in overview.agents):
        spans += [(" · ", ""), (f"{needy} need{'s' if needy == 1 else ''} you", "bold red")]
    troubled = _troubled(overview) & {a.name for a in overview.agents if not a.needs_person}
    if troubled:
        spans += [(" · ", ""), (f"{len(troubled)} in trouble", "red")]
    if abandoned := sum(task.state == "abandoned" for task in overview.tasks):
        spans += [(" · ", ""), (f"{abandoned} abandoned", "red")]
    if overview.run == "running":
        tasks = _backlog(overview)
        spans += [(" · ", ""), (f"run {sum(map(_is_finished, tasks))}/{len(tasks)}", "")]
    return spans if overview.agents else spans[1:]


def progress(overview: Overview) -> list[Span]:
    """A bar for the backlog, and how many of its tasks are in each state."""
    tasks = _backlog(overview)
    if not tasks:
        return []
    finished = sum(map(_is_finished, tasks))
    filled = _BAR_WIDTH * finished // len(tasks)
    run = {
        "running": "A run is going",
        "interrupted": "The last run was interrupted",
        "none": "No run is going",
    }[overview.run]
    costs = [task.cost_usd for task in tasks if task.cost_usd is not None]
    counts = [f"{number} {name}" for name, number in Counter(t.state for t in tasks).items()]
    return [
        ("█" * filled, "green"),
        ("░" * (_BAR_WIDTH - filled), "dim"),
        (f" {finished} of {len(tasks)} finished. {run}.\n", ""),
        (" · ".join([*counts, dollars(sum(costs))] if costs else counts), ""),
    ]


def _backlog(overview: Overview) -> list[ListedTask]:
    return [task for task in overview.tasks if task.in_backlog and task.state != "dropped"]


def _is_finished(task: ListedTask) -> bool:
    """A task that only writes reports ends as `verified`, with its attempt done."""
    return task.state in _FINISHED or any(
        a.state == "verified" and a.ended and a.role == "worker" for a in task.history
    )


def events(overview: Overview, width: int) -> list[Span]:
    styles = dict.fromkeys(_BAD_EVENTS, "red") | dict.fromkeys(_GOOD_EVENTS, "green")
    names = [event.agent or "-" for event in overview.events]
    name_width = min(max(map(len, names), default=0), _name_width(width))
    kind_width = max((len(event.kind) for event in overview.events), default=0)
    lines: list[Span] = []
    for event, name in zip(overview.events, names, strict=True):
        start = f"{_local_time(event.time)}  {event.kind:<{kind_width}}  {name:<{name_width}}"
        text = f"{start}  {' '.join(event.message.split())}"
        lines += ((line, styles.get(event.kind, "")) for line in _wrapped_event(text, width))
    return lines or [("No events yet.", "dim")]


@lru_cache(maxsize=2000)
def _wrapped_event(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width - 1, 40), subsequent_indent=_UNDER_KIND)


def _local_time(time: str) -> str:
    try:
        return f"{datetime.fromisoformat(time).astimezone():%b %d %H:%M:%S}"
    except (ValueError, OverflowError):  # A host or a damaged log can have anything here.
        return f"{time:15.15}"
