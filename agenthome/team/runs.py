"""The methods of `Team` for the backlog."""

from __future__ import annotations

from collections.abc import Iterable

import agenthome
from agenthome.team.base import Base, PathLike, as_list, public


class BacklogMethods(Base):
    @public
    def add_task(
        self,
        goal: str,
        *,
        id: str | None = None,
        after: Iterable[str] = (),
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
        profile: str = "developer",
        race: int = 1,
    ) -> agenthome.ListedTask:
        """Put a task in the backlog. `outputs`, `checks` and `allow` are as in `assign`."""
        from agenthome.backlog import definition, edit

        row = definition.Row(
            goal=goal,
            id=id,
            after=tuple(as_list(after)),
            outputs=tuple(as_list(outputs)),
            checks=tuple(as_list(checks)),
            allow=None if allow is None else tuple(as_list(allow)),
            profile=profile,
            race=race,
        )
        return edit.add(self._teams().only, row)

    @public
    def import_tasks(self, path: PathLike, *, dry_run: bool = False) -> agenthome.Imported:
        """Put all the tasks of a TOML file in the backlog. If any is invalid, none is added."""
        from agenthome.backlog import edit
        from agenthome.project import locate

        file = locate.real_path(path, self._place.start)
        return edit.import_file(self._teams().only, file, dry_run=dry_run)

    @public
    def tasks(self) -> list[agenthome.ListedTask]:
        """The backlog, and then the tasks that were assigned directly."""
        from agenthome.backlog import listing

        return [task for team in self._teams().all for task in listing.list_all(team)]

    @public
    def task(self, id: str) -> agenthome.ListedTask:
        """One task, with each attempt at it."""
        from agenthome.backlog import listing

        return listing.show(self._teams().only, id)

    @public
    def retry_task(self, id: str) -> agenthome.ListedTask:
        """Queue a task that is abandoned, dropped or blocked again, with a full set of attempts."""
        from agenthome.backlog import edit

        return edit.retry(self._teams().only, id)

    @public
    def drop_task(self, id: str) -> agenthome.ListedTask:
        """Give up a task. Its workers are retired, which saves their work."""
        from agenthome.backlog import edit

        return edit.drop(self._teams().only, id)

    @public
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

        limits = decide.Limits(
            workers, attempts, timeout, budget, submit, tuple(as_list(hosts)), no_check
        )
        return run.run(self._teams().only, limits, dry_run=dry_run)
