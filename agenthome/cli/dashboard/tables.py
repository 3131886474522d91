"""What the dashboard says about an overview."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache

from agenthome.cli import roster, task_views, views
from agenthome.cli.dashboard.widgets import Line, Span
from agenthome.errors import short_list
from agenthome.results.agents import AgentSummary
from agenthome.results.backlog import ListedTask
from agenthome.results.overview import Overview
from agenthome.util.text import count
from agenthome.util.value import Value

_AGENT_COLUMNS = (
    *("NAME", "ACTIVITY", "TASK", "CHANGES", "+/-", "LEASE", "CONFLICTS", "PR"),
    *("HOST", "ROLE", "COST", "GOAL"),
)
_DROPPED_FIRST = ("ROLE", "+/-", "COST", "HOST", "CHANGES", "PR")
_BAR_WIDTH = 20
_UNDER_KIND = " " * len("Jan 01 00:00:00  ")
_DELIVERED = ("delivered", "verified")
_FINISHED = ("landed", "submitted")
_BAD_EVENTS = ("failed", "blocked", "waiting", "rejected", "abandoned", "incomplete")
_GOOD_EVENTS = ("landed", "verified", "approved", "submitted")


class Table(Value):
    heading: str
    keys: tuple[str, ...] = ()
    rows: tuple[Line, ...] = ()


def of_agents(overview: Overview, width: int) -> Table:
    """Those that need a person come first, then those in trouble, then those with work to take."""
    troubled = _troubled(overview)
    team = sorted(
        overview.agents,
        key=lambda a: (not a.needs_person, a.name not in troubled, a.task not in _DELIVERED),
    )
    if not team:
        return Table("" if overview.problems else roster.NO_AGENTS)
    rows = [_agent_cells(overview, agent, _name_width(width)) for agent in team]
    all_ok = ("LEASE",) if all(check.ok for check in overview.leases) else ()
    return _table([agent.name for agent in team], rows, _DROPPED_FIRST + all_ok, width)


def _troubled(overview: Overview) -> set[str]:
    """An agent that is being added or retired has a `problem` too, but only for a moment."""
    names = {a.name for a in overview.agents if a.problem and a.state != "incomplete"}
    names |= {agent.name for agent in overview.agents if agent.task == "failed"}
    names |= {str(check.agent) for check in overview.leases if not check.ok}
    return names | {name for conflict in overview.conflicts for name in conflict.between}


def of_tasks(overview: Overview, width: int) -> Table:
    if not overview.tasks:
        return Table("" if overview.problems else task_views.NO_TASKS)
    rows = [_task_cells(task, _name_width(width)) for task in overview.tasks]
    return _table([task.id for task in overview.tasks], rows, ("AFTER", "COST", "TRIES"), width)


def _task_cells(task: ListedTask, name_width: int) -> dict[str, str]:
    cells = task_views.cells(task)
    return cells | {heading: _shortened(cells[heading], name_width) for heading in ("ID", "AGENT")}


def _name_width(width: int) -> int:
    return max(16, (width - 16) // 4)


def _shortened(name: str, most: int) -> str:
    """The middle is left out, since related names and a task's attempts differ at their ends."""
    start = (most - 1) // 2
    return name if len(name) <= most else f"{name[:start]}…{name[start + 1 - most :]}"


def _table(
    keys: list[str], rows: list[dict[str, str]], dropped_first: Sequence[str], width: int
) -> Table:
    columns = views.fitted_columns(rows, dropped_first, width - 1, max_goal=width)
    widths = {heading: max(map(len, [heading, *cells])) + 2 for heading, cells in columns.items()}
    lines = (
        tuple((cells[n].ljust(widths[h]), _style(h, cells[n])) for h, cells in columns.items())
        for n in range(len(rows))
    )
    return Table(
        "".join(h.ljust(size) for h, size in widths.items()).rstrip(), tuple(keys), tuple(lines)
    )


def _style(heading: str, cell: str) -> str:
    from agenthome.cli import terminal

    if heading in ("LEASE", "CONFLICTS"):
        return "" if cell == "ok" else "red"
    return terminal.cell_style(cell.rstrip()) if heading in ("ACTIVITY", "TASK", "STATE") else ""


def _agent_cells(overview: Overview, agent: AgentSummary, name_width: int) -> dict[str, str]:
    lease = next((check for check in overview.leases if check.agent == agent.name), None)
    cells = roster.cells(agent)
    is_unreachable = agent.problem and (agent.state, agent.activity) == ("ready", "unknown")
    activity = "unreachable" if is_unreachable else cells["ACTIVITY"]
    cells |= {
        "NAME": _shortened(agent.name, name_width),
        # Room for any age, or other columns would come and go as it grows.
        "ACTIVITY": re.sub(r"\d+[smhd]$", lambda age: age[0].ljust(3), activity),
        "TASK": (agent.task or "").removeprefix("stopped, "),  # The activity says that.
        "LEASE": "broken" if lease and not lease.ok else "ok" if lease and lease.leased else "",
        "CONFLICTS": views.one_line(short_list(_conflicts(overview, agent), 1), name_width - 4),
    }
    return {heading: cells[heading] for heading in _AGENT_COLUMNS}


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
    explanation = roster.explanation(agent)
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
    spans += [(" · ", ""), (f"{len(troubled)} in trouble", "red")] if troubled else []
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
    state = {
        "running": "A run is going",
        "interrupted": "The last run was interrupted",
        "none": "No run is going",
    }[overview.run]
    costs = [task.cost_usd for task in tasks if task.cost_usd is not None]
    counts = [f"{number} {name}" for name, number in Counter(t.state for t in tasks).items()]
    return [
        ("█" * filled, "green"),
        ("░" * (_BAR_WIDTH - filled), "dim"),
        (f" {finished} of {len(tasks)} finished. {state}.\n", ""),
        (" · ".join([*counts, views.dollars(sum(costs))] if costs else counts), ""),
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
