"""Gitea, and Forgejo, which has the same API."""

from base64 import b64encode
from typing import ClassVar

from msgspec import Struct

from agenthome.landing.remote.forge.base import Check, Comment, Forge, Pull, status_check


class _Status(Struct):
    id: int
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None


def api_url(site: str) -> str:
    return f"{site}/api/v1"


def headers(user: str, token: str) -> dict[str, str]:
    """A credential helper may hold a password and not a token. This form takes either."""
    return {"Authorization": f"Basic {b64encode(f'{user}:{token}'.encode()).decode()}"}


class Gitea(Forge):
    PAGE_SIZE: ClassVar = {"limit": "50"}
    REQUESTS_CHANGES = "REQUEST_CHANGES"

    def _create(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        title = f"WIP: {title}" if draft else title  # This is how Gitea marks a draft.
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return self.api.call("POST", f"{self.path}/pulls", Pull, fields)

    def checks(self, commit: str) -> list[Check]:
        statuses = self._list(f"commits/{commit}/statuses", _Status, {"sort": "leastindex"})
        latest = {s.context: s for s in sorted(statuses, key=lambda status: status.id)}.values()
        return [status_check(s.context, s.status, s.description, s.target_url) for s in latest]

    def _open_pulls_query(self, branch: str) -> dict[str, str]:
        return {"state": "open"}

    def _place_of(self, comment: Comment) -> str:
        return f"{comment.path}:{comment.position}" if comment.position else comment.path
