"""Worktrees checked out ahead of time. An add takes one by a rename.

A spare is an agent's from the moment a record holds its slot. One that cannot be shown to be as
good as new is thrown away, and the add checks out as usual.
"""

import hashlib
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agenthome.blueprint.model import MAX_AGENTS
from agenthome.errors import AgenthomeError, InputError
from agenthome.git import layout, trees, worktree_commands
from agenthome.git.runner import git
from agenthome.guard import fence, python_command
from agenthome.lifecycle import add_plan
from agenthome.process import tracking
from agenthome.state import agents, jsonfile, locks
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site
from agenthome.util import files, trash
from agenthome.workspace import git_exclude, worktree

_MARKER = "checked-out"
_LARGE_INDEX = 100_000  # Bytes: a thousand files or so.
_SHAPING = ("core.", "filter.", "index.", "feature.", "lfs.", "extensions.")


@dataclass(frozen=True)
class Spare:
    slot: str
    folder: Path
    commit: str
    conditions: str | None = None
    """A digest of the settings that shaped the checkout; None until it is finished."""

    @property
    def worktree(self) -> Path:
        return self.folder / "worktree"


def fill(site: Site, count: int) -> int:
    """Make spares until `count` are ready. Returns how many are."""
    if not 0 <= count <= MAX_AGENTS:
        raise InputError("usage", f"{count} is not a number of spares", "Give 0 to 1000.")
    site.main_tip()
    with locks.held(site, "spares", "filling spares", site.settings.command_timeout):
        _drop(site, keep_good=True)
        while (ready := len(_free(site))) < count:
            site.emit(Event("step", f"check out spare {ready + 1} of {count}"))
            _make(site)
    trash.empty(site.store)
    return ready


def clear(site: Site) -> int:
    """Remove every spare. Returns how many there were."""
    with locks.held(site, "spares", "clearing spares", site.settings.command_timeout):
        removed = _drop(site, keep_good=False)
    trash.empty(site.store)
    return removed


def refill_later(site: Site) -> None:
    if site.has_repo and site.settings.spares > len(_free(site)):
        start = site.place.outside or site.root
        argv = [*python_command("agenthome"), "-C", str(start), "spares", "fill"]
        quiet = subprocess.DEVNULL
        subprocess.run(
            ["sh", "-c", 'nice "$@" &', "sh", *argv, str(site.settings.spares)],
            cwd=os.sep,
            env={name: value for name, value in os.environ.items() if name != tracking.MARK},
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
            check=False,
        )


def assign(site: Site, new: list[Record]) -> list[Record]:
    """Give new agents the slots of ready spares. The caller holds the repo lock."""
    ready = [spare.slot for spare in _free(site) if spare.conditions]
    return [replace(record, slot=ready.pop()) if ready else record for record in new]


def claim(site: Site, record: Record) -> bool:
    """Move the spare in this agent's slot into its home, and bring it to the agent's base."""
    spare = _load(site, str(record.slot))
    if spare is None:
        return False
    try:
        changed = [
            change.path for change in trees.changes(site.repo, spare.commit, str(record.base))
        ]
        # New attributes would apply to files that a switch does not rewrite.
        if any(path.endswith(".gitattributes") for path in changed) or not _is_as_made(site, spare):
            return False
        spare.worktree.rename(record.worktree)
        worktree.repoint(record.worktree, site.git_dir(record))
        worktree.require_own(site, record)
        if changed:
            worktree_commands.check_out(record.worktree, spare.commit, str(record.base))
    except (AgenthomeError, OSError):
        return False
    finally:
        release(site, spare.slot)
    return True


def release(site: Site, slot: str) -> None:
    """Remove what is left of a spare, all but its registration."""
    spare = _load(site, slot)
    # If the repo was moved, the folder moved too. If it was copied, the folder is the original's.
    for folder in {spare.folder, _folder(site, slot)} if spare else ():
        git_dir = layout.git_dir_of(folder / "worktree")
        if git_dir is None or not git_dir.exists() or git_dir.is_relative_to(site.common):
            trash.discard(site.store, folder)
    _path(site, slot).unlink(missing_ok=True)


def slots(site: Site) -> list[str]:
    return sorted(path.stem for path in site.store.glob("spares/*.json"))


def _make(site: Site) -> None:
    slot = add_plan.new_slot()
    spare = Spare(slot, _folder(site, slot), site.main_tip())
    conditions = _conditions(site)
    with locks.repo(site, "making a spare"):
        git_exclude.add(site, spare.folder.parent)
    jsonfile.save(_path(site, slot), spare)
    fence.build(spare.folder)
    worktree.register(site, slot, spare.worktree, spare.commit)
    worktree_commands.check_out(spare.worktree, "HEAD")
    _age_index(site, spare)
    files.write(spare.folder / _MARKER, "")
    files.next_tick(spare.folder)  # Any later change must get a later stamp than the marker's.
    jsonfile.save(_path(site, slot), replace(spare, conditions=conditions))


def _age_index(site: Site, spare: Spare) -> None:
    """Git rereads each file that dates from the same second as the index. Pay for that now."""
    if (site.common / "worktrees" / spare.slot / "index").stat().st_size > _LARGE_INDEX:
        time.sleep(1.01 - time.time() % 1)
        git(spare.worktree, "update-index", "-q", "--refresh", "--force-write-index")


def _drop(site: Site, *, keep_good: bool) -> int:
    removed = 0
    for spare in _free(site):
        if keep_good and _is_as_made(site, spare):
            continue
        with locks.repo(site, "removing a spare"):
            if spare not in _free(site):
                continue
            jsonfile.save(_path(site, spare.slot), replace(spare, conditions=None))
        worktree.remove(site, spare.slot, spare.worktree)
        release(site, spare.slot)
        files.remove_if_empty(spare.folder.parent)
        removed += 1
    return removed


def _is_as_made(site: Site, spare: Spare) -> bool:
    git_dir = site.common / "worktrees" / spare.slot
    if spare.conditions != _conditions(site) or not layout.paired(spare.worktree, git_dir):
        return False
    # Nothing can change without its change time moving, and `find` reads those fastest.
    search: list[str | Path] = ["find", spare.worktree, git_dir, "-cnewer", spare.folder / _MARKER]
    touched = subprocess.run(search, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    return touched.returncode == 0 and not touched.stdout


def _conditions(site: Site) -> str:
    settings = sorted(item for item in site.git_config.items() if item[0].startswith(_SHAPING))
    names = ("info/attributes", "info/sparse-checkout", "config.worktree")
    state = (settings, [files.read(site.common / name) for name in names])
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:32]


def _free(site: Site) -> list[Spare]:
    if not (names := slots(site)):
        return []
    taken = {record.slot for record in agents.readable(site.store)}
    return [spare for name in names if name not in taken and (spare := _load(site, name))]


def _load(site: Site, slot: str) -> Spare | None:
    with suppress(InputError):
        return jsonfile.load(_path(site, slot), Spare)
    return Spare(slot, _folder(site, slot), "")


def _folder(site: Site, slot: str) -> Path:
    return site.homes / ".spares" / slot


def _path(site: Site, slot: str) -> Path:
    return site.store / "spares" / f"{slot}.json"
