"""Where new homes go. A home that exists never moves, since its record has its path."""

import os
from pathlib import Path

from agenthome.git import layout
from agenthome.project import locate
from agenthome.project.config import DEFAULT_HOMES
from agenthome.project.context import Context
from agenthome.project.locate import Place
from agenthome.project.store import identity, records
from agenthome.util.value import Value

_SUFFIX = "-agents"


class Homes(Value):
    path: Path
    why_here: str = ""
    """Set if this is not where a user would look for them."""


def choose(context: Context) -> Homes:
    place, root = context.place, context.root
    if of_project := context.project_settings.get("homes_dir"):
        folder = locate.real_path(of_project, root)
        # Every clone reads a committed `../NAME-agents`, so two in one folder would share it.
        is_beside = folder.parent == root.parent and folder.name.endswith(_SUFFIX)
        if is_beside and _is_anothers(place, folder):
            return Homes(_default(place, root).path, f"{folder} has another repo's homes")
        return Homes(folder)
    of_user = context.user_settings.get("homes_dir")
    if of_user or place.outside or not place.common:
        return Homes(locate.real_path(of_user or DEFAULT_HOMES, place.outside or root))
    return _default(place, root)


def _default(place: Place, root: Path) -> Homes:
    import platformdirs

    name = root.name.removesuffix(".git")
    beside = locate.real_path(root.parent / f"{name}{_SUFFIX}")
    why_not = _why_unfit(place, beside)
    if not why_not:
        return Homes(beside)
    first = platformdirs.user_data_path("agenthome") / "homes"
    first /= f"{name[:100]}-{locate.fingerprint(place.store)[:8]}"
    folder, number = first, 1
    while _is_anothers(place, folder):  # An earlier repo at this path has left its homes.
        number += 1
        folder = first.with_name(f"{first.name}-{number}")
    return Homes(locate.real_path(folder), why_not)


def _why_unfit(place: Place, folder: Path) -> str:
    if checkout := next(filter(layout.git_dir_of, folder.parents), None):
        return f"{folder} would be inside the checkout {checkout}"
    if not os.path.lexists(folder):
        return "" if os.access(folder.parent, os.W_OK) else f"{folder.parent} cannot be written"
    if folder.is_dir() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return f"{folder} cannot be written"
    if _is_anothers(place, folder):
        return f"{folder} has another repo's homes"
    return "" if _is_for_homes(folder) else f"{folder} is in use for something else"


def _is_for_homes(folder: Path) -> bool:
    if not folder.is_dir() or os.path.lexists(folder / ".git"):
        return False
    # Listed first: a team marks the folder before it puts a home there.
    is_empty = not any(folder.glob("[!.]*")) and folder.stat().st_uid == os.getuid()
    return is_empty or (folder / identity.FOLDER).is_dir() or any(folder.glob(f"*/{identity.FILE}"))


def _is_anothers(place: Place, folder: Path) -> bool:
    """Homes are told apart by id, since a new clone can have the path of a repo that has gone."""
    homes = [home for home in folder.glob("*") if os.path.isfile(home / identity.FILE)]
    owners = {owner.id: home for home in homes if (owner := identity.read(home))}
    if owners and any(record.id in owners for record in records.readable(place.store)):
        return False
    # Look again, since one of ours may have retired between those two readings.
    has_other_homes = any(os.path.isfile(home / identity.FILE) for home in owners.values())
    stores = {team.store for team in locate.teams_with_homes_in(folder)}
    return has_other_homes or (bool(stores) and place.store not in stores)
