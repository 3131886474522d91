"""The methods of `Team` for leases, reviews, landing and pull requests."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import agenthome
from agenthome.errors import InputError
from agenthome.results import Strategy
from agenthome.team.base import Base, as_tuple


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

    # Landing

    def conflicts(self) -> list[agenthome.Conflict]:
        """Predict merge conflicts between agents, and between each agent and main."""
        from agenthome.landing import conflicts

        return conflicts.forecast(self._teams())

    def sync(self, name: str) -> agenthome.Merged:
        """Bring an agent's branch up to date with main. On a conflict, nothing changes."""
        from agenthome.landing import sync

        return sync.sync(self._teams().of(name), name)

    def sync_all(self) -> list[agenthome.Merged]:
        """Sync every agent that is on its branch. One that fails does not stop the others."""
        from agenthome.landing import sync

        return sync.sync_all(self._teams())

    def land(
        self,
        name: str | None = None,
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
        prove: bool = False,
        wait: bool = False,
        timeout: float | None = None,
        commit: bool = False,
        retire: bool = False,
        keep: bool = False,
        strategy: Strategy | None = None,
        into: str | None = None,
        message: str | None = None,
    ) -> agenthome.Landed:
        """Join an agent's work to main, check the result, then move main. Nothing is pushed.

        `wait` waits for the delivery first, and `commit` commits what is uncommitted. Afterwards,
        an agent made by `new` retires, unless `keep`; with `retire`, any agent does. With
        `check_only`, run every gate and move nothing. With `prove`, also find out whether the
        work's tests fail without its change. `name` is by default the agent whose home this is.
        """
        from agenthome.landing import land_command
        from agenthome.landing.delivery import LandOptions

        options = LandOptions(
            check_only=check_only,
            dry_run=dry_run,
            no_check=no_check,
            prove=prove,
            strategy=_strategy(strategy, squash),
            into=into,
            message=message,
        )
        steps = land_command.Steps(wait, timeout, commit=commit, retire=retire, keep=keep)
        return land_command.land_one(self._teams(), name, options, steps)

    def land_many(
        self,
        names: Iterable[str],
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
        no_check: bool = False,
        prove: bool = False,
        wait: bool = False,
        timeout: float | None = None,
        commit: bool = False,
        retire: bool = False,
        keep: bool = False,
        strategy: Strategy | None = None,
        into: str | None = None,
        message: str | None = None,
    ) -> agenthome.Batch:
        """Land these agents with one check. If that fails, land the good ones and name the bad."""
        from agenthome.landing import land_command
        from agenthome.landing.delivery import LandOptions

        options = LandOptions(
            check_only=check_only,
            dry_run=dry_run,
            no_check=no_check,
            prove=prove,
            strategy=_strategy(strategy, squash),
            into=into,
            message=message,
        )
        steps = land_command.Steps(wait, timeout, commit=commit, retire=retire, keep=keep)
        return land_command.land_many(self._teams(), as_tuple(names), options, steps)

    def revert(
        self,
        what: str,
        *,
        reason: str = "",
        submit: bool = False,
        message: str | None = None,
        no_check: bool = False,
        dry_run: bool = False,
    ) -> agenthome.Reverted:
        """Take a land off main with a new commit, if the result passes the check.

        `what` is an agent's name, for its latest land, or a task's id. The task is then open again,
        with the `reason`. With `submit`, open a pull request, and leave main as it is.
        """
        from agenthome.landing import revert

        teams = self._teams()
        options = revert.RevertOptions(reason, message, no_check=no_check, dry_run=dry_run)
        context = teams.of(what) if len(teams.with_repos) > 1 else teams.only
        if submit:
            from agenthome.landing.remote import submit_revert

            return submit_revert.submit_revert(context, what, options)
        return revert.revert(context, what, options)

    # Reviews

    def diff(self, name: str) -> agenthome.Diff:
        """What landing the agent's commit would change on main, and what it has not committed."""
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
        from agenthome.landing.remote import unwanted

        context = self._teams().of(name)
        rejection = review.decide(context, name, note, commit, approved=False)
        unwanted.keep_from_merging(context)
        return rejection

    # Pull requests

    def submit(
        self,
        name: str,
        *,
        draft: bool = False,
        branch: str | None = None,
        dry_run: bool = False,
        no_check: bool = False,
        auto_merge: bool = False,
    ) -> agenthome.Submitted:
        """Check an agent's work against the remote's main, push it, and open a pull request.

        With `auto_merge`, it is merged once the forge's rules are met.
        """
        from agenthome.landing.remote import submit

        options = submit.SubmitOptions(draft, branch, auto_merge, dry_run, no_check)
        return submit.submit(self._teams().of(name), name, options)

    def pull(self, *, dry_run: bool = False) -> agenthome.Pulled:
        """Fast-forward main from the remote, close merged tasks, and send failed ones back."""
        from agenthome.landing.remote import pull

        return pull.pull(self._teams().only, dry_run=dry_run)


def _strategy(strategy: Strategy | None, squash: bool) -> Strategy | None:
    if squash and strategy not in (None, "squash"):
        message = f"--squash cannot be used with --strategy {strategy}"
        raise InputError("usage", message, "Leave out one of them.")
    return "squash" if squash else strategy
