"""On a host: the included files that the lead has put in the repo's folder.

Agents may keep files there too, such as another worktree. So only these are ever deleted.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from agenthome.hosts.link import protocol
from agenthome.project.context import Context
from agenthome.project.store import jsonfile, locks
from agenthome.util.value import Value


class Sent(Value):
    names: tuple[str, ...] = ()


def add(context: Context, attachments: Iterable[protocol.Attachment]) -> None:
    """Call this before they are written, so that a cut link leaves none that is not listed."""
    paths = (item.path for item in attachments if not item.path.startswith(f"{protocol.STORE}/"))
    prefix = f"{protocol.REPO}/"
    if names := {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}:
        with _locked(context):
            jsonfile.save(_path(context), Sent(tuple(sorted(names | _load(context)))))


def remove_except(context: Context, kept: Collection[str]) -> None:
    with _locked(context):
        names = _load(context)
        for name in names.difference(kept):
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                (context.root / name).unlink()
        jsonfile.save(_path(context), Sent(tuple(sorted(names.intersection(kept)))))


def _load(context: Context) -> set[str]:
    return set((jsonfile.load(_path(context), Sent, "Delete it, then try again.") or Sent()).names)


def _locked(context: Context) -> locks.Held:
    return locks.held(context, "sent-files", "listing the included files", 60)


def _path(context: Context) -> Path:
    return context.store / "sent-files.json"
