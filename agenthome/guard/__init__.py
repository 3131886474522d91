"""Stopping an agent's slips: the fence in its home, git hooks, and the write-time hook."""

import os
import sys
from pathlib import Path

from agenthome.store import files

# Unswayed by PYTHONPATH, by files in the current folder, and by the locale.
PYTHON_FLAGS = ("-EP", "-Xutf8")


def python_command(module: str) -> list[str]:
    return [sys.executable, *PYTHON_FLAGS, "-m", module]


def note_python(store: Path) -> None:
    """Hooks read the interpreter's path from one file, so a reinstall has one thing to mend."""
    if _noted_python(store) != sys.executable:
        files.write(store / "python", f"{sys.executable}\n")


def has_python(store: Path) -> bool:
    return os.access(_noted_python(store), os.X_OK)


def _noted_python(store: Path) -> str:
    return os.fsdecode(files.read(store / "python") or b"").removesuffix("\n")
