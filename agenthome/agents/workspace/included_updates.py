"""Giving an agent its included files, and later updating the copies that it has not edited."""

import filecmp
import os
from pathlib import Path

from agenthome.agents.workspace import worktreeinclude
from agenthome.errors import short_list
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes, jsonfile
from agenthome.project.store.agent_changes import signature
from agenthome.util.value import Value


class _Copies(Value):
    signatures: dict[str, str] = {}
    """Of each file just after it was copied."""


class Updates(Value):
    to_copy: list[str]
    edited: list[str]
    """These changed in the main checkout, but the agent or `setup` has edited its copy."""


def copy_missing(agent: Agent) -> None:
    _remember(agent, worktreeinclude.copy(agent))


def find(agent: Agent) -> Updates:
    updates, copies = Updates([], []), _load(agent)
    if not (agent.has_worktree and worktreeinclude.patterns(agent.context)):
        return updates
    for name in worktreeinclude.to_copy(agent):
        source, target = agent.context.root / name, agent.worktree / name
        if not os.path.lexists(target):
            if name not in copies:  # Otherwise the agent deleted it.
                updates.to_copy.append(name)
        elif source.is_file() and target.is_file() and not target.is_symlink():
            # A copy has its source's time, so the source is as it was if it has that signature.
            if signature(source.resolve()) == copies.get(name) or filecmp.cmp(
                source, target, shallow=False
            ):
                continue
            is_unedited = _is_unedited(agent, name, copies)
            (updates.to_copy if is_unedited else updates.edited).append(name)
    return updates


def apply(agent: Agent) -> None:
    names = find(agent).to_copy
    for name in names:
        worktreeinclude.copy_one(agent, name)
    agent.note(f"copied {short_list(names)} from the main checkout")
    _remember(agent, names)
    agent_changes.mark_provided(agent, names)


def _is_unedited(agent: Agent, name: str, copies: dict[str, str]) -> bool:
    target = agent.worktree / name
    if name in copies:
        return signature(target) == copies[name]
    # An earlier release kept no list of copies. `setup` has not edited one that is older than it.
    is_provided = agent_changes.provided(agent).get(name) == signature(target)
    return is_provided and target.stat().st_mtime_ns < agent.record.checked_out


def _remember(agent: Agent, names: list[str]) -> None:
    new = {name: signature(agent.worktree / name) for name in names}
    jsonfile.save(_path(agent), _Copies(_load(agent) | new))


def _load(agent: Agent) -> dict[str, str]:
    stored = jsonfile.load(_path(agent), _Copies, "Delete it, then try again.")
    return (stored or _Copies()).signatures


def _path(agent: Agent) -> Path:
    return agent.state_folder / "included.json"
