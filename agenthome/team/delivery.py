"""The methods of `Team` for leases, tasks, reviews, landing, pull requests and the backlog."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import agenthome
from agenthome.team.base import Base, PathLike, as_tuple, optional_tuple


class DeliveryMethods(Base):
    # Leases

    def init_lease(self) -> Path:
        """Write a starter `agent-lease.json`, unless there is one. Returns its path."""
        from agenthome.team import init

        return init.write_starter_lease(self._teams().here)

    def check_lease(
        self, name: str | None = None, *, base: str | None = None, staged: bool = False
    ) -> agenthome.LeaseCheck:
        """Check an agent's changes against the lease. With no name, check this checkout's."""
        from agenthome.team import lease_check

        return lease_check.run(self._teams(), name, base, staged=staged)

    def reset_lease(self, name: str) -> agenthome.Reset:
        """Save the agent's work, then reset its branch and worktree to main's tip."""
        from agenthome.agents import reset

        return reset.reset(self._teams().of(name), name)

    # Tasks and landing

    def assign(
        self,
        name: str,
        goal: str,
        *,
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
    ) -> agenthome.Task:
        """Give an agent a task.

        `outputs` are the files that it must deliver, `checks` are commands that must pass, and
        `allow` limits the paths that it may change.
        """
        from agenthome.backlog import listing
        from agenthome.project.task import TaskSpec
        from agenthome.tasks import assign

        context = self._teams().of(name)
        spec = TaskSpec(goal, (), as_tuple(outputs), as_tuple(checks), optional_tuple(allow))
        return listing.describe(context, assign.by_hand(context, name, spec))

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

    def conflicts(self) -> list[agenthome.Conflict]:
        """Predict merge conflicts between agents, and between each agent and main."""
        from agenthome.landing import conflicts

        return conflicts.forecast(self._teams())

    def sync(self, name: str) -> agenthome.Merged:
        """Merge main into an agent's branch. On a conflict, nothing changes."""
        from agenthome.landing import sync

        return sync.sync(self._teams().of(name), name)

    def sync_all(self) -> list[agenthome.Merged]:
        """Sync every agent that is on its branch. One that fails does not stop the others."""
        from agenthome.landing import sync

        return sync.sync_all(self._teams())

    def land(
        self,
        name: str,
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
        prove: bool = False,
    ) -> agenthome.Landed:
        """Merge an agent's work with main, check the result, then move main. Nothing is pushed.

        With `check_only`, run every gate and move nothing. With `prove`, also find out whether the
        work's tests fail without its change.
        """
        from agenthome.landing import land
        from agenthome.landing.delivery import LandOptions

        options = LandOptions(squash, check_only, dry_run, no_check, prove)
        return land.land(self._teams().of(name), name, options)

    def land_many(
        self,
        names: Iterable[str],
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
        prove: bool = False,
    ) -> agenthome.Batch:
        """Land these agents with one check. If that fails, land the good ones and name the bad."""
        from agenthome.landing import land
        from agenthome.landing.delivery import LandOptions

        options = LandOptions(squash, check_only, dry_run, no_check, prove)
        return land.land_many(self._teams(), as_tuple(names), options)

    # Reviews

    def diff(self, name: str) -> agenthome.Diff:
        """What landing the agent's commit would change on main."""
        from agenthome.landing import diff

        return diff.diff(self._teams().of(name), name)

    def request_review(self, name: str, by: str) -> agenthome.Review:
        """Give the agent `by` the task of reviewing the commit that `name` is at."""
        from agenthome.landing import review

        return review.request(self._teams().of(name), name, by)

    def approve(self, name: str, *, note: str = "", commit: str | None = None) -> agenthome.Review:
        """Approve one commit: `commit`, or the one under review, or else the agent's latest."""
        from agenthome.landing import review

        return review.decide(self._teams().of(name), name, note, commit, approved=True)

    def reject(self, name: str, note: str, *, commit: str | None = None) -> agenthome.Review:
        """Reject a commit, chosen as in `approve`. That blocks it, and its author gets the note."""
        from agenthome.landing import review

        return review.decide(self._teams().of(name), name, note, commit, approved=False)

    # Pull requests

    def submit(
        self,
        name: str,
        *,
        draft: bool = False,
        branch: str | None = None,
        dry_run: bool = False,
        no_check: bool = False,
    ) -> agenthome.Submitted:
        """Check an agent's work against the remote's main, push it, and open a pull request."""
        from agenthome.landing.remote import submit

        context = self._teams().of(name)
        return submit.submit(
            context, name, draft=draft, branch=branch, dry_run=dry_run, no_check=no_check
        )

    def pull(self, *, dry_run: bool = False) -> agenthome.Pulled:
        """Fast-forward main from the remote, close merged tasks, and send failed ones back."""
        from agenthome.landing.remote import pull

        return pull.pull(self._teams().only, dry_run=dry_run)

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
