"""Gitea, and Forgejo, which has the same API."""

from base64 import b64encode

from agenthome.landing.remote.forge.base import CiResult, ForgeClient, ci_result
from agenthome.util.value import Value


class _GiteaStatus(Value):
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


class Gitea(ForgeClient):
    PAGE_SIZE = {"limit": "50"}
    REQUESTS_CHANGES = "REQUEST_CHANGES"
    LINE = "position"
    ISSUE_FILTER = {"type": "issues"}

    def checks(self, commit: str) -> list[CiResult]:
        statuses = self._list(f"commits/{commit}/statuses", _GiteaStatus, sort="leastindex")
        latest = {s.context: s for s in sorted(statuses, key=lambda status: status.id)}.values()
        return [ci_result(s.context, s.status, s.description, s.target_url) for s in latest]

    def _title_fields(self, title: str, draft: bool) -> dict[str, object]:
        return {"title": f"WIP: {title}" if draft else title}  # This is how Gitea marks a draft.
