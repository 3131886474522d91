"""Mending what a worktree's move has broken: virtualenvs, and links. Tracked files are left alone.

A virtualenv has its own path in its scripts, and the project's path in an editable install.
"""

import os
import re
import stat
from pathlib import Path

from agenthome.errors import short_list
from agenthome.git import status
from agenthome.project.agent import Agent
from agenthome.util import files

_WITH_PATHS = (
    *("pyvenv.cfg", "bin/*"),
    *(f"lib/*/site-packages/{name}" for name in ("*.pth", "*.egg-link", "*editable*.py")),
    "lib/*/site-packages/*.dist-info/direct_url.json",
)
_LARGEST_SCRIPT = 1 << 20


def update(agent: Agent, old: Path) -> None:
    root, tracked = agent.worktree, status.tracked(agent.worktree)
    mended = []

    def skip(path: str, info: os.stat_result) -> bool:
        """A submodule is tracked as one path."""
        is_closed = stat.S_ISDIR(info.st_mode) and not os.access(root / path, os.R_OK | os.W_OK)
        return is_closed or path in tracked or os.path.basename(path) == ".git"

    for path, info in files.walk(root, skip):
        if stat.S_ISLNK(info.st_mode):
            if _update_link(root, old, path):
                mended.append(path)
        elif os.path.basename(path) == "pyvenv.cfg":
            venv = (root / path).parent
            found = [file for pattern in _WITH_PATHS for file in venv.glob(pattern)]
            # Through a link, `lib` may be shared with another checkout.
            found = [file for file in found if file.parent.resolve() == file.parent]
            untracked = (file for file in found if str(file.relative_to(root)) not in tracked)
            if [file for file in untracked if _update_text(file, old, root)]:
                mended.append(str(venv.relative_to(root)))
    if mended:
        agent.note(f"updated the paths in {short_list(sorted(mended))}")


def _update_link(root: Path, old: Path, path: str) -> bool:
    """An absolute link into the worktree has broken, and so has a relative link out of it."""
    target = os.readlink(root / path)
    led_to = Path(os.path.normpath((old / path).parent / target))
    stays_inside = not os.path.normpath(Path(path).parent / target).startswith("../")
    if not os.path.isabs(target) and stays_inside:
        return False
    wanted = root / led_to.relative_to(old) if led_to.is_relative_to(old) else led_to
    if wanted == Path(os.path.normpath(target)):
        return False
    files.link(root / path, wanted)
    return True


def _update_text(file: Path, old: Path, new: Path) -> bool:
    info = file.lstat()
    if not stat.S_ISREG(info.st_mode) or info.st_size > _LARGEST_SCRIPT:
        return False
    text, paths = file.read_bytes(), (os.fsencode(new), os.fsencode(old))
    # The new path is matched too, so that a second run leaves it alone if it contains the old one.
    pattern = rb"(?<![\w.-])(%s)(?![\w.-])" % b"|".join(map(re.escape, paths))
    updated = re.sub(pattern, lambda match: paths[0], text)
    if updated == text or b"\0" in text:
        return False
    with files.atomic_write(file) as output:
        output.write(updated)
        os.fchmod(output.fileno(), stat.S_IMODE(info.st_mode))
    return True
