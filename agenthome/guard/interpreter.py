"""The Python that hooks and agents use to run agenthome."""

import os
import sys
from pathlib import Path

from agenthome.util import commands, files

# These make Python ignore PYTHONPATH, modules in the current folder, and the locale.
PYTHON_FLAGS = ("-EP", "-Xutf8")


def python_command(module: str) -> list[str]:
    return [sys.executable, *PYTHON_FLAGS, "-m", module]


def record_python(store: Path) -> None:
    """Save Python's path in the file that all hooks read. A reinstall changes only that file."""
    if _recorded_python(store) != sys.executable:
        files.write(store / "python", f"{sys.executable}\n")


def hook_python_works(store: Path) -> bool:
    """Whether the Python that the hooks use is there, and still has agenthome."""
    python = _recorded_python(store)
    if python == sys.executable and _is_installed():
        return True
    return commands.run([python, *PYTHON_FLAGS, "-c", "import agenthome.guard.commit_hook"]).ok


def _is_installed() -> bool:
    """Whether this process found agenthome in a way that the hooks' Python would too."""
    import_root = Path(__file__).parents[2]
    return "PYTHONPATH" not in os.environ and import_root != Path(sys.path[0]).absolute()


def _recorded_python(store: Path) -> str:
    return os.fsdecode(files.read(store / "python") or b"").removesuffix("\n")
