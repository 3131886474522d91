"""The methods of `Team` for leases, tasks, reviews, landing and pull requests."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import agenthome
from agenthome.project.task import TaskSpec
from agenthome.team.base import Base, PathLike, as_list, public


class DeliveryMethods(Base):
    # Leases

    @public
    def init_lease(self) -> Path:
        """Write a starter `agent-lease.json`, unless there is one. Returns its path."""
        from agenthome.team import lease_commands

        return lease_commands.write_starter_lease(self._teams().here)

    @public
    def check_lease(
        self, name: str | None = None, *, base: str | None = None, staged: bool = False
    ) -> agenthome.LeaseCheck:
        """Check an agent's changes against the lease. With no name, check this checkout's."""
        from agenthome.team import lease_commands

        return lease_commands.lease_check(self._teams(), name, base, staged=staged)

    @public
    def reset_lease(self, name: str) -> agenthome.Reset:
        """Save the agent's work, then reset its branch and worktree to main's tip."""
        from agenthome.agents import reset

        return reset.reset(self._teams().of(name), name)

    # Tasks and landing

    @public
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
        from agenthome.tasks import assign

        context = self._teams().of(name)
        paths = None if allow is None else tuple(as_list(allow))
        spec = TaskSpec(goal, (), tuple(as_list(outputs)), tuple(as_list(checks)), paths)
        return listing.describe(context, assign.by_hand(context, name, spec))

    @public
    def cancel(self, name: str) -> bool:
        """Cancel an agent's task, and say whether it had one."""
        from agenthome.tasks import close

        return close.cancel(self._teams().of(name), name)

    @public
    def done(self, note: str = "") -> agenthome.Done:
        """Signal that the calling agent's task is finished. The agent is found as in `whoami`.

        If the result's `missing` is not empty, verification will fail. Fix that, and signal again.
        """
        from agenthome.tasks import done

        return done.done(self._teams().here, note)

    @public
    def block(self, reason: str) -> agenthome.Blocked:
        """Signal that the calling agent cannot go on with its task, and why."""
        from agenthome.tasks import done

        return done.block(self._teams().here, reason)

    @public
    def verify(self, name: str) -> agenthome.Report:
        """Check a delivery on disk and in git, run its checks, and store the report."""
        from agenthome.tasks import verify

        return verify.verify(self._teams().of(name), name)

    @public
    def wait(
        self, names: Iterable[str], *, any: bool = False, timeout: float | None = None
    ) -> agenthome.Waited:
        """Wait until all these agents have delivered or, with `any`, until the first has."""
        from agenthome.tasks import wait

        return wait.wait(self._teams(), as_list(names), any_one=any, timeout=timeout)

    @public
    def conflicts(self) -> list[agenthome.Conflict]:
        """Predict merge conflicts between agents, and between each agent and main."""
        from agenthome.landing import conflicts

        return conflicts.forecast(self._teams())

    @public
    def sync(self, name: str) -> agenthome.Merged:
        """Merge main into an agent's branch. On a conflict, nothing changes."""
        from agenthome.landing import sync

        return sync.sync(self._teams().of(name), name)

    @public
    def sync_all(self) -> list[agenthome.Merged]:
        """Sync every agent that is on its branch. One that fails does not stop the others."""
        from agenthome.landing import sync

        return sync.sync_all(self._teams())

    @public
    def land(
        self,
        name: str,
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
    ) -> agenthome.Landed:
        """Merge an agent's work with main, check the result, then move main. Nothing is pushed.

        With `check_only`, run every gate and move nothing.
        """
        from agenthome.landing import candidate, land

        options = candidate.Options(squash, check_only, dry_run, no_check)
        return land.land(self._teams().of(name), name, options)

    @public
    def land_many(
        self,
        names: Iterable[str],
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
    ) -> agenthome.Batch:
        """Land these agents with one check. If that fails, land the good ones and name the bad."""
        from agenthome.landing import candidate, land

        options = candidate.Options(squash, check_only, dry_run, no_check)
        return land.land_many(self._teams(), as_list(names), options)

    # Reviews

    @public
    def diff(self, name: str) -> agenthome.Diff:
        """What landing the agent's commit would change on main."""
        from agenthome.landing import diff

        return diff.diff(self._teams().of(name), name)

    @public
    def request_review(self, name: str, by: str) -> agenthome.Review:
        """Give the agent `by` the task of reviewing the commit that `name` is at."""
        from agenthome.landing import review

        return review.request(self._teams().of(name), name, by)

    @public
    def approve(self, name: str, *, note: str = "", commit: str | None = None) -> agenthome.Review:
        """Approve one commit: `commit`, or the one under review, or else the agent's latest."""
        from agenthome.landing import review

        return review.decide(self._teams().of(name), name, note, commit, approved=True)

    @public
    def reject(self, name: str, note: str, *, commit: str | None = None) -> agenthome.Review:
        """Reject a commit, chosen as in `approve`. That blocks it, and its author gets the note."""
        from agenthome.landing import review

        return review.decide(self._teams().of(name), name, note, commit, approved=False)

    # Pull requests

    @public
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

    @public
    def pull(self, *, dry_run: bool = False) -> agenthome.Pulled:
        """Fast-forward main from the remote, close merged tasks, and send failed ones back."""
        from agenthome.landing.remote import pull

        return pull.pull(self._teams().only, dry_run=dry_run)
