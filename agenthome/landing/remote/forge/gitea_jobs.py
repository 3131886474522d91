"""Finding the job of Gitea Actions that made a commit status. The API gives logs only by job id.

A status links to the job's page. Before Gitea 1.26 that link has no id, and only a repo's owner
may list its jobs.
"""

import re
from collections.abc import Iterator
from itertools import islice

from agenthome.landing.remote.forge.gaps import unless_forbidden
from agenthome.landing.remote.forge.http import Api, Lister
from agenthome.util.value import Value

PAGE = re.compile(r"/actions/runs/(\d+)/jobs/(\d+)$")
_MAX_TASKS, _MAX_AHEAD, _MAX_BEHIND = 200, 150, 50


class _Listed(Value):
    """A run, a job, or a task, which is one try at a job."""

    id: int
    run_number: int = 0
    html_url: str = ""


def find(api: Api, repo_path: str, lister: Lister, commit: str, page: re.Match[str]) -> int | None:
    for candidate in _candidates(lister, commit, int(page[1]), int(page[2])):
        with unless_forbidden():
            job = api.call("GET", f"{repo_path}/actions/jobs/{candidate}", _Listed)
            if job.html_url.endswith(page[0]):
                return job.id
    return None


def _candidates(lister: Lister, commit: str, run_number: int, in_link: int) -> Iterator[int]:
    yield in_link
    with unless_forbidden():
        for run in lister("actions/runs", _Listed, "workflow_runs", head_sha=commit):
            if run.run_number == run_number:
                yield from (
                    job.id for job in lister(f"actions/runs/{run.id}/jobs", _Listed, "jobs")
                )
        return
    # Anyone may list the tasks. Their ids keep step with the jobs', but for skips and reruns.
    tasks = islice(lister("actions/tasks", _Listed, "workflow_runs"), _MAX_TASKS)
    if near := next((task.id for task in tasks if task.run_number == run_number), None):
        around = range(max(1, near - _MAX_BEHIND), near + _MAX_AHEAD)
        yield from sorted(around, key=lambda number: abs(number - near))
