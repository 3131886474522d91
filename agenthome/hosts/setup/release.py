"""The files of this agenthome, and a name that changes when any of them does."""

import hashlib
from functools import cache
from pathlib import Path

from agenthome.project.blueprints import lookup
from agenthome.util import files
from agenthome.version import VERSION


def own_files() -> dict[str, Path]:
    """By their paths in an install."""
    folders = {
        "agenthome": Path(__file__).parents[2],
        "agenthome/project/blueprints/builtin": lookup.builtin(),
    }
    return {
        f"{prefix}/{path}": folder / path
        for prefix, folder in folders.items()
        for path, _ in files.walk(folder, lambda path, _: path.endswith("__pycache__"))
        if (folder / path).is_file()
    }


@cache
def name() -> str:
    """Installs from git can have one version number and different code."""
    hasher = hashlib.sha256()
    for path, source in sorted(own_files().items()):
        hasher.update(files.as_bytes(f"{path}\0") + source.read_bytes())
    return f"{VERSION}-{hasher.hexdigest()[:12]}"


def folder() -> str:
    """Where a host has this release, for a script that runs there."""
    return f"$data/releases/{name()}"
