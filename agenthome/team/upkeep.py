"""The methods of `Team` for the project as a whole."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, overload

import agenthome
from agenthome.errors import disk_errors
from agenthome.team.base import Base, PathLike, public


class ProjectMethods(Base):
    @overload
    def events(
        self, agent: str | None = None, *, follow: Literal[False] = False, last: int | None = None
    ) -> list[agenthome.LoggedEvent]: ...

    @overload
    def events(
        self, agent: str | None = None, *, follow: Literal[True], last: int | None = None
    ) -> Iterator[agenthome.LoggedEvent]: ...

    @overload
    def events(
        self, agent: str | None = None, *, follow: bool, last: int | None = None
    ) -> Iterable[agenthome.LoggedEvent]: ...

    def events(
        self, agent: str | None = None, *, follow: bool = False, last: int | None = None
    ) -> Iterable[agenthome.LoggedEvent]:
        """The event log, oldest first. With `follow`, keep yielding new events as they come.

        With `last`, start with only that many of the events so far.
        """
        from agenthome.team import event_feed

        with disk_errors():
            return event_feed.read(self._teams().all, agent, last, follow=follow)

    @public
    def watch(self, stop: threading.Event | None = None) -> Iterator[agenthome.Overview]:
        """Yield an overview of the team, and another whenever it changes, until `stop` is set."""
        from agenthome.team.overview import watch

        return watch.watch(self._teams().all, stop or threading.Event())

    @public
    def allows(self, action: str, agent: str = "") -> bool:
        """Whether the caller may do an action, such as "land". `agent` is the one it is done to."""
        from agenthome.project import permissions

        return permissions.allows(self._teams().here, permissions.named(action), agent)

    @public
    def init(self) -> Path:
        """Write a commented `agenthome.toml`, unless there is one. Returns its path."""
        from agenthome.team import init

        return init.write_settings_file(self._teams().here)

    @public
    def detect(self, *, dry_run: bool = False, trust: bool = False) -> agenthome.Detected:
        """Add settings for the project's toolchains to `agenthome.toml`, keeping those it has.

        With `trust`, approve them too. That is refused if the file has other unapproved settings.
        """
        from agenthome.team import detect_settings

        context = self._teams().only
        return detect_settings.write_detected(context, dry_run=dry_run, approve=trust)

    @public
    def review_trust(self) -> agenthome.Trust:
        """The project's settings that need approval, and whether they have been approved."""
        from agenthome.project import trust

        return trust.review(self._teams().here)

    @public
    def trust(self, *, expect: str | None = None) -> agenthome.Trust:
        """Approve the project's commands. With `expect`, only if they still have that digest."""
        from agenthome.project import trust

        return trust.approve(self._teams().here, expect)

    @public
    def doctor(self, *, fix: bool = False) -> agenthome.Diagnosis:
        """Find the team's problems. With `fix`, fix those that can be fixed without losing work."""
        from agenthome.team import doctor

        return doctor.diagnose(self._teams().all, fix=fix)

    @public
    def gc(self, *, older_than: float = 30, dry_run: bool = False) -> list[agenthome.Collected]:
        """List the archives, and delete archives and events more than `older_than` days old."""
        from agenthome.agents.archive import gc

        return gc.collect(self._teams(), older_than, dry_run=dry_run)

    @public
    def fill_spares(self, count: int) -> int:
        """Check out spare worktrees until `count` are ready. Returns the number ready."""
        from agenthome.agents.workspace import spares

        return spares.fill(self._teams(), count)

    @public
    def clear_spares(self) -> int:
        """Remove every spare worktree. Returns how many there were."""
        from agenthome.agents.workspace import spares

        return spares.clear(self._teams())

    @public
    def blueprints(self) -> list[agenthome.Listing]:
        """The available blueprints, in search order."""
        from agenthome.project.blueprints import lookup

        return lookup.listings(self._teams().here)

    @public
    def blueprint(self, reference: PathLike) -> agenthome.Blueprint:
        """Load and check a blueprint, by its name or its folder."""
        from agenthome.project.blueprints import lookup

        return lookup.find_and_check(self._teams().here, os.fspath(reference))

    @public
    def new_blueprint(self, name: str) -> Path:
        """Copy the built-in blueprint into the project, under this name. Returns its folder."""
        from agenthome.project.blueprints import scaffold

        return scaffold.new(self._teams().here, name)
