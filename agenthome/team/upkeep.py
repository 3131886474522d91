"""The methods of `Team` for the project as a whole, and for its hosts."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, overload

import agenthome
from agenthome.team.base import Base, PathLike, optional_tuple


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

        return event_feed.read(self._teams().all, agent, last, follow=follow)

    def watch(self, stop: threading.Event | None = None) -> Iterator[agenthome.Overview]:
        """Yield an overview of the team, and another whenever it changes, until `stop` is set."""
        from agenthome.team.overview import watch

        return watch.watch(self._teams().all, stop or threading.Event())

    def allows(self, action: str, agent: str = "") -> bool:
        """Whether the caller may do an action, such as "land". `agent` is the one it is done to."""
        from agenthome.project import permissions

        return permissions.allows(self._teams().here, permissions.named(action), agent)

    def init(self) -> Path:
        """Write a commented `agenthome.toml`, unless there is one. Returns its path."""
        from agenthome.team import init

        return init.write_settings_file(self._teams().here)

    def detect(self, *, dry_run: bool = False, trust: bool = False) -> agenthome.Detected:
        """Add settings for the project's toolchains to `agenthome.toml`, keeping those it has.

        With `trust`, approve them too. That is refused if the file has other unapproved settings.
        """
        from agenthome.team import detect_settings

        context = self._teams().only
        return detect_settings.write_detected(context, dry_run=dry_run, approve=trust)

    def review_trust(self) -> agenthome.Trust:
        """The project's settings that need approval, and whether they have been approved."""
        from agenthome.project import trust

        return trust.review(self._teams().here)

    def trust(self, *, expect: str | None = None) -> agenthome.Trust:
        """Approve the project's commands. With `expect`, only if they still have that digest."""
        from agenthome.project import trust

        return trust.approve(self._teams().here, expect)

    def doctor(self, *, fix: bool = False) -> agenthome.Diagnosis:
        """Find the team's problems. With `fix`, fix those that can be fixed without losing work."""
        from agenthome.team.diagnosis import doctor

        return doctor.diagnose(self._teams().all, fix=fix)

    def gc(self, *, older_than: float = 30, dry_run: bool = False) -> list[agenthome.Collected]:
        """List the archives, and delete archives and events more than `older_than` days old."""
        from agenthome.agents.archive import gc

        return gc.collect(self._teams(), older_than, dry_run=dry_run)

    def uninstall(self, *, purge: bool = False, dry_run: bool = False) -> agenthome.Uninstalled:
        """Retire everyone, and take agenthome out of the repo. `purge` also deletes the archives.

        This does not ask. To see what would be lost, first read `lost` from a dry run.
        """
        from agenthome.team.uninstall import uninstall

        return uninstall.uninstall(self._teams(), purge=purge, dry_run=dry_run)

    def fill_spares(self, count: int) -> int:
        """Check out spare worktrees until `count` are ready. Returns the number ready."""
        from agenthome.agents.workspace import spares

        return spares.fill(self._teams(), count)

    def clear_spares(self) -> int:
        """Remove every spare worktree. Returns how many there were."""
        from agenthome.agents.workspace import spares

        return spares.clear(self._teams())

    def blueprints(self) -> list[agenthome.Listing]:
        """The available blueprints, in search order."""
        from agenthome.project.blueprints import lookup

        return lookup.listings(self._teams().here)

    def blueprint(self, reference: PathLike) -> agenthome.Blueprint:
        """Load and check a blueprint, by its name or its folder."""
        from agenthome.project.blueprints import lookup

        return lookup.find_and_check(self._teams().here, os.fspath(reference))

    def new_blueprint(self, name: str) -> Path:
        """Copy the built-in blueprint into the project, under this name. Returns its folder."""
        from agenthome.team import init

        return init.write_starter_blueprint(self._teams().here, name)

    # Other machines

    def hosts(self) -> list[agenthome.Host]:
        """The hosts in the settings, with their agents. No host is contacted."""
        from agenthome.hosts import commands

        return commands.list_hosts(self._teams().only)

    def setup_host(self, host: str) -> agenthome.HostCheck:
        """Put this release of agenthome on a host, then check the host."""
        from agenthome.hosts import commands

        return commands.check(self._teams().only, host, set_up=True)

    def check_host(self, host: str) -> agenthome.HostCheck:
        """Test each thing that agents need on a host."""
        from agenthome.hosts import commands

        return commands.check(self._teams().only, host, set_up=False)

    def write_off(
        self, host: str, names: Iterable[str] | None = None, *, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire agents that can never be reached again, and give up what was not fetched."""
        from agenthome.hosts import commands

        context = self._teams().only
        return commands.write_off(context, host, optional_tuple(names), dry_run=dry_run)
