"""The methods of `Team` that show tasks, step in, and run the backlog."""

from __future__ import annotations

from collections.abc import Iterable

import agenthome
from agenthome.team.base import Base, as_tuple


class BacklogMethods(Base):
    def tasks(self) -> list[agenthome.Task]:
        """The backlog, and then the tasks that were assigned directly."""
        from agenthome.backlog import listing

        return [task for team in self._teams().all for task in listing.list_all(team)]

    def task(self, id: str) -> agenthome.Task:
        """One task, with each attempt at it."""
        from agenthome.backlog import listing

        return listing.show(self._teams().only, id)

    def retry_task(self, id: str) -> agenthome.Task:
        """Queue a task that is abandoned, dropped, closed or blocked again, with all attempts."""
        from agenthome.backlog import edit

        return edit.retry(self._teams().only, id)

    def drop_task(self, id: str) -> agenthome.Task:
        """Give up a task. Its workers are retired, which saves their work."""
        from agenthome.backlog import edit

        return edit.drop(self._teams().only, id)

    def close_task(self, id: str) -> agenthome.Task:
        """Mark a task as done, so that those after it can start. Its work is only saved."""
        from agenthome.backlog import edit

        return edit.mark_done(self._teams().only, id)

    def run(
        self,
        *,
        workers: int = 3,
        attempts: int = 3,
        timeout: float = 3600,
        budget: float | None = None,
        submit: bool = False,
        hosts: Iterable[str] = (),
        dry_run: bool = False,
        no_check: bool = False,
        max_tokens: int | None = None,
        auto_merge: bool = False,
    ) -> agenthome.RunSummary:
        """Work through the backlog, until nothing more can be done without a person.

        `timeout` is in seconds for each start of a worker. `budget`, in US dollars, and
        `max_tokens` are for the whole run. Workers are spread over `hosts`, in which "local" is
        this machine. `auto_merge` submits too, and waits for each pull request to be merged.
        """
        from agenthome.backlog.run import run, world

        places, submit = as_tuple(hosts), submit or auto_merge
        limits = world.Limits(
            workers, attempts, timeout, budget, submit, places, no_check, max_tokens, auto_merge
        )
        return run.run(self._teams().only, limits, dry_run=dry_run)

    def report(self, since: str | None = None) -> agenthome.RunReport:
        """What needs a person, and what became of each task, in the last run or since a time.

        `since` is a local time, such as `22:00` or `2026-05-01 22:00`, or an age, such as `8h`.
        """
        from agenthome.backlog import report

        return report.build(self._teams().only, since)
