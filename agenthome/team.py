"""The library's face. It delegates, and imports each part only when that part is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from agenthome.errors import disk_errors
from agenthome.state import agents, locate, reachable_teams, secrets
from agenthome.state.context import Progress, Site

if TYPE_CHECKING:
    from agenthome.archive.gc import Collected
    from agenthome.blueprint.lookup import Listing
    from agenthome.blueprint.model import Blueprint
    from agenthome.credentials.access import Access
    from agenthome.landing.conflicts import Conflict
    from agenthome.landing.sync import Merged
    from agenthome.lease.check import LeaseCheck
    from agenthome.lifecycle.reset import Reset
    from agenthome.process.logged_run import Command
    from agenthome.project.doctor import Diagnosis
    from agenthome.sessions.agent_summary import Agent
    from agenthome.state.task_store import Task
    from agenthome.state.trust import Trust
    from agenthome.tasks.report import Report
    from agenthome.tasks.task_state import Waited
    from agenthome.tasks.verify import Done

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

    def __init__(self, where: locate.Place, progress: Progress | None) -> None:
        self._place, self._progress = where, progress

    @classmethod
    def open(
        cls, path: PathLike = ".", *, repo: PathLike | None = None, progress: Progress | None = None
    ) -> Team:
        """The team that a command run in `path` would find, or `repo`'s as reached from there."""
        with disk_errors():
            where = locate.locate(locate.folder(path))
            if repo is not None:
                where = locate.of_repo(locate.folder(repo, where.start), where)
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
        spec = f"{agents.check_name(name)}@{profile}" + (f"={runtime}" if runtime else "")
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
        from agenthome.lifecycle import add, add_plan, spec

        request = add_plan.Request(
            [spec.parse(text) for text in _list(specs)],
            blueprint=None if blueprint is None else os.fspath(blueprint),
            home=None if home is None else locate.folder(home, self._place.start),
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
        from agenthome.blueprint import lookup
        from agenthome.lifecycle import spec

        specs = spec.roster(lookup.find(self._site(), os.fspath(blueprint)))
        return self.add_many(specs, blueprint=blueprint, start=start, dry_run=dry_run)

    @_public
    def agents(self, *, retired: bool = False) -> list[Agent]:
        """The live agents, or those that can be restored."""
        from agenthome.lifecycle import list_agents
        from agenthome.tasks import task_state

        if retired:
            from agenthome.lifecycle import restore

            return [agent for site in self._sites() for agent in restore.retired(site)]
        return [
            agent for site in self._sites() for agent in list_agents.live(site, task_state.state)
        ]

    @_public
    def path(self, name: str, *, home: bool = False) -> Path:
        """An agent's worktree; its home if asked, or if it has no worktree."""
        record = agents.get(self._site(name).store, name)
        return record.home if home or not record.slot else record.worktree

    @_public
    def whoami(self) -> Agent:
        from agenthome.sessions import agent_summary
        from agenthome.state import permissions

        return agent_summary.describe(site := self._site(), permissions.at_home(site))

    def retire(self, name: str, *, force: bool = False, dry_run: bool = False) -> Agent:
        """Save all that the agent has, then remove it."""
        return self.retire_many([name], force=force, dry_run=dry_run)[0]

    @_public
    def retire_many(
        self, names: Iterable[str], *, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        from agenthome.lifecycle import retire

        return retire.batch(
            reachable_teams.split(self._sites(), _list(names)), force=force, dry_run=dry_run
        )

    @_public
    def retire_all(
        self, *, merged: bool = False, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        """Retire everyone or, with `merged`, the idle agents whose work is on main."""
        from agenthome.lifecycle import retire

        groups = reachable_teams.everyone(
            self._sites(), lambda site: retire.everyone(site, merged=merged)
        )
        return retire.batch(groups, force=force, dry_run=dry_run)

    @_public
    def restore(self, name: str) -> Agent:
        from agenthome.lifecycle import restore

        return restore.restore(self._site(name), name)

    @_public
    def refresh(
        self, names: Iterable[str] | None = None, *, force: bool = False, dry_run: bool = False
    ) -> list[Agent]:
        from agenthome.lifecycle import refresh

        return refresh.batch(self._groups(names, refresh.everyone), force=force, dry_run=dry_run)

    # Running

    @_public
    def up(self, names: Iterable[str] | None = None, *, dry_run: bool = False) -> list[Agent]:
        from agenthome.sessions import up_down

        groups = self._groups(names, up_down.startable).items()
        return [agent for site, some in groups for agent in up_down.up(site, some, dry_run=dry_run)]

    @_public
    def down(self, names: Iterable[str] | None = None) -> list[Agent]:
        from agenthome.sessions import up_down

        groups = self._groups(names, up_down.others).items()
        return [agent for site, some in groups for agent in up_down.down(site, some)]

    @_public
    def logs(self, name: str) -> str:
        """What the agent's window shows, or last showed."""
        from agenthome.sessions import up_down

        return up_down.logs(self._site(name), name)

    @_public
    def attach_command(self, name: str) -> list[str]:
        """The tmux command line that shows a running agent."""
        from agenthome.sessions import up_down

        return up_down.attach_command(self._site(name), name)

    @_public
    def command(self, name: str, argv: Iterable[PathLike]) -> Command:
        """How to run `argv` as the agent: give its `argv`, `cwd` and `env` to `subprocess`."""
        from agenthome.sessions import up_down

        return up_down.command(self._site(name), name, _list(argv))

    # Leases

    @_public
    def init_lease(self) -> Path:
        from agenthome.project import init

        return init.lease_file(self._site())

    @_public
    def check_lease(
        self, name: str | None = None, *, base: str | None = None, staged: bool = False
    ) -> LeaseCheck:
        from agenthome.project import lease_commands

        return lease_commands.lease_check(self._site(name), name, base, staged=staged)

    @_public
    def reset_lease(self, name: str) -> Reset:
        from agenthome.lifecycle import reset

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
        from agenthome.tasks import assign

        paths = None if allow is None else _list(allow)
        return assign.assign(self._site(name), name, goal, _list(outputs), _list(checks), paths)

    @_public
    def cancel(self, name: str) -> bool:
        """Drop an agent's task. False if it had none."""
        from agenthome.tasks import assign

        return assign.cancel(self._site(name), name)

    @_public
    def done(self, note: str = "") -> Done:
        """Signal the end of a task. The team must have been opened from the agent's home."""
        from agenthome.state import permissions
        from agenthome.tasks import verify

        return verify.done(site := self._site(), permissions.at_home(site), note)

    @_public
    def verify(self, name: str) -> Report:
        from agenthome.tasks import verify

        return verify.verify(self._site(name), name)

    @_public
    def wait(
        self, names: Iterable[str], *, any: bool = False, timeout: float | None = None
    ) -> Waited:
        from agenthome.tasks import task_state

        who = [(self._site(name), name) for name in _list(names)]
        return task_state.wait(who, any_one=any, timeout=timeout)

    @_public
    def conflicts(self) -> list[Conflict]:
        from agenthome.landing import conflicts

        reached = self._sites()
        return [found for site in reached[1:] or reached for found in conflicts.forecast(site)]

    @_public
    def sync(self, name: str) -> Merged:
        from agenthome.landing import sync

        return sync.sync(self._site(name), name)

    @_public
    def land(self, name: str, *, squash: bool = False, dry_run: bool = False) -> Merged:
        from agenthome.landing import land

        site = self._site(name)
        return land.preview(site, name) if dry_run else land.land(site, name, squash=squash)

    # Credentials

    @_public
    def set_secret(self, name: str, key: str, value: str) -> None:
        from agenthome.credentials import edit_secrets

        edit_secrets.put(self._site(name), name, key, value)

    @_public
    def secrets(self, name: str) -> list[str]:
        """The names of an agent's secrets."""
        from agenthome.credentials import edit_secrets

        return edit_secrets.names(self._site(name), name)

    @_public
    def remove_secret(self, name: str, key: str) -> None:
        from agenthome.credentials import edit_secrets

        edit_secrets.remove(self._site(name), name, key)

    @_public
    def access(self, name: str, *, remote: str | None = None, timeout: float = 30) -> Access:
        from agenthome.credentials import access
        from agenthome.sessions import up_down

        return access.check(site := self._site(name), up_down.verified(site, name), remote, timeout)

    # The project

    @_public
    def init(self) -> Path:
        from agenthome.project import init

        return init.settings_file(self._site())

    @_public
    def review_trust(self) -> Trust:
        """The project's settings that need approval, and whether they have it."""
        from agenthome.state import trust

        return trust.review(self._site())

    @_public
    def trust(self, *, expect: str | None = None) -> Trust:
        """Approve those settings; with `expect`, only if they still have that digest."""
        from agenthome.state import permissions, trust

        permissions.require_person(site := self._site(), "approve a project's commands")
        return trust.approve(site, expect)

    @_public
    def doctor(self, *, fix: bool = False) -> Diagnosis:
        from agenthome.project import doctor

        return doctor.examine(self._sites(), fix=fix)

    @_public
    def gc(self, *, older_than: float = 30, dry_run: bool = False) -> list[Collected]:
        """List the archives, and destroy those older than this many days."""
        from agenthome.archive import gc

        return [a for site in self._sites() for a in gc.collect(site, older_than, dry_run=dry_run)]

    @_public
    def fill_spares(self, count: int) -> int:
        from agenthome.workspace import spares

        return spares.fill(self._sites()[-1], count)

    @_public
    def clear_spares(self) -> int:
        from agenthome.workspace import spares

        return sum(spares.clear(site) for site in self._sites() if site.has_repo)

    @_public
    def blueprints(self) -> list[Listing]:
        from agenthome.blueprint import lookup

        return lookup.listings(self._site())

    @_public
    def blueprint(self, reference: PathLike) -> Blueprint:
        """Load and check a blueprint, by its name or its folder."""
        from agenthome.blueprint import lookup

        site = self._site()
        return lookup.warn_of_bad_skills(site, lookup.find(site, os.fspath(reference)))

    @_public
    def new_blueprint(self, name: str) -> Path:
        from agenthome.blueprint import scaffold

        return scaffold.new(self._site(), name)

    def _sites(self) -> list[Site]:
        return reachable_teams.reachable(self._place, self._progress)

    def _site(self, name: str | None = None) -> Site:
        return (
            Site(self._place, self._progress)
            if name is None
            else reachable_teams.owner(self._sites(), name)
        )

    def _groups(
        self, names: Iterable[str] | None, everyone: Callable[[Site], list[str]]
    ) -> dict[Site, list[str]]:
        if names is None:
            return reachable_teams.everyone(self._sites(), everyone)
        return reachable_teams.split(self._sites(), _list(names))
