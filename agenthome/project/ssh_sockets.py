"""The folder for the sockets through which our `ssh` commands share a connection."""

import os
import stat
from pathlib import Path

# On macOS a socket's path must be under 104 bytes, and ssh needs 58 of them. So neither the home
# nor TMPDIR will do, since either can be of any length.
_PARENT = Path("/tmp")


def folder() -> Path | None:
    """Made if it is missing. None if it cannot be, or if it is not this user's alone."""
    path = _PARENT / f"agenthome-ssh-{os.geteuid()}"
    try:
        path.mkdir(mode=0o700, exist_ok=True)
        info = path.lstat()
    except OSError:
        return None
    is_private = info.st_uid == os.geteuid() and not info.st_mode & 0o077
    return path if stat.S_ISDIR(info.st_mode) and is_private else None
