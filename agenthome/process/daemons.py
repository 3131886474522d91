"""What an agent's hooks and checks leave running.

The mark in a process's environment usually finds it. But macOS hides the environment of its own
programs, and a daemon can clear its own. So we also record what is still running when a hook ends.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agenthome.errors import InputError
from agenthome.process import tracking
from agenthome.process.tracking import Known
from agenthome.state import identity, jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Site


@dataclass(frozen=True)
class _Daemons:
    by_purpose: dict[str, tuple[Known, ...]] = field(default_factory=dict)


def remember(site: Site, record: Record, purpose: str, left: Iterable[Known]) -> None:
    if left := tuple(left):
        jsonfile.save(_path(site, record), _Daemons(_load(site, record) | {purpose: left}))


def known(site: Site, record: Record, *purposes: str) -> list[Known]:
    """Those that were started for these purposes, or with none given, for any."""
    found = _load(site, record)
    return [daemon for purpose in purposes or found for daemon in found.get(purpose, ())]


def stop(site: Site, record: Record, purpose: str = "") -> None:
    """End what was started for this purpose, or with none given, all of the agent's processes."""
    if not belongs_to_another_team(site, record):
        left = known(site, record, *filter(None, [purpose]))
        tracking.stop(tracking.mark(record, purpose), record.home, left)


def forget(site: Site, record: Record) -> None:
    _path(site, record).unlink(missing_ok=True)


def belongs_to_another_team(site: Site, record: Record) -> bool:
    """Whether this record came with a copy of the repo, and still names the original's home."""
    owner = identity.read(record.home)
    return bool(
        owner and owner.id == record.id and owner.store != site.store and owner.store.exists()
    )


def _load(site: Site, record: Record) -> dict[str, tuple[Known, ...]]:
    with suppress(InputError):  # Should it be damaged, the mark still finds most of them.
        return (jsonfile.load(_path(site, record), _Daemons) or _Daemons()).by_purpose
    return {}


def _path(site: Site, record: Record) -> Path:
    return site.state(record) / "daemons.json"
