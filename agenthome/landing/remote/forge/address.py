"""What a remote's URL says about the host and the repo."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from agenthome.util.value import Value

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?([^/:]+):(?!//|:)(.+)")


class Address(Value):
    repo: str
    """`owner/name`."""
    site: str | None
    """Where the forge's web pages would be. None for a remote that is a folder."""
    is_http: bool = False


def parse(url: str) -> Address:
    origin, path = None, url
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https"):
            origin, path = origin_of(url), parts.path
        elif "ssh" in parts.scheme.split("+") or parts.scheme == "git":
            origin, path = f"https://{parts.hostname}", parts.path
        elif scp := _SCP_LIKE.fullmatch(url):
            origin, path = f"https://{scp[1].lower()}", scp[2]
    names = path.strip("/").removesuffix(".git").split("/")
    is_http = url.startswith(("http://", "https://"))
    # Gitea can be served from a folder of a site.
    site = origin and "/".join([origin, *(names[:-2] if is_http else ())])
    return Address("/".join(names[-2:]), site, is_http)


def origin_of(url: str) -> str:
    """The scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_safe_for_tokens(url: str) -> bool:
    return url.startswith("https://") or (url.startswith("http://") and host_of(url) in _LOOPBACK)


def token_origin(url: str) -> str | None:
    """Where git may send a token for this remote, if anywhere."""
    return origin_of(url) if is_safe_for_tokens(url) else None
