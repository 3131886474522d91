"""Deleting folders. Every such deletion goes through this module.

A folder is first moved away with a single rename, so a kill never leaves half of it in place.
Callers must first check that the folder belongs to agenthome, and save what it contains.
"""

import errno
import glob
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from agenthome.util import files

TRASH_PREFIX = ".agenthome-trash-"
STUCK_HINT = (
    "Delete it yourself, with sudo if needed; a container often leaves files that root owns."
)

_STUCK = ".stuck"

# `find` does not follow links or enter other filesystems. Read-only folders need a second try,
# after a chmod. A folder that still cannot be deleted is renamed to end in `.stuck`.
_ERASE = f"""
erase() {{ find "$1" -xdev -depth -delete; }}
for folder; do
    erase "$folder" && continue
    find "$folder" -xdev -type d -exec chmod u+rwx {{}} \\;
    erase "$folder"
    case $folder in *{_STUCK}) continue ;; esac
    [ ! -e "$folder" ] || mv "$folder" "$folder.$${_STUCK}"
done
"""


def discard(store: Path, path: Path) -> None:
    """Delete a file or a link, or move a folder to the trash. `empty` then frees the space."""
    aside = path.with_name(TRASH_PREFIX + path.name)
    if os.path.lexists(aside):
        _erase_in_place(store, aside)
    if not files.is_real_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        (store / "trash").mkdir(exist_ok=True)
        path.rename(store / "trash" / files.random_hex())
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.ENOSPC, errno.EDQUOT):
            raise
        path.rename(aside)
        _erase_in_place(store, aside)


def empty(store: Path, *, wait: bool = False) -> None:
    """Delete everything in the trash, including what a killed command left there."""
    entries = list(store.glob("trash/*"))
    # A link points to a stuck folder on another filesystem. Keep it while that folder exists.
    if to_delete := [path for path in entries if not path.is_symlink() or not path.exists()]:
        _erase(to_delete, wait=wait)


def erase(folder: Path) -> list[Path]:
    """Delete a folder that has the store, and so the trash, in it. Returns what is stuck."""
    aside = folder.with_name(TRASH_PREFIX + folder.name)
    _erase([aside], wait=True)  # A kill may have left it.
    if folder.exists():
        folder.rename(aside)
        _erase([aside], wait=True)
    return sorted(aside.parent.glob(f"{glob.escape(aside.name)}.*{_STUCK}"))


def has_remains(folder: Path) -> bool:
    """Whether `erase` has anything to do."""
    return folder.exists() or folder.with_name(TRASH_PREFIX + folder.name).exists()


def stuck(store: Path) -> list[Path]:
    """What an earlier attempt could not delete."""
    return sorted(path.resolve() for path in store.glob(f"trash/*{_STUCK}") if path.exists())


def stuck_message(path: Path) -> str:
    return f"the trash cannot be emptied: {path} holds files that you may not delete"


def warnings(store: Path) -> list[str]:
    return [f"{stuck_message(path)}. {STUCK_HINT}" for path in stuck(store)]


def _erase_in_place(store: Path, aside: Path) -> None:
    """Delete a folder that cannot be moved to the trash. If it is stuck, link to it from there."""
    _erase([aside], wait=True)
    for leftover in aside.parent.glob(f"{glob.escape(aside.name)}.*{_STUCK}"):
        with suppress(OSError):
            if leftover not in stuck(store):
                files.link(store / "trash" / f"{files.random_hex()}{_STUCK}", leftover)


def _erase(paths: list[Path], *, wait: bool) -> None:
    script = _ERASE if wait else f"({_ERASE}) &"
    quiet = subprocess.DEVNULL  # Reading from a pipe would wait for the background job.
    subprocess.run(
        ["sh", "-c", script, "agenthome-trash", *paths],
        cwd=os.sep,
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=not wait,
    )
