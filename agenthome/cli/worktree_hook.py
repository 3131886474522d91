"""Claude Code's `WorktreeCreate` and `WorktreeRemove` hooks, for `claude --worktree NAME`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from agenthome.cli.screen import Screen
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.results.agents import Agent
from agenthome.state import locate
from agenthome.team import Team


@dataclass(frozen=True)
class _Event:
    hook_event_name: Literal["WorktreeCreate", "WorktreeRemove"]
    name: str = ""
    worktree_path: str = ""


def handle(text: str, team: Team, screen: Screen, profile: str) -> None:
    try:
        event = msgspec.json.decode(text, type=_Event)
    except msgspec.DecodeError as error:
        hint = "Claude Code runs this command, as its WorktreeCreate and WorktreeRemove hooks."
        raise InputError("usage", f"stdin has no worktree event: {error}", hint) from None
    if event.hook_event_name == "WorktreeCreate":
        screen.path(team.path(_provide(team, event.name, profile).name))
    else:
        retired = _retire(event.worktree_path, screen)
        screen.line(f"Saved. `agenthome team restore {retired.name}` brings it back.")


def _provide(team: Team, worktree_name: str, profile: str) -> Agent:
    name = re.sub("[./]", "-", worktree_name)  # Claude Code allows these two, and we do not.
    if existing := _named(team.agents(), name):
        _require_idle(existing)
        return team.add(name, existing.profile or profile)
    try:
        return team.add(name, profile)
    except AgenthomeError as error:
        if error.code != "branch_exists" or not _named(team.agents(retired=True), name):
            raise
    return team.restore(name)  # Its branch was kept, so its work has not landed.


def _retire(worktree: str, screen: Screen) -> Agent:
    place = locate.open_at(worktree, None)
    if not (worktree and place.home and place.common):
        hint = "agenthome did not create it. Remove it with `git worktree remove`."
        raise InputError("not_in_a_home", f"'{worktree}' is not an agent's worktree", hint)
    agent = Team.open(worktree).whoami()
    _require_idle(agent)
    # Claude Code runs the hook in the worktree, where it would count as the agent itself.
    os.chdir(Path(os.sep))
    team = Team.open(place.common, progress=screen.progress)
    return team.retire(agent.name, force=True)  # Claude Code is still in that folder.


def _named(team: list[Agent], name: str) -> Agent | None:
    return next((agent for agent in team if agent.name.lower() == name.lower()), None)


def _require_idle(agent: Agent) -> None:
    if agent.running:
        hint = f"Use another name, or stop it with `agenthome team down {agent.name}`."
        raise RefusedError("in_use", f"{agent.name} is running in that worktree", hint)
