"""The forge's earlier replies. GitHub does not count a request whose reply has not changed."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path

import httpx

from agenthome.project.store.stored import Stored
from agenthome.util.value import Value

_KEPT_SECONDS = 24 * 3600


class SavedReply(Value):
    headers: dict[str, str]
    text: str

    def as_response(self) -> httpx.Response:
        return httpx.Response(200, headers=self.headers, text=self.text)


_REPLIES = Stored("forge-replies/{}.json", SavedReply, None, mode=0o600)


def load(store: Path, url: httpx.URL) -> SavedReply | None:
    return _REPLIES.load(store, _key(url))


def save(store: Path, url: httpx.URL, response: httpx.Response) -> None:
    if response.is_success and "etag" in response.headers:
        kept = {k: v for k, v in response.headers.items() if k in ("etag", "link", "x-total-count")}
        text = re.sub(r'("temp_clone_token": *)"[^"]*"', r"\1null", response.text)
        with suppress(OSError):  # An agent in a sandbox can only read the store.
            _REPLIES.save(store, SavedReply(kept, text), _key(url))


def delete_old(store: Path) -> None:
    for file in _REPLIES.path(store).parent.glob("*.json"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()


def _key(url: httpx.URL) -> str:
    return hashlib.sha256(str(url).encode()).hexdigest()[:32]
