"""Making a task's id from a list's. It is part of the names of workers, branches and files."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from agenthome.backlog import definition
from agenthome.util.text import slug

_COMMON_NAMES = ("tasks", "task", "todo", "prd", "issues", "plan")


class FreeIds:
    """Hands out ids that no task has, in either case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._repeats = set(map(str.lower, taken)), Counter[str]()

    def prefix_for(self, labels: list[str], path: Path) -> str:
        """Nothing, unless another task has one of these ids. Then the list's name."""
        name = slug(path.parent.name if path.stem.lower() in _COMMON_NAMES else path.stem, 16)
        prefix, number = "", 1
        while any(_fitted(prefix + label).lower() in self._taken for label in labels):
            prefix, number = f"{name or 'list'}{number if number > 1 else ''}-", number + 1
        return prefix

    def take(self, prefix: str, label: str | None, title: str) -> str:
        task_id = stem = _fitted(prefix + label) if label else slug(title) or "task"
        while task_id.lower() in self._taken:
            self._repeats[stem] += 1
            task_id = _fitted(f"{stem}_{self._repeats[stem] + 1}")
        self._taken.add(task_id.lower())
        return task_id


def _fitted(label: str) -> str:
    """`1.1` becomes `1-1`. An id that is too long loses its middle, and keeps its number."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", label).strip("-_") or "task"
    if len(plain) <= definition.MAX_ID:
        return plain
    digest = hashlib.sha256(plain.encode()).hexdigest()[:4]
    return f"{plain[:16].rstrip('-')}-{digest}-{plain[-12:].lstrip('-')}"
