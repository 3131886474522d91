"""The methods of `Team` for adopting and retiring agents, and bringing them back."""

from __future__ import annotations

import os
from collections.abc import Iterable

import agenthome
from agenthome.team.base import Base, PathLike, as_tuple, optional_tuple


class RetiringMethods(Base):
    def adopt(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        profile: str = "developer",
        runtime: str | None = None,
        model: str | None = None,
        base: str | None = None,
        allow: Iterable[PathLike] | None = None,
        start: bool = False,
        dry_run: bool = False,
    ) -> agenthome.Agent:
        """Make an agent of a worktree that exists already. It moves into the agent's home."""
        from agenthome.agents import add_plan
        from agenthome.agents.adoption import adopt

        spec = add_plan.spec_from_parts("unnamed", profile, runtime)
        request = add_plan.AddRequest([spec], base=base, allow=optional_tuple(allow), model=model)
        context = self._teams().only
        return adopt.adopt(context, os.fspath(path), request, name, start=start, dry_run=dry_run)

    def retire(self, name: str, *, force: bool = False, dry_run: bool = False) -> agenthome.Agent:
        """Save everything that the agent has, then remove it."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), [name], force=force, dry_run=dry_run)[0]

    def retire_many(
        self, names: Iterable[str], *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire these agents. If any of them cannot be retired, none is."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), as_tuple(names), force=force, dry_run=dry_run)

    def retire_all(
        self, *, merged: bool = False, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire everyone or, with `merged`, the idle agents whose work is on main."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), None, merged=merged, force=force, dry_run=dry_run)

    def restore(self, name: str, *, host: str | None = None) -> agenthome.Agent:
        """Bring back the agent that last retired under this name, with its files and commits.

        It goes back to where it was, unless `host` names another host, or "local".
        """
        from agenthome.agents import restore
        from agenthome.landing import reopen

        context = self._teams().of(name, to_restore=True)
        restored = restore.restore(context, name, host)
        reopen.after_restore(context, name)
        return restored
