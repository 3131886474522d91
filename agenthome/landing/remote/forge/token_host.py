"""The host that an agent's git token is for: that of main's remote, when the token was set."""

from pathlib import Path

from agenthome.landing.remote.forge import address
from agenthome.project.agent import Agent
from agenthome.project.store import jsonfile
from agenthome.util.value import Value


class _TokenHost(Value):
    """An agent's record has this only for an HTTPS remote, where git uses the token too."""

    site: str | None


def remember(agent: Agent, remote_url: str) -> None:
    jsonfile.save(_path(agent), _TokenHost(_site_of(remote_url)))


def matches(agent: Agent, remote_url: str) -> bool:
    stored = jsonfile.load(_path(agent), _TokenHost, "Set the agent's GIT_TOKEN again.")
    return (stored.site if stored else agent.record.token_origin) == _site_of(remote_url)


def _site_of(remote_url: str) -> str | None:
    site = address.parse(remote_url).site
    return site and address.origin_of(site)


def _path(agent: Agent) -> Path:
    return agent.state_folder / "token-host.json"
