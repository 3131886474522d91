"""The one gate through which folders are deleted.

A folder leaves its place by a single rename, so a kill never leaves half of it there. Callers
must first prove that it is ours, and save whatever it holds.
"""

import errno
import glob
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from agenthome.util import files

ASIDE = ".agenthome-trash-"
REMEDY = "Delete it with the rights that it needs; a container often leaves files that root owns."

_STUCK = ".stuck"

# `find` follows no link and enters no other filesystem. Read-only folders need a second try.
# What is still there after that gets a name that says so.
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
    """Take a file, a link or a folder out of its place. `empty` then frees the space."""
    aside = path.with_name(ASIDE + path.name)
    if os.path.lexists(aside):
        _erase_in_place(store, aside)
    if not files.is_real_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        (store / "trash").mkdir(exist_ok=True)
        path.rename(store / "trash" / files.token())
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.ENOSPC, errno.EDQUOT):
            raise
        path.rename(aside)
        _erase_in_place(store, aside)


def empty(store: Path, *, wait: bool = False) -> None:
    """Delete what was discarded, now or by a command that was killed."""
    found = list(store.glob("trash/*"))
    # A link records what is stuck on another filesystem, and stays for as long as that does.
    if doomed := [path for path in found if not path.is_symlink() or not path.exists()]:
        _erase(doomed, wait=wait)


def stuck(store: Path) -> list[Path]:
    """What an earlier attempt could not delete."""
    return sorted(path.resolve() for path in store.glob(f"trash/*{_STUCK}") if path.exists())


def cannot_delete(path: Path) -> str:
    return f"the trash cannot be emptied: {path} holds files that you may not delete"


def _erase_in_place(store: Path, aside: Path) -> None:
    """For a folder that cannot be moved to the store. If it is stuck, a link there says so."""
    _erase([aside], wait=True)
    for left in aside.parent.glob(f"{glob.escape(aside.name)}.*{_STUCK}"):
        with suppress(OSError):
            if left not in stuck(store):
                files.link(store / "trash" / f"{files.token()}{_STUCK}", left)


def _erase(paths: list[Path], *, wait: bool) -> None:
    script = _ERASE if wait else f"({_ERASE}) &"
    quiet = subprocess.DEVNULL
    subprocess.run(
        ["sh", "-c", script, "agenthome-trash", *paths],
        cwd=os.sep,
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=not wait,
        check=False,
    )
