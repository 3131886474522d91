"""The results of CI on GitHub: commit statuses, check runs, and the jobs of GitHub Actions."""

import re
from collections.abc import Iterator
from typing import TypeVar

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.gaps import Gaps, unless_forbidden
from agenthome.landing.remote.forge.http import Lister
from agenthome.landing.remote.forge.shapes import CiResult, ci_result
from agenthome.util.value import Value

T = TypeVar("T")

# A run that was cancelled, or waits for a person's approval, says nothing about the work.
_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), "success"),
    **dict.fromkeys(("failure", "timed_out", "startup_failure"), "failure"),
}
_JOB_URL = re.compile(r"/actions/runs/(\d+)/jobs?/(\d+)$")


class _CommitStatus(Value):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _CheckOutput(Value):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Check(Value):
    """A check run, or a job. Each job has a check run with the same name and URL."""

    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: _CheckOutput = _CheckOutput()

    @property
    def run_and_job(self) -> tuple[int | None, int | None]:
        found = _JOB_URL.search(self.html_url or "")
        return (int(found[1]), int(found[2])) if found else (None, None)

    def as_result(self) -> CiResult:
        state, output = _STATES.get(self.conclusion or "", "pending"), self.output
        details = (output.title, output.summary, output.text)
        result = ci_result(self.name or "workflow", state, self.html_url, *details)
        return result.replace(job=self.run_and_job[1])


class _WorkflowRun(_Check):
    id: int = 0
    workflow_id: int = 0
    event: str = ""


class GitHubCi:
    def __init__(self, lister: Lister) -> None:
        self._list = lister
        self._refusals: dict[str, FailedError] = {}

    def results(self, commit: str, gaps: Gaps) -> list[CiResult]:
        results = []
        with gaps.reading("CI's commit statuses"):
            for status in self._read(f"commits/{commit}/status", _CommitStatus, "statuses"):
                details = (status.target_url, status.description)
                results.append(ci_result(status.context, status.state, *details))
        checks: list[_Check] = []
        with gaps.reading("CI's jobs"):
            try:
                checks.extend(self._read(f"commits/{commit}/check-runs", _Check, "check_runs"))
            except FailedError as error:
                if error.code != "no_permission":  # No fine-grained token may read check runs.
                    raise
                checks.extend(self._jobs(commit))
            else:
                checks = self._without_superseded(commit, checks)
        # A workflow for pushes may be cancelled in favour of the same one for the pull request.
        ran = {check.name for check in checks if check.conclusion != "cancelled"}
        checks = [c for c in checks if c.conclusion != "cancelled" or c.name not in ran]
        return results + [check.as_result() for check in checks]

    def _jobs(self, commit: str) -> Iterator[_Check]:
        """A run stands in for its jobs if it has none, or has more to start."""
        for run in _latest(self._runs(commit)):
            has_jobs = is_running = False
            for job in self._read(f"actions/runs/{run.id}/jobs", _Check, "jobs"):
                has_jobs, is_running = True, is_running or job.conclusion is None
                yield job
            if not has_jobs or not (run.conclusion or is_running):
                yield run

    def _without_superseded(self, commit: str, checks: list[_Check]) -> list[_Check]:
        """A workflow can run twice on a commit, as when a pull request is edited or reopened."""
        if len({check.name for check in checks}) < len(checks):
            with unless_forbidden():
                runs = self._runs(commit)
                old = {run.id for run in runs} - {run.id for run in _latest(runs)}
                checks = [check for check in checks if check.run_and_job[0] not in old]
        return checks

    def _runs(self, commit: str) -> list[_WorkflowRun]:
        query = {"head_sha": commit, "exclude_pull_requests": "true"}
        return list(self._read("actions/runs", _WorkflowRun, "workflow_runs", **query))

    def _read(self, path: str, item: type[T], key: str, **query: str) -> Iterator[T]:
        """A refusal counts against the rate limit, so it is not asked for again."""
        if key in self._refusals:
            raise self._refusals[key]
        try:
            yield from self._list(path, item, key, **query)
        except FailedError as error:
            if error.code == "no_permission" and error.details["status"] == 403:
                self._refusals[key] = error
            raise


def _latest(runs: list[_WorkflowRun]) -> list[_WorkflowRun]:
    oldest_first = sorted(runs, key=lambda run: run.id)
    return list({(run.workflow_id, run.event): run for run in oldest_first}.values())
