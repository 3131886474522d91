"""The teams that a command can reach. A folder outside any repo can have agents in several."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from agenthome.errors import AgenthomeError, InputError
from agenthome.progress import Progress
from agenthome.state import agents, locate, secrets
from agenthome.state.context import Context
from agenthome.state.locate import Place


class Teams:
    def __init__(self, place: Place, progress: Progress | None) -> None:
        self.here = Context(place, progress)
        """The team of the folder that the command runs in."""

    @cached_property
    def all(self) -> list[Context]:
        linked = [] if self.here.has_repo else locate.linked_repos(self.here.place)
        return [self.here, *(Context(place, self.here.emit) for place in linked)]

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

    def of(self, name: str) -> Context:
        """The team that has this agent, live or retired. If none has, the local team."""
        if len(self.all) == 1:
            return self.here
        live = (team for team in self.all if agents.exists(team.store, name))
        archives = f"archives/{agents.check_name(name).lower()}.*"
        retired = (team for team in self.all if any(team.store.glob(archives)))
        return next(live, None) or next(retired, self.here)

    def select(
        self, names: Sequence[str] | None, default: Callable[[Context], list[str]]
    ) -> list[tuple[Context, str]]:
        """Each named agent once, with its team. If `names` is None, `default` picks the agents."""
        if names is None:
            return [(team, name) for team in self.all for name in default(team)]
        return [(self.of(name), name) for name in {name.lower(): name for name in names}.values()]

    def mask_secrets_in(self, error: AgenthomeError) -> None:
        """An error may quote a file name or git's output, which can contain any agent's secret."""
        with suppress(OSError, AgenthomeError):
            for team in self.all:
                secrets.mask_error(error, secrets.of_team(team.store))
