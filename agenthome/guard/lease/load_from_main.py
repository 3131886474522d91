"""Reading the lease from a commit. An agent's own copy is never read: it could have edited it."""

from pathlib import Path

from agenthome.errors import invalid_file
from agenthome.git import objects
from agenthome.guard.lease import rules
from agenthome.guard.lease.rules import Lease, LeaseFile
from agenthome.project.agent import Agent


def read(repo: Path, commit: str, label: str) -> LeaseFile | None:
    where = f"{rules.FILE} on {label}"
    entry = objects.entry(repo, commit, rules.FILE)
    if entry is None:
        return None
    if not entry.mode.startswith("100"):
        raise invalid_file(where, "is not a plain file", "Commit the lease as a regular file.")
    return rules.parse(objects.content(repo, entry.id), where)


def for_agent(agent: Agent, main: str | None = None) -> Lease:
    """An agent's lease: the one on the main branch, narrowed by the agent's own path lists."""
    if agent.record.slot is None:
        return Lease()
    file = read(agent.repo, main or agent.context.main_tip(), agent.context.main_branch)
    return Lease(file, rules.agent_allow_lists(agent.record), agent.context.ignores_case)
