"""The backlog on disk: a file for each task. Each change replaces one file, under one lock."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from agenthome.backlog.entry import Entry
from agenthome.errors import InputError, did_you_mean
from agenthome.state import jsonfile, locks, records
from agenthome.state.context import Context

_REPAIR = "Delete it, and add that task again if it is not done."
# Two changes within one tick of a filesystem's clock leave the folder with the same time.
_COARSEST_CLOCK_SECONDS = 2


class Reader:
    """Reads the backlog again and again, but opens only the files that have changed."""

    def __init__(self, context: Context) -> None:
        self._folder = _folder(context)
        self._files: dict[str, tuple[tuple[int, int], Entry]] = {}
        self._read_at, self._folder_time = 0.0, 0.0

    def has_changed(self) -> bool:
        folder_time = self._folder.stat().st_mtime if self._folder.is_dir() else 0.0
        is_recent = self._read_at < folder_time + _COARSEST_CLOCK_SECONDS
        return is_recent or folder_time != self._folder_time

    def entries(self) -> list[Entry]:
        """In the order that they were added."""
        if self._folder.is_dir() and self.has_changed():
            self._read_at, self._folder_time = time.time(), self._folder.stat().st_mtime
            known, self._files = self._files, {}
            for file in (f for f in os.scandir(self._folder) if f.name.endswith(".json")):
                version = (file.stat().st_ino, file.stat().st_mtime_ns)
                if file.name in known and known[file.name][0] == version:
                    self._files[file.name] = known[file.name]
                elif entry := jsonfile.load(Path(file), Entry, _REPAIR):
                    self._files[file.name] = (version, entry)
        return sorted((entry for _, entry in self._files.values()), key=lambda entry: entry.order)


def entries(context: Context) -> list[Entry]:
    return Reader(context).entries()


def find(context: Context, task_id: str) -> Entry | None:
    is_valid = records.NAME.fullmatch(task_id)
    return jsonfile.load(_path(context, task_id), Entry, _REPAIR) if is_valid else None


def save(context: Context, entry: Entry) -> None:
    """The caller holds the lock."""
    jsonfile.save(_path(context, entry.id), entry)


def update(context: Context, task_id: str, change: Callable[[Entry], Entry]) -> Entry:
    with locked(context):
        old = find(context, task_id)
        if old is None:
            raise unknown_task_error(task_id, ())
        if (new := change(old)) != old:
            save(context, new)
    return new


def locked(context: Context) -> AbstractContextManager[None]:
    return locks.held(context, "backlog", "changing the backlog", context.settings.lock_timeout)


def unknown_task_error(task_id: str, known: Iterable[str]) -> InputError:
    hint = did_you_mean(task_id, known, "Run `agenthome task list` to see the tasks.")
    return InputError("unknown_task", f"there is no task '{task_id}'", hint)


def _folder(context: Context) -> Path:
    return context.store / "backlog"


def _path(context: Context, task_id: str) -> Path:
    return _folder(context) / f"{task_id.lower()}.json"
