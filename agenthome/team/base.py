"""What all of `Team`'s methods share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import sites
from agenthome.project.locate import Place
from agenthome.project.reachable_teams import Teams
from agenthome.results.progress import Progress

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T", bound="Base")
PathLike = str | os.PathLike[str]


def public(method: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[T, P], R]:
    """Turn disk errors into `AgenthomeError`s, and mask any secrets in an error's text."""

    @wraps(method)
    def wrapper(team: T, /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            with disk_errors():
                return method(team, *args, **kwargs)
        except AgenthomeError as error:
            team._teams().mask_secrets_in(error)
            raise

    return wrapper


def as_list(items: Iterable[PathLike]) -> list[str]:
    """A single string counts as one item, not as a sequence of characters."""
    return [os.fspath(item) for item in ([items] if isinstance(items, str) else items)]


def optional_list(items: Iterable[PathLike] | None) -> list[str] | None:
    return None if items is None else as_list(items)


def optional_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


class Base:
    def __init__(self, where: Place, progress: Progress | None) -> None:
        """Use `Team.open`."""
        self._place, self._progress = where, progress

    @classmethod
    def open(
        cls, path: PathLike = ".", *, repo: PathLike | None = None, progress: Progress | None = None
    ) -> Self:
        """Open the team that a command run in `path` would find.

        With `repo`, open that repo's team instead, as `--repo` does.
        """
        from agenthome.project import locate

        with disk_errors():
            return cls(locate.open_at(path, repo), progress)

    def _teams(self) -> Teams:
        """Each call gets a new `Teams`, so that it reads the current settings."""
        return Teams(self._place, self._progress, sites)
