"""The side branches and the stash entries that are an agent's. The guard's hooks list them."""

import os
from pathlib import Path

from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.saving.checkpoints.state import Repo
from agenthome.util import files


def _list_file(agent: Agent) -> Path:
    return agent.checkout.git_dir / "agenthome-made"


def _listed(agent: Agent, kind: str) -> list[list[str]]:
    lines = os.fsdecode(files.read(_list_file(agent)) or b"").splitlines()
    return [line.split(" ")[1:] for line in lines if line.startswith(f"{kind} ")]


def side_branches(agent: Agent) -> set[str]:
    latest = {row[0]: row[-1] for row in _listed(agent, "branch") if row[0].startswith(refs.HEADS)}
    return {ref.removeprefix(refs.HEADS) for ref, began in latest.items() if began != "deleted"}


def note_branch(agent: Agent, branch: str, commit: str) -> None:
    """Let the agent treat a branch that was made again as its own."""
    with _list_file(agent).open("ab") as file:
        file.write(os.fsencode(f"branch {refs.HEADS}{branch} {commit}\n"))


def tips(agent: Agent, top: Repo) -> dict[str, str]:
    found = {top.branch: top.head} if top.branch and top.head else {}
    if others := {agent.checkout.branch, *side_branches(agent)} - found.keys():
        listed = refs.branches(agent.context.common)
        found |= {name: listed[name] for name in sorted(others & listed.keys())}
    return found


def stashes(agent: Agent) -> tuple[tuple[str, str], ...]:
    own = {row[0] for row in _listed(agent, "stash")}
    if not own:
        return ()
    command = ("log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--")
    rows = (row.partition(" ") for row in git(agent.context.common, *command, check=False).lines)
    return tuple((commit, message) for commit, _, message in rows if commit in own)[::-1]
