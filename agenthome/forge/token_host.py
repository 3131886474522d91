"""The host that an agent's git token is for: that of main's remote, when the token was set."""

from dataclasses import dataclass
from pathlib import Path

from agenthome.forge import address
from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context


@dataclass(frozen=True)
class _TokenHost:
    """An agent's record has this only for an HTTPS remote, where git uses the token too."""

    site: str | None


def remember(context: Context, record: Record, remote_url: str) -> None:
    jsonfile.save(_path(context, record), _TokenHost(_site_of(remote_url)))


def matches(context: Context, record: Record, remote_url: str) -> bool:
    stored = jsonfile.load(_path(context, record), _TokenHost, "Set the agent's GIT_TOKEN again.")
    return (stored.site if stored else record.token_origin) == _site_of(remote_url)


def _site_of(remote_url: str) -> str | None:
    site = address.parse(remote_url).site
    return site and address.origin_of(site)


def _path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "token-host.json"
