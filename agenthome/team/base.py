"""What all of `Team`'s methods share."""

import os
from collections.abc import Callable, Iterable
from functools import wraps
from types import FunctionType
from typing import Self

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import sites
from agenthome.project import locate
from agenthome.project.reachable_teams import Teams
from agenthome.results.progress import Progress

PathLike = str | os.PathLike[str]


class Base:
    def __init_subclass__(cls) -> None:
        for name, member in vars(cls).items():
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _with_public_errors(member))

    def __init__(self, where: locate.Place, progress: Progress | None) -> None:
        """Use `Team.open`."""
        self._place, self._progress = where, progress

    @classmethod
    def open(
        cls, path: PathLike = ".", *, repo: PathLike | None = None, progress: Progress | None = None
    ) -> Self:
        """Open the team that a command run in `path` would find.

        With `repo`, open that repo's team instead, as `--repo` does.
        """
        with disk_errors():
            return cls(locate.open_at(path, repo), progress)

    def _teams(self) -> Teams:
        """Each call gets a new `Teams`, so that it reads the current settings."""
        return Teams(self._place, self._progress, sites)


def _with_public_errors(method: Callable[..., object]) -> Callable[..., object]:
    """Turn disk errors into `AgenthomeError`s, and mask any secrets in an error's text."""

    @wraps(method)
    def wrapper(team: Base, /, *args: object, **kwargs: object) -> object:
        try:
            with disk_errors():
                return method(team, *args, **kwargs)
        except AgenthomeError as error:
            team._teams().mask_secrets_in(error)
            raise

    return wrapper


def as_tuple(items: Iterable[PathLike]) -> tuple[str, ...]:
    """A single string counts as one item, not as a sequence of characters."""
    return (items,) if isinstance(items, str) else tuple(os.fspath(item) for item in items)


def optional_tuple(items: Iterable[PathLike] | None) -> tuple[str, ...] | None:
    return None if items is None else as_tuple(items)


def optional_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)
