"""The teams that a command can reach. A folder outside any repo can have agents in several."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome.errors import AgenthomeError, InputError, short_list
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.locate import Place
from agenthome.project.store import identity, records
from agenthome.results.progress import Progress

if TYPE_CHECKING:
    from agenthome.project.site import Sites


class Teams:
    def __init__(self, place: Place, progress: Progress | None, sites: "Sites") -> None:
        self.here = Context(place, progress, sites).upgrade_store()
        """The team of the folder that the command runs in."""

    @cached_property
    def all(self) -> list[Context]:
        here = self.here
        linked = [] if here.has_repo else locate.linked_repos(here.place)
        return [here, *(Context(place, here.emit, here.sites).upgrade_store() for place in linked)]

    @property
    def with_repos(self) -> list[Context]:
        """The teams that have a repo. If none has, the local team, which raises `not_a_repo`."""
        return self.all[1:] or self.all

    @property
    def only(self) -> Context:
        """The team for a command that names no agent, and is about one repo."""
        if len(self.with_repos) > 1:
            hint = "Run it inside one of them, or put `-C DIR` before the command."
            raise InputError("several_repos", "this folder has agents of several repos", hint)
        return self.with_repos[0]

    def of(self, name: str, *, to_restore: bool = False) -> Context:
        """The team that has this agent, live or else retired. If none has, the local team."""
        found = self.all
        if len(found) > 1:
            live = [team for team in self.all if team.has_agent(name)]
            known = [t for t in self.all if t in live or records.has_archive(t.store, name)]
            found = (live if live and not to_restore else known) or [self.here]
        roots = [team.root for team in found] if len(found) > 1 else self._with_own(found[0], name)
        if len(roots) > 1:
            message = f"'{name}' is an agent of several teams: {short_list(roots)}"
            hint = "Put `-C DIR` before the command, with the one that you mean."
            raise InputError("ambiguous", message, hint)
        return found[0]

    def select(
        self, names: Sequence[str] | None, default: Callable[[Context], list[str]]
    ) -> list[tuple[Context, str]]:
        """Each named agent once, with its team. If `names` is None, `default` picks the agents."""
        if names is None:
            return [(team, name) for team in self.all for name in default(team)]
        return [(self.of(name), name) for name in {name.lower(): name for name in names}.values()]

    def mask_secrets_in(self, error: AgenthomeError) -> None:
        """An error may quote a file name or git's output, which can contain any agent's secret."""
        from agenthome.project.store import secrets

        with suppress(OSError, AgenthomeError):
            for team in self.all:
                secrets.mask_error(error, secrets.of_team(team.store))

    def _with_own(self, team: Context, name: str) -> list[Path]:
        """An agent that has wandered into another repo may well mean its own teammate."""
        own = None if self.here.place.is_named else identity.in_environment()
        if own is None or own.store == team.store or not team.has_agent(name):
            return []
        teammate = records.find(own.store, name)
        return [teammate.root, team.root] if teammate else []
