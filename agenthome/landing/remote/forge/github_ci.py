"""The results of CI on GitHub: commit statuses, check runs, and the jobs of GitHub Actions."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.gaps import Gaps, unless_forbidden
from agenthome.landing.remote.forge.http import Lister
from agenthome.landing.remote.forge.shapes import CiResult, ci_result
from agenthome.util.value import Value

T = TypeVar("T")

_STATES: dict[str | None, str] = {
    None: "pending",
    **dict.fromkeys(("success", "neutral", "skipped"), "success"),
    **dict.fromkeys(("failure", "timed_out", "startup_failure"), "failure"),
}
_JOB_URL = re.compile(r"/actions/runs/(\d+)/jobs?/(\d+)$")
_TIMED_OUT = "has exceeded the maximum execution time"
_MAX_CANCELLED = 10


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
        state, output = _STATES.get(self.conclusion, "stalled"), self.output
        details = (output.title, output.summary, output.text)
        result = ci_result(self.name or "workflow", state, self.html_url, *details)
        return result.replace(job=self.run_and_job[1])


class _Annotation(Value):
    message: str | None = None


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
        runs: list[_WorkflowRun] = []
        checks: list[_Check] = []
        with gaps.reading("CI's jobs"):
            try:
                checks.extend(self._read(f"commits/{commit}/check-runs", _Check, "check_runs"))
            except FailedError as error:
                if error.code != "no_permission":  # No fine-grained token may read check runs.
                    raise
                runs = self._runs(commit)
                for run in _latest(runs):
                    checks.extend(self._read(f"actions/runs/{run.id}/jobs", _Check, "jobs"))
            else:
                runs = self._runs_to_judge(commit, checks)
                self._mark_timeouts(checks)
        return results + [check.as_result() for check in _current(checks, runs)]

    def _runs(self, commit: str) -> list[_WorkflowRun]:
        query = {"head_sha": commit, "exclude_pull_requests": "true"}
        return list(self._read("actions/runs", _WorkflowRun, "workflow_runs", **query))

    def _runs_to_judge(self, commit: str, checks: list[_Check]) -> list[_WorkflowRun]:
        """If they cannot be read just now, a failure that may be superseded must wait."""
        try:
            return self._runs(commit)
        except FailedError as error:
            if error.code == "no_permission":
                return []
            names = Counter(check.name for check in checks)
            checks[:] = [c.replace(conclusion=None) if names[c.name] > 1 else c for c in checks]
            raise

    def _mark_timeouts(self, checks: list[_Check]) -> None:
        """A job that runs out of time counts as cancelled. Only an annotation tells them apart."""
        cancelled = [n for n, c in enumerate(checks) if c.conclusion == "cancelled"]
        for index in cancelled[:_MAX_CANCELLED]:
            check = checks[index]
            if job := check.run_and_job[1]:
                with unless_forbidden():
                    notes = self._list(f"check-runs/{job}/annotations", _Annotation)
                    if any(_TIMED_OUT in (note.message or "") for note in notes):
                        output = _CheckOutput("It ran out of time.")
                        checks[index] = check.replace(conclusion="timed_out", output=output)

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


def _current(checks: list[_Check], runs: list[_WorkflowRun]) -> list[_Check]:
    """The checks that speak for the commit now."""
    superseded = {run.id for run in runs} - {run.id for run in _latest(runs)}
    checks = [check for check in checks if check.run_and_job[0] not in superseded]
    # A workflow for pushes may be cancelled in favour of the same one for the pull request.
    ran = {check.name for check in checks if check.conclusion != "cancelled"}
    current = [c for c in checks if c.conclusion != "cancelled" or c.name not in ran]
    # A run stands in for its jobs if it has more to start, or has none, as when its file is broken.
    for run in _latest(runs):
        ends = [check.conclusion for check in checks if check.run_and_job[0] == run.id]
        has_more = run.conclusion is None and None not in ends
        if has_more or not (ends or (ran and run.conclusion == "cancelled")):
            current.append(run)
    return current


def _latest(runs: list[_WorkflowRun]) -> list[_WorkflowRun]:
    """A workflow can run twice on a commit, as when a pull request is edited or reopened."""
    oldest_first = sorted(runs, key=lambda run: run.id)
    return list({(run.workflow_id, run.event): run for run in oldest_first}.values())
