"""Worktrees checked out ahead of time. An add takes one by renaming it.

A spare belongs to an agent as soon as that agent's record has its slot. A spare that may have
changed since its checkout is discarded, and the add does a normal checkout instead.
"""

import hashlib
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from agenthome.agents.workspace import home, worktree
from agenthome.errors import AgenthomeError, InputError
from agenthome.git import layout, trees, worktree_commands
from agenthome.git.runner import git
from agenthome.guard import fence
from agenthome.guard.interpreter import python_command
from agenthome.project.agent import Agent
from agenthome.project.config import DEFAULT_HOMES
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import events, locks
from agenthome.project.store.events import EventKind
from agenthome.project.store.records import MAX_AGENTS
from agenthome.project.store.stored import Stored
from agenthome.results.progress import Event
from agenthome.sessions.process import tracking
from agenthome.util import files, trash
from agenthome.util.value import Value

_MARKER = "checked-out"
_LARGE_INDEX = 100_000  # Bytes: a thousand files or so.
_CHECKOUT_SETTINGS = ("core.", "filter.", "index.", "feature.", "lfs.", "extensions.")


class Spare(Value):
    slot: str
    folder: Path
    commit: str
    conditions: str | None = None
    """A digest of the git settings that affect the checkout. None until the spare is ready."""

    @property
    def worktree(self) -> Path:
        return self.folder / "worktree"


_SPARES = Stored("spares/{}.json", Spare)


def fill(teams: Teams, count: int) -> int:
    """Make spares until `count` are ready. Returns how many are."""
    if not 0 <= count <= MAX_AGENTS:
        raise InputError("usage", f"{count} is not a number of spares", "Use 0 to 1000.")
    context = teams.with_repos[-1]
    context.main_tip()  # This refuses a repo with no commits before anything is made.
    with locks.held(context, "spares", "filling spares", context.settings.command_timeout):
        before = slots(context)
        _remove_unclaimed(context, keep_good=True)
        while (ready := len(_unclaimed(context))) < count:
            context.emit(Event("step", f"check out spare {ready + 1} of {count}"))
            _make(context)
        if slots(context) != before:
            events.append(context, EventKind.SPARES_CHANGED, f"{ready} ready")
    trash.empty(context.store)
    return ready


def clear(teams: Teams) -> int:
    """Remove every spare. Returns how many there were."""
    total = 0
    for context in (context for context in teams.all if context.has_repo):
        with locks.held(context, "spares", "clearing spares", context.settings.command_timeout):
            if removed := remove_all(context):
                events.append(context, EventKind.SPARES_CHANGED, "0 ready")
        trash.empty(context.store)
        total += removed
    return total


def remove_all(context: Context) -> int:
    """The caller holds the spares lock."""
    return _remove_unclaimed(context, keep_good=False)


def refill_later(context: Context) -> None:
    """Start a `spares fill` in the background, if there are fewer than the settings ask for."""
    if not context.has_repo or context.settings.spares <= len(_unclaimed(context)):
        return
    start, count = context.place.outside or context.root, context.settings.spares
    fill = [*python_command("agenthome"), "-C", str(start), "spares", "fill", str(count)]
    env = {name: value for name, value in os.environ.items() if name != tracking.MARK_VARIABLE}
    argv = ["sh", "-c", 'exec </dev/null >/dev/null 2>&1; nice "$@" &', "sh", *fill]
    subprocess.run(argv, cwd=os.sep, env=env, start_new_session=True, check=False)


def assign(context: Context, new: list[Agent]) -> list[Agent]:
    """Give new agents the slots of ready spares. The caller holds the repo lock."""
    ready = [spare.slot for spare in _unclaimed(context) if spare.conditions]
    return [a.replace(slot=ready.pop()) if ready and a.has_worktree_here else a for a in new]


def claim(agent: Agent) -> bool:
    """Move the spare in this agent's slot into its home, and bring it to the agent's base."""
    checkout = agent.checkout
    spare = _load(agent.context, checkout.slot)
    if spare is None:
        return False
    try:
        changed = [change.path for change in trees.changes(agent.repo, spare.commit, checkout.base)]
        # New attributes could affect files that the switch to the base does not rewrite.
        attributes_changed = any(path.endswith(".gitattributes") for path in changed)
        if attributes_changed or not _is_untouched(agent.context, spare):
            return False
        spare.worktree.rename(agent.worktree)
        worktree.repair_pointers(agent.worktree, checkout.git_dir)
        worktree.require_git_acts_here(agent)
        if changed:
            worktree_commands.check_out(agent.worktree, spare.commit, checkout.base)
    except (AgenthomeError, OSError):
        return False
    finally:
        release(agent.context, spare.slot)
    return True


def release(context: Context, slot: str) -> None:
    """Remove a spare's folder and its JSON file. The worktree stays registered with git."""
    spare = _load(context, slot)
    # If the repo was moved, the folder moved too. If it was copied, the folder is the original's.
    in_checkout = context.root / DEFAULT_HOMES / ".spares" / slot  # For a team with homes there.
    for folder in {spare.folder, _folder(context, slot), in_checkout} if spare else ():
        git_dir = layout.git_dir_of(folder / "worktree")
        if git_dir is None or not git_dir.exists() or git_dir.is_relative_to(context.common):
            trash.discard(context.store, folder)
    _SPARES.delete(context.store, slot)


def slots(context: Context) -> list[str]:
    return sorted(path.stem for path in context.store.glob("spares/*.json"))


def _make(context: Context) -> None:
    slot = worktree.new_slot()
    spare = Spare(slot, _folder(context, slot), context.main_tip())
    conditions = _settings_digest(context)
    with locks.repo(context, "making a spare"):
        home.exclude(context, spare.folder.parent)
    _SPARES.save(context.store, spare, slot)
    fence.build(spare.folder)
    worktree.check_out_detached(context, slot, spare.worktree, spare.commit)
    _refresh_index(context, spare)
    files.write(spare.folder / _MARKER, "")
    files.next_tick(spare.folder)  # Any later change must get a later time than the marker's.
    _SPARES.save(context.store, spare.replace(conditions=conditions), slot)


def _refresh_index(context: Context, spare: Spare) -> None:
    """Rewrite a large index a second after the checkout, so that the add is not slowed down.

    Git rereads every file that was written in the same second as the index.
    """
    if (context.git_dir(spare.slot) / "index").stat().st_size > _LARGE_INDEX:
        time.sleep(1.01 - time.time() % 1)
        git(spare.worktree, "update-index", "-q", "--refresh", "--force-write-index")


def _remove_unclaimed(context: Context, *, keep_good: bool) -> int:
    removed = 0
    for spare in _unclaimed(context):
        if keep_good and _is_untouched(context, spare):
            continue
        with locks.repo(context, "removing a spare"):
            if spare not in _unclaimed(context):
                continue
            _SPARES.save(context.store, spare.replace(conditions=None), spare.slot)
        worktree.remove(context, spare.slot, spare.worktree)
        release(context, spare.slot)
        files.remove_if_empty(spare.folder.parent)
        removed += 1
    return removed


def _is_untouched(context: Context, spare: Spare) -> bool:
    git_dir = context.git_dir(spare.slot)
    return (
        spare.conditions == _settings_digest(context)
        and layout.point_to_each_other(spare.worktree, git_dir)
        and files.is_untouched(spare.folder / _MARKER, spare.worktree, git_dir)
    )


def _settings_digest(context: Context) -> str:
    config = context.git_config.items()
    settings = sorted((key, value) for key, value in config if key.startswith(_CHECKOUT_SETTINGS))
    names = ("info/attributes", "info/sparse-checkout", "config.worktree")
    state = (settings, [files.read(context.common / name) for name in names])
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:32]


def _unclaimed(context: Context) -> list[Spare]:
    if not (names := slots(context)):
        return []
    taken = {agent.record.slot for agent in context.agents()}
    return [spare for name in names if name not in taken and (spare := _load(context, name))]


def _load(context: Context, slot: str) -> Spare | None:
    """A spare whose file is damaged counts as one that is not ready, so that it is removed."""
    with suppress(InputError):
        return _SPARES.load(context.store, slot)
    return Spare(slot, _folder(context, slot), "")


def _folder(context: Context, slot: str) -> Path:
    return context.homes / ".spares" / slot
