"""The one gate through which folders are deleted.

A folder leaves its place by a single rename, so a kill never leaves half of it there. Callers
must first prove that it is ours, and save whatever it holds.
"""

import errno
import os
import subprocess
from pathlib import Path

from agenthome.store import files

ASIDE = ".agenthome-trash-"

# `find` follows no link and enters no other filesystem. Read-only folders need a second try.
_ERASE = """
erase() { find "$1" -xdev -depth -delete; }
for folder; do
    erase "$folder" || { find "$folder" -xdev -type d -exec chmod u+rwx {} \\; ; erase "$folder"; }
done
"""


def discard(store: Path, path: Path) -> None:
    """Take a file, a link or a folder out of its place. `empty` then frees the space."""
    aside = path.with_name(ASIDE + path.name)
    if os.path.lexists(aside):
        _erase([aside], wait=True)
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
        _erase([aside], wait=True)


def empty(store: Path) -> None:
    """Delete what was discarded, now or by a command that was killed, in the background."""
    if found := list(store.glob("trash/*")):
        _erase(found, wait=False)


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
