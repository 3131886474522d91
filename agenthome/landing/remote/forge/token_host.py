"""The host that an agent's git token is for: that of main's remote, when the token was set."""

from agenthome.landing.remote.forge import address
from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value


class _TokenHost(Value):
    """An agent's record has this only for an HTTPS remote, where git uses the token too."""

    site: str | None


TOKEN_HOST = Stored("token-host.json", _TokenHost, "Set the agent's GIT_TOKEN again.")


def remember(agent: Agent, remote_url: str) -> None:
    TOKEN_HOST.save(agent.state_folder, _TokenHost(_site_of(remote_url)))


def matches(agent: Agent, remote_url: str) -> bool:
    stored = TOKEN_HOST.load(agent.state_folder)
    return (stored.site if stored else agent.record.token_origin) == _site_of(remote_url)


def _site_of(remote_url: str) -> str | None:
    site = address.parse(remote_url).site
    return site and address.origin_of(site)
