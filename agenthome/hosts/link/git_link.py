"""Git between the lead's repo and a host's copy, and the lead's copy of an agent's branch.

The lead starts every transfer, so the host needs no credentials and no way to reach the lead.
"""

from collections.abc import Mapping
from pathlib import Path

from agenthome.git import refs, worktree_commands
from agenthome.git.runner import git
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import protocol
from agenthome.project.agent import Agent
from agenthome.project.site import FETCHED
from agenthome.project.store import locks

_CONFIG = {"protocol.ext.allow": "always", "push.negotiate": "false"}


def send(machine: Machine, commits: Mapping[str, str]) -> None:
    """Send the objects for these refs. The host moves the refs itself, at the next call."""
    # With no slashes, the name of an old ref can never be a folder of a new one.
    refspecs = (
        f"+{commit}:refs/agenthome/sent/{ref.removeprefix('refs/').replace('/', '-')}"
        for ref, commit in commits.items()
    )
    with machine.lock():  # Agents that are added together would each send the whole history.
        push(machine, machine.context.repo, ".git", *refspecs)


def push(machine: Machine, repo: Path, git_dir: str, *refspecs: str) -> None:
    """`git_dir` is relative to the host's copy of the repo."""
    options = ("--no-follow-tags", "--no-signed", "--recurse-submodules=no")
    _transfer(machine, repo, "push", *options, _url(machine, "receive-pack", git_dir), *refspecs)


def fetch(machine: Machine, theirs: str, label: str) -> str | None:
    """Copy one of the host's refs to one of the agent's here. Returns its commit."""
    context, ours = machine.context, f"{FETCHED}{machine.agent_id}/{label}"
    options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
    url, seconds = _url(machine, "upload-pack", ".git"), context.settings.command_timeout
    with locks.held(context, f"fetch-{machine.agent_id}", "fetching", seconds):
        _transfer(machine, context.repo, "fetch", *options, url, f"+{theirs}:{ours}")
    return refs.resolve(context.repo, ours)


def follow_branch(machine: Machine, agent: Agent, reported: str) -> None:
    """Bring the copy of the agent's branch up to the tip that its host has reported."""
    name, tip = agent.checkout.branch, last_fetched(agent)
    if tip != reported:
        tip = fetch(machine, refs.HEADS + name, "branch")
    if tip and tip != refs.tip(agent.repo, name):
        move_copy(agent, tip)


def last_fetched(agent: Agent) -> str | None:
    """The tip of the agent's own branch, whatever has been done to the copy."""
    return refs.resolve(agent.repo, f"{FETCHED}{agent.id}/branch")


def move_copy(agent: Agent, tip: str) -> None:
    """Move the copy of the branch, unless someone is using it here or has committed on it."""
    repo, name, last = agent.repo, agent.checkout.branch, f"{FETCHED}{agent.id}/copied"
    with locks.repo(agent.context, f"updating {agent.name}'s branch"):
        old = refs.tip(repo, name)
        if old and old != refs.resolve(repo, last) and not refs.is_ancestor(repo, old, tip):
            warning = f"the branch '{name}' has commits that were made here, and not on its host"
            agent.warn(f"{warning}: rename it, so that it can follow the agent")
            return
        if old != tip:
            if worktree_commands.checkouts_of(repo, name, agent.context.main_checkout):
                agent.warn(f"the branch '{name}' is checked out here, so it lags")
                return
            refs.move(repo, refs.HEADS + name, tip, old or "", "agenthome: from its host")
        refs.move(repo, last, tip, None, "agenthome: from its host")


def mark_as_copy(agent: Agent, tip: str) -> None:
    """From this commit, the branch may be moved to wherever the host's is."""
    for label in ("branch", "copied"):
        refs.move(agent.repo, f"{FETCHED}{agent.id}/{label}", tip, None, "agenthome")


def _transfer(machine: Machine, repo: Path, verb: str, *words: str) -> None:
    seconds = machine.context.settings.command_timeout
    ran = git(repo, verb, "--quiet", *words, config=_CONFIG, check=False, timeout=seconds)
    if not ran.ok:
        raise machine.failure(f"finish a git {verb}", ran.error_text)


def _url(machine: Machine, service: str, git_dir: str) -> str:
    path = f"teams/{machine.host.team}/{protocol.REPO}/{git_dir}"
    argv = machine.shell(f'exec git {service} "$data/$1"', path)
    return "ext::" + " ".join(word.replace("%", "%%").replace(" ", "% ") for word in argv)
