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
        """Queue a task that is abandoned, dropped or blocked again, with a full set of attempts."""
        from agenthome.backlog import edit

        return edit.retry(self._teams().only, id)

    def drop_task(self, id: str) -> agenthome.Task:
        """Give up a task. Its workers are retired, which saves their work."""
        from agenthome.backlog import edit

        return edit.drop(self._teams().only, id)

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
    ) -> agenthome.RunSummary:
        """Work through the backlog, until nothing more can be done without a person.

        `timeout` is in seconds for each attempt, and `budget` in US dollars for the run. Workers
        are spread over `hosts`, in which "local" is this machine.
        """
        from agenthome.backlog.run import decide, run

        places = as_tuple(hosts)
        limits = decide.Limits(workers, attempts, timeout, budget, submit, places, no_check)
        return run.run(self._teams().only, limits, dry_run=dry_run)
