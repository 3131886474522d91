"""Git between the lead's repo and a host's copy, over the same channel as every command.

The lead starts every transfer, so the host needs no credentials and no way to reach the lead.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from agenthome.git.runner import git
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import protocol
from agenthome.project.context import Context
from agenthome.project.store import locks

_CONFIG = {"protocol.ext.allow": "always", "push.negotiate": "false"}


def send(context: Context, machine: Machine, commits: Mapping[str, str]) -> None:
    """Send the objects for these refs. The host moves the refs itself, at the next call."""
    refspecs = [f"+{commit}:refs/agenthome/sent/{_flat(ref)}" for ref, commit in commits.items()]
    # Agents that are added together would otherwise each send the whole history.
    with host_lock(context, machine):
        push(context, machine, context.repo, ".git", refspecs)


def push(
    context: Context, machine: Machine, repo: Path, git_dir: str, refspecs: Iterable[str]
) -> None:
    """`git_dir` is relative to the host's copy of the repo."""
    options = ("--no-follow-tags", "--no-signed", "--recurse-submodules=no")
    url = _url(machine, "receive-pack", git_dir)
    _transfer(context, machine, repo, "push", *options, url, *refspecs)


def fetch(context: Context, machine: Machine, refs: Mapping[str, str]) -> None:
    """Copy each of the host's refs to one of ours."""
    options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
    refspecs = (f"+{theirs}:{ours}" for theirs, ours in refs.items())
    url = _url(machine, "upload-pack", ".git")
    with locks.held(context, f"fetch-{machine.agent_id}", "fetching", _seconds(context)):
        _transfer(context, machine, context.repo, "fetch", *options, url, *refspecs)


def host_lock(context: Context, machine: Machine) -> locks.Held:
    """For changes to a container or a Pod, or to what the agents of one SSH host share."""
    name = f"host-{machine.host.name if machine.is_shared else machine.agent_id}"
    return locks.held(context, name, f"updating {machine.host.name}", _seconds(context))


def _transfer(context: Context, machine: Machine, repo: Path, verb: str, *words: str) -> None:
    seconds = _seconds(context)
    result = git(repo, verb, "--quiet", *words, config=_CONFIG, check=False, timeout=seconds)
    if result.status:
        raise machine.failure(f"finish a git {verb}", result.error_text)


def _url(machine: Machine, service: str, git_dir: str) -> str:
    path = f"teams/{machine.host.team}/{protocol.REPO}/{git_dir}"
    argv = machine.shell(f'exec git {service} "$data/$1"', path)
    return "ext::" + " ".join(word.replace("%", "%%").replace(" ", "% ") for word in argv)


def _flat(ref: str) -> str:
    """With no slashes, the name of an old ref can never be a folder of a new one."""
    return ref.removeprefix("refs/").replace("/", "-")


def _seconds(context: Context) -> float:
    return context.settings.command_timeout
