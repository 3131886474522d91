"""Finding the team from a folder. No git process runs, so `team path` is quick."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import layout
from agenthome.project.config import DEFAULT_HOMES
from agenthome.project.store import identity, records
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.value import Value

_STORE_WITHOUT_REPO = f"{DEFAULT_HOMES}/{identity.FOLDER}"


class Place(Value):
    """Where a command runs, and where its team is stored."""

    start: Path
    store: Path
    common: Path | None = None
    """Git's common dir; None for a team with no repo."""
    checkout: Path | None = None
    """The top of the checkout that `start` is in."""
    home: Path | None = None
    """The home that `start` is in."""
    outside: Path | None = None
    """The folder, outside the repo, that this team was reached from."""
    is_named: bool = False
    """Whether the caller named the folder, and did not just happen to be in it."""


class _Repo(Value):
    """A repo whose agents have their homes in a folder outside it."""

    path: Path
    homes: tuple[Path, ...] = ()
    """Those that were added from that folder, but are not below it."""


# In the store of a folder outside any repo: each repo that `--repo` has named there.
_LINKED = Stored("repos/{}.json", _Repo, "Run `agenthome doctor`.")
# In a `homes_dir`: each team that has its homes there.
_MARK = Stored(identity.FOLDER + "/teams/{}.json", _Repo, "Delete it.")


def real_path(path: str | os.PathLike[str], base: Path | None = None) -> Path:
    """The real, absolute form of a path that a user gave."""
    try:
        return _as_on_disk(Path(os.path.realpath((base or Path()) / os.path.expanduser(path))))
    except (OSError, ValueError) as error:
        message = f"'{path}' cannot be used: {error}"
        raise InputError("no_folder", message, "Give a different path.") from None


def open_at(path: str | os.PathLike[str], repo: str | os.PathLike[str] | None) -> Place:
    """Find the team for a command run in `path`. If `repo` is given, find that repo's team."""
    place = locate(real_path(path))
    if repo is not None:
        place = _of_repo(real_path(repo, place.start), place)
    return place.replace(is_named=repo is not None or os.fspath(path) != os.curdir)


def locate(start: Path) -> Place:
    if not start.is_dir():
        raise InputError("no_folder", f"{start} is not a folder", "Check the path.")
    if home := identity.enclosing_home(start):
        return _in_home(home, start)
    if place := _from_homes_folder(start, start) or _in_repo(start):
        return place
    if not (start / _STORE_WITHOUT_REPO).exists():
        for parent in start.parents:
            if place := _from_homes_folder(parent, start):
                return place
    return Place(start, start / _STORE_WITHOUT_REPO)


def root_without_repo(place: Place) -> Path:
    """The folder that a team with no repo was started in."""
    return place.store.parents[2]


def remember_repo(place: Place, homes: Iterable[Path]) -> None:
    """Let later commands in the outside folder find the agents made there with `--repo`."""
    if place.outside:
        elsewhere = (home for home in homes if not home.is_relative_to(place.outside))
        known = tuple(sorted({*added_from(place), *elsewhere}))
        repo = _Repo(place.checkout or place.start, known)
        _LINKED.save(place.outside / _STORE_WITHOUT_REPO, repo, fingerprint(place.store))


def forget_repo(place: Place) -> None:
    if place.outside:
        _LINKED.delete(place.outside / _STORE_WITHOUT_REPO, fingerprint(place.store))


def added_from(place: Place) -> tuple[Path, ...]:
    """The homes that were added from the outside folder, and are somewhere else."""
    if not place.outside:
        return ()
    repo = _LINKED.load(place.outside / _STORE_WITHOUT_REPO, fingerprint(place.store))
    return repo.homes if repo else ()


def linked_repos(place: Place) -> list[Place]:
    """The repos that agents were added to from this folder, with `--repo`."""
    return [_of_repo(team.start, place) for team in _existing(_LINKED.load_all(place.store))]


def remember_homes_folder(place: Place, homes: Path, root: Path) -> None:
    """Let commands run in a `homes_dir` outside the checkout find the team."""
    if not has_mark_of(place, homes):
        _MARK.save(homes, _Repo(root), fingerprint(place.store))


def has_mark_of(place: Place, homes: Path) -> bool:
    return _MARK.path(homes, fingerprint(place.store)).exists()


def forget_homes_folder(place: Place, homes: Path) -> None:
    _MARK.delete(homes, fingerprint(place.store))
    files.remove_if_empty(*_MARK.path(homes).parents[:2])


def is_marked_for_homes(folder: Path) -> bool:
    return os.path.isdir(_MARK.path(folder).parent)


def teams_with_homes_in(folder: Path) -> list[Place]:
    """The teams that have marked a folder as the one for their homes, and still exist."""
    return _existing(_MARK.load_all(folder))


def fingerprint(store: Path) -> str:
    """A short name for a team that no other team on this machine has."""
    import hashlib

    return hashlib.sha256(os.fsencode(store)).hexdigest()[:16]


def _existing(repos: list[_Repo]) -> list[Place]:
    return [place for repo in repos if repo.path.is_dir() and (place := _in_repo(repo.path))]


def _as_on_disk(path: Path) -> Path:
    """The path with each name in the letter case that it has on disk.

    A case-insensitive disk accepts any case, but agenthome compares paths as text.
    """
    spelled = Path(path.anchor)
    for name in path.parts[1:]:
        if name != name.swapcase() and os.path.lexists(spelled / name.swapcase()):
            with suppress(OSError):
                if name not in (names := os.listdir(spelled)) and os.path.lexists(spelled / name):
                    name = next((entry for entry in names if entry.lower() == name.lower()), name)
        spelled /= name
    return spelled


def _of_repo(repo: Path, origin: Place) -> Place:
    """The team of `repo`, as reached from `origin`."""
    place = locate(repo)
    if place.common is None:
        raise InputError("not_a_repo", f"{repo} is not in a git repo", "Check the path.")
    return place.replace(outside=None if origin.common else root_without_repo(origin))


def _in_home(home: Path, start: Path) -> Place:
    """The home's own team, so that a submodule or a clone in a home never gets another."""
    owner, outer_repo = identity.read(home), _in_repo(home.parent)
    if owner and owner.store.is_dir() and (owner.home == home or outer_repo is None):
        return Place(start, owner.store, owner.common, home=home)
    place = outer_repo or Place(start, home.parent / identity.FOLDER)
    return place.replace(start=start, home=home)


def _from_homes_folder(folder: Path, start: Path) -> Place | None:
    """The team whose `homes_dir` is `folder`, for a command that runs in it or below it."""
    if not is_marked_for_homes(folder):
        return None
    if layout.git_dir_of(folder) or (folder / _STORE_WITHOUT_REPO).exists():
        return None
    # A folder that also holds the repo, such as `~/code`, has other things below it.
    teams = [team for team in teams_with_homes_in(folder) if _still_uses(team, folder)]
    places = [team for team in teams if folder == start or not team.start.is_relative_to(folder)]
    if len(places) > 1:
        hint = "Run this in one of them, or in an agent's home."
        raise InputError("several_repos", f"{folder} holds the homes of several repos", hint)
    return places[0].replace(start=start) if places else None


def _still_uses(team: Place, folder: Path) -> bool:
    """The repo that marked the folder may have moved, and another may have its path now."""
    if not any(folder.glob(f"*/{identity.FILE}")):
        return True
    return any(record.home.parent == folder for record in records.readable(team.store))


def _in_repo(start: Path) -> Place | None:
    for level in (start, *start.parents):
        if git_dir := layout.git_dir_of(level):
            common = layout.common_dir_of(git_dir)
            if not layout.is_git_dir(common):
                raise InputError(
                    "not_a_repo",
                    f"{level / '.git'} points at {git_dir}, which is not a git repo",
                    "If the repo was moved, run `git worktree repair` in it.",
                )
            return Place(start, common / "agenthome", common, level)
        if layout.is_git_dir(level):
            return Place(start, level / "agenthome", level)
    return None
