"""Claude Code's `WorktreeCreate` and `WorktreeRemove` hooks, for `claude --worktree NAME`."""

import os
import re
from contextlib import suppress
from typing import Literal

import msgspec

from agenthome.cli.formatting import Output
from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.project import locate
from agenthome.results.agents import AgentSummary
from agenthome.team import Team
from agenthome.util.value import Value

# This keeps the hooks away from the rest of the team.
_PREFIX = "claude-"


class _Event(Value):
    hook_event_name: Literal["WorktreeCreate", "WorktreeRemove"]
    name: str = ""
    worktree_path: str = ""


def handle(cli: Invocation, text: str, profile: str) -> Output:
    try:
        event = msgspec.json.decode(text, type=_Event)
    except msgspec.DecodeError as error:
        hint = "Claude Code runs this command, as its WorktreeCreate and WorktreeRemove hooks."
        raise InputError("usage", f"stdin has no worktree event: {error}", hint) from None
    if event.hook_event_name == "WorktreeCreate":
        name = _provide(cli.team, event.name, profile).name
        cli.team.attribute_all_commits(name)
        return cli.team.path(name)
    retired = _retire(cli, event.worktree_path)
    return f"Saved. `agenthome team restore {retired.name}` brings it back."


def _provide(team: Team, worktree_name: str, profile: str) -> AgentSummary:
    name = _PREFIX + re.sub("[./]", "-", worktree_name)  # An agent's name cannot have these two.
    if existing := _named(team.agents(), name):
        _require_idle(existing)
        return _finish(team, existing)
    # A new agent would hide the old one's archive from `team restore`.
    retired = _named(team.agents(retired=True), name)
    if retired is None:
        return team.add(name, profile)
    agent = team.restore(name)
    if not retired.branch_kept:
        with suppress(AgenthomeError):  # With uncommitted work, it may have to stay behind main.
            team.sync(name)
    return agent


def _finish(team: Team, agent: AgentSummary) -> AgentSummary:
    """Its `setup` may have failed, after an add or after a restore."""
    try:
        return team.add(agent.name, str(agent.profile))
    except RefusedError as error:
        if error.code != "unfinished":
            raise
    return team.restore(agent.name)


def _retire(cli: Invocation, worktree: str) -> AgentSummary:
    place = locate.open_at(worktree, None)
    agent = Team.open(worktree).whoami() if worktree and place.home else None
    is_ours = agent and agent.name.startswith(_PREFIX) and agent.worktree == place.start
    if not (agent and is_ours and place.common):
        hint = "Remove it with `agenthome team retire`, or with `git worktree remove`."
        raise InputError("not_ours", f"this hook did not create '{worktree}'", hint)
    _require_idle(agent)
    # Claude Code runs the hook in the worktree, where it would count as the agent itself.
    os.chdir(os.sep)
    team = Team.open(place.common, progress=cli.printer.progress)
    return team.retire(agent.name, force=True)  # Claude Code is still in that folder.


def _named(team: list[AgentSummary], name: str) -> AgentSummary | None:
    return next((agent for agent in team if agent.name.lower() == name.lower()), None)


def _require_idle(agent: AgentSummary) -> None:
    if agent.running:
        hint = f"Use another name, or stop it with `agenthome team down {agent.name}`."
        raise RefusedError("in_use", f"{agent.name} is running in that worktree", hint)
