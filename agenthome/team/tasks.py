"""The methods of `Team` for tasks and the backlog."""

from __future__ import annotations

from collections.abc import Iterable

import agenthome
from agenthome.team.base import Base, PathLike, as_tuple, optional_tuple


class TaskMethods(Base):
    # Tasks

    def assign(
        self,
        name: str,
        goal: str,
        *,
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
        model: str | None = None,
    ) -> agenthome.Task:
        """Give an agent a task.

        `outputs` are the files that it must deliver, `checks` are commands that must pass, and
        `allow` limits the paths that it may change. If the agent already has this very task, that
        is returned.
        """
        from agenthome.backlog import listing
        from agenthome.project.task import TaskSpec
        from agenthome.tasks import assign

        context = self._teams().of(name)
        spec = TaskSpec(goal, (), as_tuple(outputs), as_tuple(checks), optional_tuple(allow))
        return listing.describe(context, assign.by_hand(context, name, spec.replace(model=model)))

    def cancel(self, name: str) -> bool:
        """Cancel an agent's task, and say whether it had one."""
        from agenthome.tasks import close

        return close.cancel(self._teams().of(name), name)

    def done(self, note: str = "") -> agenthome.Done:
        """Signal that the calling agent's task is finished. The agent is found as in `whoami`.

        If the result's `missing` is not empty, verification will fail. Fix that, and signal again.
        """
        from agenthome.tasks import done

        return done.done(self._teams().here, note)

    def block(self, reason: str) -> agenthome.Blocked:
        """Signal that the calling agent cannot go on with its task, and why."""
        from agenthome.tasks import done

        return done.block(self._teams().here, reason)

    def verify(self, name: str) -> agenthome.Report:
        """Check a delivery on disk and in git, run its checks, and store the report."""
        from agenthome.tasks import verify

        return verify.verify(self._teams().of(name), name)

    def wait(
        self, names: Iterable[str], *, any: bool = False, timeout: float | None = None
    ) -> agenthome.Waited:
        """Wait until all these agents have delivered or, with `any`, until the first has."""
        from agenthome.tasks import wait

        return wait.wait(self._teams(), as_tuple(names), any_one=any, timeout=timeout)

    # The backlog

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
        model: str | None = None,
    ) -> agenthome.Task:
        """Put a task in the backlog. `outputs`, `checks` and `allow` are as in `assign`."""
        from agenthome.backlog import definition, edit

        row = definition.Row(
            goal=goal,
            id=id,
            after=as_tuple(after),
            outputs=as_tuple(outputs),
            checks=as_tuple(checks),
            allow=optional_tuple(allow),
            profile=profile,
            race=race,
            model=model,
        )
        return edit.add(self._teams().only, row)

    def import_tasks(self, path: PathLike, *, dry_run: bool = False) -> agenthome.Imported:
        """Put all the tasks of a TOML file in the backlog. If any is invalid, none is added."""
        from agenthome.backlog import edit
        from agenthome.project import locate

        file = locate.real_path(path, self._place.start)
        return edit.import_file(self._teams().only, file, dry_run=dry_run)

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
