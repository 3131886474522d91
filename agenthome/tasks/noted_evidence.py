"""Reading a land's evidence back from its git note, if it was killed before it closed the task."""

import re
from pathlib import Path
from typing import get_args

from agenthome.git.runner import git
from agenthome.results import Evidence

REF = "refs/notes/agenthome"


def find(repo: Path, work: str, main: str) -> Evidence | None:
    """The evidence with which an agent's commit reached `main`. None if no note there names it."""
    search = ("log", "-1", f"--notes={REF}", "--format=%N", f"--grep=Work: {work}")
    note = git(repo, *search, main, "--not", f"{work}^@", "--", check=False).text
    values = "|".join(get_args(Evidence))
    found = re.findall(rf"^Evidence: ({values})\n(?:.+\n)*Work: {work}$", note, re.MULTILINE)
    return found[-1] if found else None
