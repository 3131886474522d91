"""Human-readable output that several commands share."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

from agenthome.cli.screen import Screen, display_path
from agenthome.errors import short_list
from agenthome.util.text import count, printable

if TYPE_CHECKING:
    from agenthome.results.agents import AgentSummary, LoggedEvent, Sent
    from agenthome.results.landing import Landed, Merged
    from agenthome.results.project import Detected
    from agenthome.results.remotes import PullRequest, Submitted

_MIN_GOAL, _MAX_GOAL = 16, 60

UNTESTED = "no land.check ran, so nothing was tested"


def plans(screen: Screen, agents: "list[AgentSummary]") -> None:
    for agent in agents:
        screen.line(f"{agent.name}: {display_path(agent.home)}")
        screen.lines([f"  would {step}" for step in agent.steps] or ["  nothing to do"])
        screen.lines(f"  would drop {path}, and not save it" for path in agent.dropped)


def added(screen: Screen, agents: "list[AgentSummary]", verb: str) -> None:
    for agent in agents:
        branch = f" on branch {agent.branch}" if agent.branch else ""
        what = f"{verb} {agent.name}" if agent.steps else f"Already here: {agent.name}"
        screen.line(f"{what} ({agent.profile}){branch}{', running' if agent.running else ''}")
        paths(screen, agent)


def paths(screen: Screen, agent: "AgentSummary") -> None:
    named = {"home": agent.home, "worktree": agent.worktree, "work-main": agent.work_main}
    shown = {name: display_path(path) for name, path in named.items() if path}
    if agent.host and agent.worktree:
        shown["worktree"] = f"{agent.host}:{agent.worktree}"
    screen.lines(f"  {name:<10} {path}" for name, path in shown.items())


def retired(screen: Screen, agents: "list[AgentSummary]") -> None:
    for agent in agents:
        if not agent.steps:
            screen.line(f"Already retired: {agent.name}")
            continue
        outcome = "kept" if agent.branch_kept else "deleted"
        branch = f"; branch {agent.branch} {outcome}" if agent.branch else ""
        screen.line(f"Retired {agent.name}{branch}")
        screen.line(f"  saved in   {display_path(agent.archive)}")
        if agent.dropped:
            screen.line(
                f"  dropped    {short_list(agent.dropped, 10)} (caches and disposable paths)"
            )
    if not agents:
        screen.line("No agent to retire.")


def changes(screen: Screen, agents: "list[AgentSummary]", done: str, already: str) -> None:
    screen.lines(f"{done if a.steps else already} {a.name}" for a in agents)
    if not agents:
        screen.line("No agents.")


def started(screen: Screen, agents: "list[AgentSummary]") -> None:
    screen.lines(map(started_one, agents) if agents else ["No agent to start."])


def started_one(agent: "AgentSummary") -> str:
    verb = (
        {"start": "Started", "resume": "Resumed"}[agent.steps[0].split()[0]]
        if agent.steps
        else "Already running:"
    )
    return f"{verb} {agent.name}{'' if agent.running else ', which has already finished'}"


def sent(result: "Sent") -> str:
    if result.status == "queued":
        return f"Queued for {result.agent}: {result.reason}."
    return f"Delivered to {result.agent}."


def restorable(screen: Screen, agents: "list[AgentSummary]") -> None:
    if not agents:
        screen.line("No retired agent can be restored.")
        return
    rows = ((a.name, a.profile, a.branch, format_time(str(a.retired_at))) for a in agents)
    screen.table(("NAME", "ROLE", "BRANCH", "RETIRED (UTC)"), rows)


def choices(found: "Detected") -> list[str]:
    lines = []
    for choice in found.settings:
        lines += [f"{choice.key} = {json.dumps(choice.value, ensure_ascii=False)}"]
        lines += [f"  {choice.reason}"]
    if found.included:
        lines += [f".worktreeinclude lists {short_list(found.included, 20)}"]
        lines += ["  Each worktree gets a copy of these ignored files."]
    return lines


def detected(screen: Screen, found: "Detected", *, dry_run: bool, trusted: bool) -> None:
    if lines := choices(found):
        screen.lines([*lines, ""])
    if dry_run or not lines:
        screen.line("Nothing was written.")
    elif trusted:
        screen.line(f"Settings are in {display_path(found.path)}, and are approved.")
    else:
        screen.line(f"Settings are in {display_path(found.path)}. Nothing has been run.")
        screen.line("Next: `agenthome trust`, then `agenthome team create`.")


def synced(result: "Merged") -> str:
    if result.before == result.after:
        return f"{result.agent} is up to date."
    paths = count(len(result.paths), "path")
    return f"Synced {result.agent} to {result.after[:10]}: {paths} changed."


def landed(result: "Landed", *, check_only: bool = False, dry_run: bool = False) -> str:
    paths = short_list(result.paths) or "no file changed"
    if result.paths and result.evidence == "untested" and not dry_run:
        paths += f" ({UNTESTED})"
    if dry_run and result.paths:
        return f"If its checks pass, {result.agent} would change {paths}"
    if check_only and result.paths:
        return f"{result.agent} passes every gate, and would change {paths}"
    if result.before == result.after:
        return f"{result.branch} already has all of {result.agent}'s work."
    return f"Landed {result.agent} on {result.branch} at {result.after[:10]}: {paths}"


def submitted(result: "Submitted", *, dry_run: bool = False) -> list[str]:
    target = f"{result.commit[:10]} to {result.remote}/{result.branch}"
    if dry_run:
        return [f"If its checks pass, {result.agent} would push {target}"]
    target += f" ({UNTESTED})" if result.evidence == "untested" else ""
    if result.pull_request:
        return [
            f"Submitted {result.agent}: {result.pull_request.url}",
            f"  pushed  {target}",
            f"  state   {pull_request(result.pull_request)}",
        ]
    return [
        f"Pushed {result.agent}'s {target}",
        "No pull request was opened: the remote is on no forge that agenthome knows.",
        "Open one yourself or, for GitHub, Gitea or Forgejo, set [forge] in agenthome.toml.",
    ]


def format_time(time: str) -> str:
    return time[:16].replace("T", " ")


def event_line(event: "LoggedEvent") -> str:
    """The columns have fixed widths, since with `--follow` the later rows are not known yet."""
    time = event.time[:19].replace("T", " ")
    return f"{time}Z  {event.kind:<15} {event.agent or '-':<12} {' '.join(event.message.split())}"


def pull_request(pull: "PullRequest") -> str:
    if pull.state != "open":
        return f"#{pull.number} {pull.state}"
    facts = {
        f"#{pull.number} {'draft' if pull.draft else 'open'}": True,
        f"checks {pull.checks}": pull.checks != "none",
        "changes requested": pull.changes_requested,
        "conflicts": pull.conflicts,
    }
    return ", ".join(fact for fact, applies in facts.items() if applies)


def pull_request_state(pull: "PullRequest") -> str:
    """The one thing about it that matters most."""
    words = {
        pull.state: pull.state != "open",
        "conflicts": pull.conflicts,
        "failing": pull.checks == "failed",
        "needs changes": pull.changes_requested,
        "draft": pull.draft,
        "passing": pull.checks == "passed",
    }
    return next((word for word, applies in words.items() if applies), "open")


def dollars(cost: float | None) -> str:
    return "" if cost is None else f"${cost:.2f}"


def one_line(text: str, most: int) -> str:
    """Cut to fit `most` columns, of which a wide character takes two."""
    line = printable(" ".join(text.split()))
    ends = list(accumulate(1 + (east_asian_width(character) in "WF") for character in line))
    return line if not ends or ends[-1] <= most else line[: bisect_left(ends, most)] + "…"


def fitted_table(screen: Screen, rows: list[dict[str, str]], dropped_first: Sequence[str]) -> None:
    columns = fitted_columns(rows, dropped_first, screen.width() or 10_000)
    screen.table(list(columns), zip(*columns.values(), strict=True))


def fitted_columns(
    rows: list[dict[str, str]], dropped_first: Sequence[str], width: int, max_goal: int = _MAX_GOAL
) -> dict[str, list[str]]:
    """Leave out the least useful columns until the rest fit. `GOAL` gets the room that is left."""
    columns = {h: cells for h in rows[0] if any(cells := [row[h] for row in rows])}

    def room_for_goal() -> int:
        fixed = (max(map(len, [h, *cells])) + 2 for h, cells in columns.items() if h != "GOAL")
        return width - sum(fixed)

    for heading in dropped_first:
        if room_for_goal() < (_MIN_GOAL if "GOAL" in columns else -2):
            columns.pop(heading, None)
    room = min(room_for_goal(), max_goal)
    if (goals := columns.pop("GOAL", None)) and room >= len("GOAL"):
        columns["GOAL"] = [one_line(goal, room) for goal in goals]
    return columns
