"""Keeping `setup` from destroying work in installed packages, as `npm ci` would."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from agenthome.agents.archive import catalog, tar
from agenthome.agents.archive.caches import Caches
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import setup_inputs
from agenthome.errors import short_list
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.agent_changes import mark_provided, signature
from agenthome.util import files, trash


def put_back(agent: Agent, archive: Archive, setup_began: int, provided: dict[str, str]) -> None:
    """After the `setup` of a restore, unpack again the work that it has overwritten.

    `provided` is what the earlier `setup` had made. Those files are still not the agent's.
    """
    work = archive.worktree.work_in_caches if archive.worktree else ()
    # If a whole package is gone, an edited file is of no use without the rest.
    removed = [p for p in files.parent_folders(work) if not os.path.lexists(agent.worktree / p)]
    changed = [path for path in work if _has_changed(agent.worktree / path, setup_began)]
    lost = _outermost([*removed, *changed])
    if not lost:
        return
    saved = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    message = f"setup has overwritten {short_list(f'worktree/{path}' for path in lost)}"
    # What was installed on another machine, or at another path, may not work here.
    is_same_place = not archive.record.host and archive.record.home == agent.home
    if is_same_place and all(_is_in_real_folder(agent.worktree, path) for path in lost):
        for path in lost:
            trash.discard(agent.store, agent.worktree / path)
        tar.unpack(saved, "worktree", agent.worktree, only=set(lost))
        trash.empty(agent.store)
        as_before = (p for p, was in provided.items() if signature(agent.worktree / p) == was)
        mark_provided(agent, as_before)
        message += ", so the saved version was put back"
    agent.warn(f"{message}; what was saved is in {saved}")


def run_setup_if_stale(agent: Agent, hint: str) -> None:
    """The caller holds the agent's lock."""
    if setup_inputs.is_stale(agent):
        with _copied_aside(agent):
            setup_inputs.run_setup_again(agent, hint)


@contextmanager
def _copied_aside(agent: Agent) -> Iterator[None]:
    """Around a `setup` that runs again. What it overwrites stays in the home's `scratch/`.

    It is not put back, since the package may now have another version.
    """
    # Not in the home yet, where a sandboxed agent or its `setup` could put links in the way.
    aside = agent.state_folder / f"before-setup-{files.random_hex(3)}"
    copied = _copy_work(agent.context, agent.worktree, aside)
    try:
        yield
    finally:
        for path in copied:
            now = agent.worktree / path
            if now.is_file() and filecmp.cmp(aside / path, now, shallow=False):
                (aside / path).unlink()
        lost = [path for path in copied if (aside / path).exists()]
        if copied:
            inside = [aside / path for path, _ in files.walk(aside)]
            files.remove_if_empty(*reversed(inside), aside)
        if lost:
            if files.is_real_folder(scratch := agent.home / "scratch"):
                aside = Path(shutil.move(aside, scratch))
            message = f"setup has overwritten {short_list(lost)}; what was there is in {aside}"
            agent.warn(message)


def _copy_work(context: Context, worktree: Path, aside: Path) -> list[str]:
    caches = Caches(worktree, disposable=context.settings.disposable)

    def skip(path: str, info: os.stat_result) -> bool:
        return (
            path == ".git" or not os.access(worktree / path, os.R_OK) or caches.can_drop(path, info)
        )

    copied = []
    for path, info in files.walk(worktree, skip):
        if stat.S_ISREG(info.st_mode) and not caches.work.isdisjoint(files.self_and_parents(path)):
            (aside / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(worktree / path, aside / path)
            copied.append(path)
    return copied


def _has_changed(path: Path, since: int) -> bool:
    if not os.path.lexists(path):
        return True
    inside = [info for _, info in files.walk(path)] if files.is_real_folder(path) else []
    return any(info.st_ctime_ns >= since for info in (path.lstat(), *inside))


def _outermost(paths: Iterable[str]) -> list[str]:
    found = set(paths)
    return sorted(p for p in found if found.isdisjoint(files.self_and_parents(os.path.dirname(p))))


def _is_in_real_folder(worktree: Path, path: str) -> bool:
    """`setup` may have put a link or a file in place of a folder above it."""
    above = (worktree / folder for folder in files.self_and_parents(os.path.dirname(path)))
    return all(files.is_real_folder(folder) or not os.path.lexists(folder) for folder in above)
