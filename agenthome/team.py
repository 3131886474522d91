"""The library's face. It delegates, and imports each part only when that part is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from agenthome.errors import disk_errors
from agenthome.store import place, records, secrets, sites
from agenthome.store.site import Progress, Site

if TYPE_CHECKING:
    from agenthome.blueprint.catalog import Listing
    from agenthome.blueprint.model import Blueprint
    from agenthome.delivery.conflicts import Conflict
    from agenthome.delivery.progress import Waited
    from agenthome.delivery.report import Report
    from agenthome.delivery.sync import Merged
    from agenthome.delivery.verify import Done
    from agenthome.lease.check import LeaseCheck
    from agenthome.provision.agent import Agent
    from agenthome.provision.doctor import Diagnosis
    from agenthome.provision.gc import Collected
    from agenthome.provision.reset import Reset
    from agenthome.runtime.access import Access
    from agenthome.runtime.shell import Command
    from agenthome.store.tasks import Task
    from agenthome.store.trust import Trust

P = ParamSpec("P")
R = TypeVar("R")
PathLike = str | os.PathLike[str]


def _public(method: Callable[Concatenate[Team, P], R]) -> Callable[Concatenate[Team, P], R]:
    @wraps(method)
    def guarded(team: Team, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with secrets.kept_out_of_errors(lambda: [s.store for s in team._sites()]), disk_errors():
            return method(team, *args, **kwargs)

    return guarded


def _list(items: Iterable[PathLike]) -> list[str]:
    """A lone string is one item, and not its letters."""
    return [os.fspath(item) for item in ([items] if isinstance(items, str) else items)]


class Team:
    """The agents of one repo. It keeps no state of its own, so threads can share it."""

    def __init__(self, where: place.Place, progress: Progress | None) -> None:
        self._place, self._progress = where, progress

    @classmethod
    def open(
        cls, path: PathLike = ".", *, repo: PathLike | None = None, progress: Progress | None = None
    ) -> Team:
        """The team that a command run in `path` would find, or `repo`'s as reached from there."""
        with disk_errors():
            where = place.locate(place.folder(path))
            if repo is not None:
                where = place.of_repo(place.folder(repo, where.start), where)
        return cls(where, progress)

    # Agents

    def add(
        self,
        name: str,
        profile: str = "developer",
        *,
        runtime: str | None = None,
        blueprint: PathLike | None = None,
        home: PathLike | None = None,
        base: str | None = None,
        branch: str | None = None,
        reuse_branch: bool = False,
        allow: Iterable[PathLike] | None = None,
        sandbox: bool = False,
        start: bool = False,
        dry_run: bool = False,
    ) -> Agent:
        """Make one agent, finish making it, or find it already made."""
        spec = f"{records.check_name(name)}@{profile}" + (f"={runtime}" if runtime else "")
        return self.add_many(
            [spec],
            blueprint=blueprint,
            home=home,
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=allow,
            sandbox=sandbox,
            start=start,
            dry_run=dry_run,
        )[0]

    @_public
    def add_many(
        self,
        specs: Iterable[str],
        *,
        blueprint: PathLike | None = None,
        home: PathLike | None = None,
        base: str | None = None,
        branch: str | None = None,
        reuse_branch: bool = False,
        allow: Iterable[PathLike] | None = None,
        sandbox: bool = False,
        start: bool = False,
        dry_run: bool = False,
    ) -> list[Agent]:
        """Check every `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`, then make them in parallel."""
        from agenthome.provision import add, plan, spec

        request = plan.Request(
            [spec.parse(text) for text in _list(specs)],
            blueprint=None if blueprint is None else os.fspath(blueprint),
            home=None if home is None else place.folder(home, self._place.start),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=None if allow is None else _list(allow),
            sandbox=sandbox,
        )
        return add.batch(self._site(), request, start=start, dry_run=dry_run)

    @_public
    def create(
        self, blueprint: PathLike = "team", *, start: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        """Add a blueprint's whole roster."""
        from agenthome.blueprint import catalog
        from agenthome.provision import spec

        specs = spec.roster(catalog.find(self._site(), os.fspath(blueprint)))
        return self.add_many(specs, blueprint=blueprint, start=start, dry_run=dry_run)

    @_public
    def agents(self, *, retired: bool = False) -> list[Agent]:
        """The live agents, or those that can be restored."""
        from agenthome.delivery import progress
        from agenthome.provision import listing

        if retired:
            from agenthome.provision import restore

            return [agent for site in self._sites() for agent in restore.retired(site)]
        return [agent for site in self._sites() for agent in listing.agents(site, progress.state)]

    @_public
    def path(self, name: str, *, home: bool = False) -> Path:
        """An agent's worktree; its home if asked, or if it has no worktree."""
        record = records.get(self._site(name).store, name)
        return record.home if home or not record.slot else record.worktree

    @_public
    def whoami(self) -> Agent:
        from agenthome.provision import actor, agent

        return agent.describe(site := self._site(), actor.at_home(site))

    def retire(self, name: str, *, force: bool = False, dry_run: bool = False) -> Agent:
        """Save all that the agent has, then remove it."""
        return self.retire_many([name], force=force, dry_run=dry_run)[0]

    @_public
    def retire_many(
        self, names: Iterable[str], *, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        from agenthome.provision import retire

        return retire.batch(sites.split(self._sites(), _list(names)), force=force, dry_run=dry_run)

    @_public
    def retire_all(
        self, *, merged: bool = False, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        """Retire everyone or, with `merged`, the idle agents whose work is on main."""
        from agenthome.provision import retire

        groups = sites.everyone(self._sites(), lambda site: retire.everyone(site, merged=merged))
        return retire.batch(groups, force=force, dry_run=dry_run)

    @_public
    def restore(self, name: str) -> Agent:
        from agenthome.provision import restore

        return restore.restore(self._site(name), name)

    @_public
    def refresh(
        self, names: Iterable[str] | None = None, *, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        from agenthome.provision import refresh

        return refresh.batch(self._groups(names, refresh.everyone), force=force, dry_run=dry_run)

    # Running

    @_public
    def up(self, names: Iterable[str] | None = None, *, dry_run: bool = False) -> list[Agent]:
        from agenthome.provision import launch

        groups = self._groups(names, launch.startable).items()
        return [agent for site, some in groups for agent in launch.up(site, some, dry_run=dry_run)]

    @_public
    def down(self, names: Iterable[str] | None = None) -> list[Agent]:
        from agenthome.provision import launch

        groups = self._groups(names, launch.others).items()
        return [agent for site, some in groups for agent in launch.down(site, some)]

    @_public
    def logs(self, name: str) -> str:
        """What the agent's window shows, or last showed."""
        from agenthome.provision import launch

        return launch.logs(self._site(name), name)

    @_public
    def attach_command(self, name: str) -> list[str]:
        """The tmux command line that shows a running agent."""
        from agenthome.provision import launch

        return launch.attach_command(self._site(name), name)

    @_public
    def command(self, name: str, argv: Iterable[PathLike]) -> Command:
        """How to run `argv` as the agent: give its `argv`, `cwd` and `env` to `subprocess`."""
        from agenthome.provision import launch

        return launch.command(self._site(name), name, _list(argv))

    # Leases

    @_public
    def init_lease(self) -> Path:
        from agenthome.provision import starters

        return starters.lease_file(self._site())

    @_public
    def check_lease(
        self, name: str | None = None, *, base: str | None = None, staged: bool = False
    ) -> LeaseCheck:
        from agenthome.provision import leases

        return leases.lease_check(self._site(name), name, base, staged=staged)

    @_public
    def reset_lease(self, name: str) -> Reset:
        from agenthome.provision import reset

        return reset.reset(self._site(name), name)

    # Tasks and landing

    @_public
    def assign(
        self,
        name: str,
        goal: str,
        *,
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
    ) -> Task:
        from agenthome.delivery import assign

        paths = None if allow is None else _list(allow)
        return assign.assign(self._site(name), name, goal, _list(outputs), _list(checks), paths)

    @_public
    def cancel(self, name: str) -> bool:
        """Drop an agent's task. False if it had none."""
        from agenthome.delivery import assign

        return assign.cancel(self._site(name), name)

    @_public
    def done(self, note: str = "") -> Done:
        """Signal the end of a task. The team must have been opened from the agent's home."""
        from agenthome.delivery import verify
        from agenthome.provision import actor

        return verify.done(site := self._site(), actor.at_home(site), note)

    @_public
    def verify(self, name: str) -> Report:
        from agenthome.delivery import verify

        return verify.verify(self._site(name), name)

    @_public
    def wait(
        self, names: Iterable[str], *, any: bool = False, timeout: float | None = None
    ) -> Waited:
        from agenthome.delivery import progress

        who = [(self._site(name), name) for name in _list(names)]
        return progress.wait(who, any_one=any, timeout=timeout)

    @_public
    def conflicts(self) -> list[Conflict]:
        from agenthome.delivery import conflicts

        reached = self._sites()
        return [found for site in reached[1:] or reached for found in conflicts.forecast(site)]

    @_public
    def sync(self, name: str) -> Merged:
        from agenthome.delivery import sync

        return sync.sync(self._site(name), name)

    @_public
    def land(self, name: str, *, squash: bool = False, dry_run: bool = False) -> Merged:
        from agenthome.delivery import land

        site = self._site(name)
        return land.preview(site, name) if dry_run else land.land(site, name, squash=squash)

    # Credentials

    @_public
    def set_secret(self, name: str, key: str, value: str) -> None:
        from agenthome.provision import keys

        keys.put(self._site(name), name, key, value)

    @_public
    def secrets(self, name: str) -> list[str]:
        """The names of an agent's secrets."""
        from agenthome.provision import keys

        return keys.names(self._site(name), name)

    @_public
    def remove_secret(self, name: str, key: str) -> None:
        from agenthome.provision import keys

        keys.remove(self._site(name), name, key)

    @_public
    def access(self, name: str, *, remote: str | None = None, timeout: float = 30) -> Access:
        from agenthome.provision import launch
        from agenthome.runtime import access

        return access.check(site := self._site(name), launch.verified(site, name), remote, timeout)

    # The project

    @_public
    def init(self) -> Path:
        from agenthome.provision import starters

        return starters.settings_file(self._site())

    @_public
    def review_trust(self) -> Trust:
        """The project's settings that need approval, and whether they have it."""
        from agenthome.store import trust

        return trust.review(self._site())

    @_public
    def trust(self, *, expect: str | None = None) -> Trust:
        """Approve those settings; with `expect`, only if they still have that digest."""
        from agenthome.provision import actor
        from agenthome.store import trust

        actor.require_person(site := self._site(), "approve a project's commands")
        return trust.approve(site, expect)

    @_public
    def doctor(self, *, fix: bool = False) -> Diagnosis:
        from agenthome.provision import doctor

        return doctor.examine(self._sites(), fix=fix)

    @_public
    def gc(self, *, older_than: float = 30, dry_run: bool = False) -> list[Collected]:
        """List the archives, and destroy those older than this many days."""
        from agenthome.provision import gc

        return [a for site in self._sites() for a in gc.collect(site, older_than, dry_run=dry_run)]

    @_public
    def fill_spares(self, count: int) -> int:
        from agenthome.provision import spares

        return spares.fill(self._sites()[-1], count)

    @_public
    def clear_spares(self) -> int:
        from agenthome.provision import spares

        return sum(spares.clear(site) for site in self._sites() if site.has_repo)

    @_public
    def blueprints(self) -> list[Listing]:
        from agenthome.blueprint import catalog

        return catalog.listings(self._site())

    @_public
    def blueprint(self, reference: PathLike) -> Blueprint:
        """Load and check a blueprint, by its name or its folder."""
        from agenthome.blueprint import catalog

        site = self._site()
        return catalog.warn_of_bad_skills(site, catalog.find(site, os.fspath(reference)))

    @_public
    def new_blueprint(self, name: str) -> Path:
        from agenthome.blueprint import scaffold

        return scaffold.new(self._site(), name)

    def _sites(self) -> list[Site]:
        return sites.reachable(self._place, self._progress)

    def _site(self, name: str | None = None) -> Site:
        return (
            Site(self._place, self._progress) if name is None else sites.owner(self._sites(), name)
        )

    def _groups(
        self, names: Iterable[str] | None, everyone: Callable[[Site], list[str]]
    ) -> dict[Site, list[str]]:
        if names is None:
            return sites.everyone(self._sites(), everyone)
        return sites.split(self._sites(), _list(names))
