"""What a remote's URL says about the host and the repo."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from agenthome.util.value import Value

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_KINDS = {"github.com": "github", "codeberg.org": "gitea", "gitea.com": "gitea"}
_OTHER_NAMES = {"www.github.com": "github.com", "ssh.github.com": "github.com"}
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?([^/:]+):(?!//|:)(.+)")


class Address(Value):
    repo: str
    """`owner/name`."""
    site: str | None
    """Where the forge's web pages would be. None for a remote that is a folder."""
    is_http: bool = False
    ssh_host: str | None = None
    """As it is written, since SSH's config tells capitals apart."""


def parse(url: str) -> Address:
    origin, path, host = None, url, None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https"):
            origin, path = origin_of(url), parts.path
        elif "ssh" in parts.scheme.split("+") or parts.scheme == "git":
            host, path = re.sub(r".*@|:\d*$", "", parts.netloc), parts.path
        elif scp := _SCP_LIKE.fullmatch(url):
            host, path = scp[1], scp[2]
    if host:
        origin = f"https://{host.lower()}"
    names = path.strip("/").removesuffix(".git").split("/")
    is_http = url.startswith(("http://", "https://"))
    # Gitea can be served from a folder of a site.
    site = origin and "/".join([origin, *(names[:-2] if is_http else ())])
    return Address("/".join(names[-2:]), site, is_http, host)


def origin_of(url: str) -> str:
    """The scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def host_of(url: str) -> str:
    host = urlsplit(url).hostname or ""
    return _OTHER_NAMES.get(host, host)


def known_kind(url: str) -> str | None:
    """The kind of forge, if the host's name alone tells."""
    return "github" if host_of(url).endswith(".ghe.com") else _KINDS.get(host_of(url))


def is_safe_for_tokens(url: str) -> bool:
    return url.startswith("https://") or (url.startswith("http://") and host_of(url) in _LOOPBACK)


def token_origin(url: str) -> str | None:
    """Where git may send a token for this remote, if anywhere."""
    return origin_of(url) if is_safe_for_tokens(url) else None
