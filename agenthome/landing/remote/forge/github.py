"""GitHub, on github.com and in its Enterprise editions."""

from agenthome.landing.remote.forge import address
from agenthome.landing.remote.forge.base import CiResult, ForgeClient, ci_result
from agenthome.util.value import Value

_HOSTS = ("github.com", "www.github.com", "ssh.github.com")
# A run that was cancelled, or waits for a person's approval, says nothing about the work.
_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), "success"),
    **dict.fromkeys(("failure", "timed_out"), "failure"),
}


class _GitHubStatus(Value):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _Statuses(Value):
    statuses: list[_GitHubStatus]


class _RunOutput(Value):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Run(Value):
    name: str
    output: _RunOutput
    conclusion: str | None = None
    html_url: str | None = None


class _Runs(Value):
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


class GitHub(ForgeClient):
    PAGE_SIZE = {"per_page": "100"}
    REQUESTS_CHANGES = "CHANGES_REQUESTED"
    LINE = "line"
    ISSUE_FILTER = {"direction": "asc"}  # A new issue then moves no other to the next page.

    def checks(self, commit: str) -> list[CiResult]:
        """GitHub Actions reports check runs, and many other services report statuses."""
        path, size = f"{self.path}/commits/{commit}", self.PAGE_SIZE
        statuses = self.api.pages(f"{path}/status", _Statuses, size, lambda page: page.statuses)
        runs = self.api.pages(f"{path}/check-runs", _Runs, size, lambda page: page.check_runs)
        return [
            *(ci_result(s.context, s.state, s.description, s.target_url) for s in statuses),
            *map(_result_of, runs),
        ]

    def _title_fields(self, title: str, draft: bool) -> dict[str, object]:
        return {"title": title, "draft": draft}

    def _branch_filter(self, branch: str) -> dict[str, str]:
        return {"head": f"{self.owner}:{branch}"}


def _result_of(run: _Run) -> CiResult:
    details = (run.html_url, run.output.title, run.output.summary, run.output.text)
    return ci_result(run.name, _STATES.get(run.conclusion or "", "pending"), *details)
