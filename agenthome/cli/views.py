"""Human-readable output for agents and events."""

import json
from typing import TYPE_CHECKING

from agenthome.cli.screen import Screen, display_path
from agenthome.errors import short_list
from agenthome.util.text import count

if TYPE_CHECKING:
    from agenthome.results import Agent, Detected, LoggedEvent, Merged


def plans(screen: Screen, agents: "list[Agent]") -> None:
    for agent in agents:
        screen.line(f"{agent.name}: {display_path(agent.home)}")
        screen.lines([f"  would {step}" for step in agent.steps] or ["  nothing to do"])
        screen.lines(f"  would drop {path}, and not save it" for path in agent.dropped)


def added(screen: Screen, agents: "list[Agent]", verb: str) -> None:
    for agent in agents:
        branch = f" on branch {agent.branch}" if agent.branch else ""
        what = f"{verb} {agent.name}" if agent.steps else f"Already here: {agent.name}"
        screen.line(f"{what} ({agent.profile}){branch}{', running' if agent.running else ''}")
        paths(screen, agent)


def paths(screen: Screen, agent: "Agent") -> None:
    named = {"home": agent.home, "worktree": agent.worktree, "work-main": agent.work_main}
    screen.lines(f"  {name:<10} {display_path(path)}" for name, path in named.items() if path)


def retired(screen: Screen, agents: "list[Agent]") -> None:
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


def changes(screen: Screen, agents: "list[Agent]", done: str, already: str) -> None:
    screen.lines(f"{done if a.steps else already} {a.name}" for a in agents)
    if not agents:
        screen.line("No agents.")


def started(screen: Screen, agents: "list[Agent]") -> None:
    for agent in agents:
        verb = (
            {"start": "Started", "resume": "Resumed"}[agent.steps[0].split()[0]]
            if agent.steps
            else "Already running:"
        )
        screen.line(f"{verb} {agent.name}{'' if agent.running else ', which has already finished'}")
    if not agents:
        screen.line("No agent to start.")


def restorable(screen: Screen, agents: "list[Agent]") -> None:
    if not agents:
        screen.line("No retired agent can be restored.")
        return
    rows = ((a.name, a.profile, a.branch, format_time(str(a.retired_at))) for a in agents)
    screen.table(("NAME", "ROLE", "BRANCH", "RETIRED (UTC)"), rows)


def detected(screen: Screen, found: "Detected", *, dry_run: bool) -> None:
    for choice in found.settings:
        screen.line(f"{choice.key} = {json.dumps(choice.value, ensure_ascii=False)}")
        screen.line(f"  {choice.reason}")
    if found.included:
        screen.line(f".worktreeinclude lists {short_list(found.included, 20)}")
        screen.line("  Each worktree gets a copy of these ignored files.")
    screen.line()
    if dry_run:
        screen.line("Nothing was written.")
        return
    screen.line(f"Settings are in {display_path(found.path)}. Nothing has been run.")
    screen.line("Next: `agenthome trust`, then `agenthome team create`.")


def synced(result: "Merged") -> str:
    if result.before == result.after:
        return f"{result.agent} is up to date."
    paths = count(len(result.paths), "path")
    return f"Synced {result.agent} to {result.after[:10]}: {paths} changed."


def format_time(time: str) -> str:
    return time[:16].replace("T", " ")


def event_line(event: "LoggedEvent") -> str:
    """The columns have fixed widths, since with `--follow` the later rows are not known yet."""
    time = event.time[:19].replace("T", " ")
    return f"{time}Z  {event.kind:<15} {event.agent or '-':<12} {' '.join(event.message.split())}"
