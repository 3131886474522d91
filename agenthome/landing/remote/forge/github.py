"""GitHub, on github.com and in its Enterprise editions."""

from typing import ClassVar

from msgspec import Struct

from agenthome.landing.remote.forge import address
from agenthome.landing.remote.forge.base import Check, Comment, Forge, Pull, status_check

_HOSTS = ("github.com", "www.github.com", "ssh.github.com")
# A run that was cancelled, or waits for a person's approval, says nothing about the work.
_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), "success"),
    **dict.fromkeys(("failure", "timed_out"), "failure"),
}


class _Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _Statuses(Struct):
    statuses: list[_Status]


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Run(Struct):
    name: str
    output: _Output
    conclusion: str | None = None
    html_url: str | None = None


class _Runs(Struct):
    check_runs: list[_Run]


def is_hosted_at(site: str) -> bool:
    return address.host_of(site) in _HOSTS or address.host_of(site).endswith(".ghe.com")


def api_url(site: str) -> str:
    host = address.host_of(site)
    if is_hosted_at(site):
        return f"https://api.{'github.com' if host in _HOSTS else host}"
    return f"{site}/api/v3"


def headers(user: str, token: str) -> dict[str, str]:
    return {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
        "Authorization": f"Bearer {token}",
    }


class GitHub(Forge):
    PAGE_SIZE: ClassVar = {"per_page": "100"}
    REQUESTS_CHANGES = "CHANGES_REQUESTED"

    def _create(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        return self.api.call("POST", f"{self.path}/pulls", Pull, fields)

    def checks(self, commit: str) -> list[Check]:
        """GitHub Actions reports check runs, and many other services report statuses."""
        path, size = f"{self.path}/commits/{commit}", self.PAGE_SIZE
        statuses = self.api.pages(f"{path}/status", _Statuses, size, lambda page: page.statuses)
        runs = self.api.pages(f"{path}/check-runs", _Runs, size, lambda page: page.check_runs)
        return [
            *(status_check(s.context, s.state, s.description, s.target_url) for s in statuses),
            *map(_as_check, runs),
        ]

    def _open_pulls_query(self, branch: str) -> dict[str, str]:
        return {"state": "open", "head": f"{self.owner}:{branch}"}

    def _place_of(self, comment: Comment) -> str:
        return f"{comment.path}:{comment.line}" if comment.line else comment.path


def _as_check(run: _Run) -> Check:
    details = (run.html_url, run.output.title, run.output.summary, run.output.text)
    return status_check(run.name, _STATES.get(run.conclusion or "", "pending"), *details)
