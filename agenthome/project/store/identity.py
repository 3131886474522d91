"""The file that says whose home a folder is, and where it was made."""

import os
from pathlib import Path

from agenthome.project.store.stored import Stored
from agenthome.util.value import Value

FOLDER = ".agenthome"
FILE = f"{FOLDER}/identity.json"
SECRETS = f"{FOLDER}/secrets"
HOOKS_TOP = f"{FOLDER}/agenthome"
# The guard tells its own hooks from the project's by this ending, also those stored earlier.
HOOKS = f"{HOOKS_TOP}/guard/hooks"
LAUNCH = f"{FOLDER}/launch.json"
RUNTIME = f"{FOLDER}/runtime"


class Identity(Value):
    """Whose home a folder is, and which team it belongs to."""

    id: str
    name: str
    profile: str
    home: Path
    store: Path
    common: Path | None = None


_IDENTITY = Stored(FILE, Identity, None, mode=0o600)


def read(home: Path) -> Identity | None:
    """The identity in a folder; None if the file is missing or unreadable."""
    try:
        return _IDENTITY.load(home)
    except OSError:
        return None


def in_environment() -> Identity | None:
    """The agent whose environment this process has."""
    home = os.environ.get("AGENTHOME_HOME")
    return read(Path(home)) if home else None


def write(identity: Identity) -> None:
    (identity.home / FOLDER).mkdir(mode=0o700, exist_ok=True)
    _IDENTITY.save(identity.home, identity)


def enclosing_home(path: Path) -> Path | None:
    return next((f for f in (path, *path.parents) if os.path.isfile(f / FILE)), None)
