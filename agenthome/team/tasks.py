"""The methods of `Team` that give out tasks, and verify them."""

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
        from agenthome.landing.remote import unwanted
        from agenthome.tasks import close

        context = self._teams().of(name)
        had_task = close.cancel(context, name)
        unwanted.keep_from_merging(context)
        return had_task

    def done(self, note: str = "") -> agenthome.Done:
        """Signal that the calling agent's task is finished. The agent is found as in `whoami`.

        If the result's `missing` is not empty, the work cannot land. Fix that, and signal again.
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
        from agenthome.backlog import add_tasks, definition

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
        return add_tasks.add(self._teams().only, row)

    def import_tasks(self, path: PathLike, *, dry_run: bool = False) -> agenthome.Imported:
        """Put the tasks of a TOML, Markdown, JSON or JSONL file in the backlog.

        If any is invalid, none is added. Importing again adds nothing twice.
        """
        from agenthome.backlog.lists import import_file
        from agenthome.project import locate

        file = locate.real_path(path, self._place.start)
        return import_file.import_file(self._teams().only, file, dry_run=dry_run)

    def import_issues(self, label: str, *, dry_run: bool = False) -> agenthome.Imported:
        """Put the forge's open issues that have this label in the backlog.

        Each task's commit or pull request closes its issue. Importing again adds nothing twice.
        """
        from agenthome.backlog.lists import issues

        return issues.import_label(self._teams().only, label, dry_run=dry_run)
