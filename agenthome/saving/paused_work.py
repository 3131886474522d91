"""The files in which git keeps a paused merge, rebase or cherry-pick, and the commits they name."""

import re
from collections.abc import Iterable
from pathlib import Path

NAMES = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG"),
    *("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)
"""The files and folders, at the top of a git dir."""


def ids_in(paths: Iterable[Path]) -> list[str]:
    """What may be an object's id in these files, or in these folders' own. Some may not be."""
    inside = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
    text = "\n".join(file.read_text("latin-1") for file in inside if file.is_file())
    return re.findall(r"\b[0-9a-f]{7,64}\b", text)
