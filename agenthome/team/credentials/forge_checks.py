"""The questions of `access` that only a forge can answer."""

from dataclasses import replace

from agenthome.errors import AgenthomeError
from agenthome.git import objects, refs
from agenthome.git.upstream import Upstream
from agenthome.landing.remote.forge import connect, transfer
from agenthome.landing.remote.forge.base import Forge
from agenthome.project.agent import Agent
from agenthome.results.remotes import AccessCheck

_TITLE = "Test of access, to be closed at once [skip ci]"
_TEXT = "`agenthome access --open-pr` opened this to test a token. It changes no file."


def with_owner(
    agent: Agent, remote: Upstream, identity: AccessCheck, timeout: float
) -> AccessCheck:
    """Add whose token it is. Only a token that the forge refuses makes the check fail."""
    try:
        forge = _open(agent, remote, timeout)
        said = f"the forge says that the token belongs to {forge.user()}" if forge else None
    except AgenthomeError as error:
        if error.details.get("status") == 401:
            return replace(identity, result="failed", detail=agent.context.masked(error.message))
        said = f"the forge did not say whose token it is: {agent.context.masked(error.message)}"
    return replace(identity, detail="; ".join(filter(None, [identity.detail, said])))


def open_and_close(agent: Agent, remote: Upstream, timeout: float) -> AccessCheck:
    try:
        forge = _open(agent, remote, timeout)
        if forge is None:
            return AccessCheck(
                "pull_request", "failed", "the remote is on no forge that agenthome knows"
            )
        url = _try_pull_request(agent, remote, forge)
    except AgenthomeError as error:
        return AccessCheck(
            "pull_request", "failed", agent.context.masked(f"{error.message}. {error.hint}")
        )
    return AccessCheck("pull_request", "ok", f"opened and closed {url}, and deleted its branch")


def _open(agent: Agent, remote: Upstream, timeout: float) -> Forge | None:
    site = connect.find(agent.context, remote.remote, timeout)
    return connect.open_as(agent.context, site, agent, timeout) if site else None


def _try_pull_request(agent: Agent, remote: Upstream, forge: Forge) -> str:
    # The name is the same each time, so the next test clears away what a killed one left.
    branch = f"agenthome-access-{agent.id}"
    main = transfer.fetch(agent.context, remote, agent)
    commit = objects.internal_commit(agent.repo, refs.tree_of(agent.repo, main), [main], _TITLE)
    leftover = transfer.remote_tip(agent.context, remote, agent, branch)
    transfer.push(remote, agent, branch, commit, leftover)
    try:
        if earlier := forge.find(branch):
            forge.edit(earlier.number, state="closed")
        pull = forge.open(branch, remote.branch, _TITLE, _TEXT, draft=False)
        return forge.edit(pull.number, state="closed").html_url
    finally:
        transfer.push(remote, agent, branch, None, commit)
