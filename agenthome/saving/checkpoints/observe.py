"""Finding a worktree's present `State`. A file is read only if it has been touched."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store.agent_changes import is_mount_point
from agenthome.saving import paused_work
from agenthome.saving.checkpoints import own_refs, repos
from agenthome.saving.checkpoints.state import IN_GIT_DIR, IN_WORKTREE, File, Scope, State
from agenthome.util import files

if TYPE_CHECKING:
    from agenthome.saving.caches import Caches

MAX_FILE_BYTES, MAX_TOTAL_BYTES = 50 << 20, 500 << 20
TOO_LARGE = f"over {MAX_FILE_BYTES >> 20} MB"
_NO_ROOM = f"past the {MAX_TOTAL_BYTES >> 20} MB that a checkpoint holds"
_UNREADABLE = "unreadable"
_BYTECODE = ".pyc"


def source_of(agent: Agent, name: str) -> Path:
    """Where the file that has this name in a checkpoint is."""
    if name.startswith(IN_WORKTREE):
        return agent.worktree / name.removeprefix(IN_WORKTREE)
    return agent.checkout.git_dir / name.removeprefix(IN_GIT_DIR)


def is_untouched(agent: Agent, file: File) -> bool:
    try:
        info = source_of(agent, file.name).lstat()
    except OSError:
        return False
    return files.stamp(info) == file.stamp.removesuffix(files.RECENT)


def observe(
    agent: Agent, earlier: State | None, *, scope: Scope = Scope.FILES, also: Collection[str] = ()
) -> State:
    """The present state, with all that is at the paths in `also`. The caller holds the lock."""
    seen = list(repos.look(agent, ignored=scope is Scope.IGNORED))
    found = _Found(agent)
    for part in seen:
        git_dir = agent.checkout.git_dir / part.repo.git_dir
        for name in set(paused_work.NAMES).intersection(os.listdir(git_dir)):
            found.add(IN_GIT_DIR + part.repo.git_dir + name)
        caches = found.caches_around([*part.untracked, *part.ignored], part.repo.prefix)
        untracked = (p for p in part.untracked if p not in caches and not p.endswith(_BYTECODE))
        for path in (*part.changed, *untracked):
            found.add(IN_WORKTREE + path)
        if scope is not Scope.FILES:
            found.add_unless_cache({*caches.values(), *set(part.ignored).difference(caches)})
    if scope is not Scope.FILES:
        found.add_unless_cache(found.skipped_caches)
    for path in also:
        found.add_all(path)
    saved = tuple(
        sorted(found.read({file.name: file for file in earlier.files} if earlier else {}))
    )
    return State(
        tuple(part.repo for part in seen),
        saved,
        own_refs.tips(agent, seen[0].repo),
        own_refs.stashes(agent),
        tuple(sorted(found.left_out.items())),
    )


class _Found:
    """Collects the files to save."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._work: dict[str, os.stat_result] = {}
        self._extra: dict[str, os.stat_result] = {}
        self.skipped_caches: list[str] = []
        self.left_out: dict[str, str] = {}

    @cached_property
    def _caches(self) -> "Caches":
        from agenthome.saving.caches import Caches

        return Caches(self._agent.worktree)

    def caches_around(self, paths: list[str], prefix: str) -> dict[str, str]:
        """For each of a repo's paths that is in a cache, that cache's folder."""
        above = (folder for folder in files.parent_folders(paths) if len(folder) > len(prefix))
        caches = {f for f in above if self._caches.is_cache(f) and not self._has_tracked(f, prefix)}
        if not caches:
            return {}
        # The outermost comes last, and so wins.
        return {
            p: folder for p in paths for folder in files.self_and_parents(p) if folder in caches
        }

    def _has_tracked(self, folder: str, prefix: str) -> bool:
        command = ("--literal-pathspecs", "ls-files", "-z", "--", folder.removeprefix(prefix))
        return bool(git(self._agent.worktree / prefix, *command).raw)

    def add(self, name: str) -> None:
        """A folder, such as a nested repo, is added with all that is in it but caches."""

        def is_cache(path: str, info: os.stat_result) -> bool:
            if not (stat.S_ISDIR(info.st_mode) and self._caches.is_cache(path)):
                return False
            self.skipped_caches.append(path)
            return True

        self._work.update(self._walk(name, is_cache))

    def add_unless_cache(self, paths: Iterable[str]) -> None:
        """This goes by the archive's rules, so work in a cache is kept."""
        from agenthome.saving.caches import Caches

        context = self._agent.context
        context.tolerate_broken_settings()
        caches = Caches(self._agent.worktree, disposable=context.settings.disposable)

        def can_drop(path: str, info: os.stat_result) -> bool:
            return path.endswith(_BYTECODE) or caches.can_drop(path, info)

        for path in sorted(paths):
            self._extra.update(self._walk(IN_WORKTREE + path, can_drop))

    def add_all(self, path: str) -> None:
        self._extra.update(self._walk(IN_WORKTREE + path, lambda path, info: False))

    def _walk(self, name: str, skip: files.Skip) -> Iterator[tuple[str, os.stat_result]]:
        source, path = source_of(self._agent, name), name.removeprefix(IN_WORKTREE)
        try:
            info = source.lstat()
            if name.startswith(IN_WORKTREE) and skip(path, info):
                return
            inside = sorted(os.listdir(source)) if stat.S_ISDIR(info.st_mode) else []
        except (FileNotFoundError, NotADirectoryError):
            return
        except PermissionError:
            self.left_out[path] = _UNREADABLE
            return
        for child in inside:
            yield from self._walk(f"{name}/{child}", skip)
        if inside or not repos.can_save(info):
            return
        if not (path.startswith(".") and is_mount_point(source)):
            yield name, info

    def read(self, known: dict[str, File]) -> Iterator[File]:
        """If there is no room for all of them, work comes before extras, and small before large."""
        room = MAX_TOTAL_BYTES
        everything = sorted(
            (name not in self._work, 0 if stat.S_ISDIR(info.st_mode) else info.st_size, name, info)
            for name, info in (self._extra | self._work).items()
        )
        for is_extra, size, name, info in everything:
            path, before = name.removeprefix(IN_WORKTREE), known.get(name)
            if size > min(room, MAX_FILE_BYTES):
                self.left_out[path] = TOO_LARGE if size > MAX_FILE_BYTES else _NO_ROOM
                continue
            room -= size
            if before and before.stamp == files.stamp(info):
                yield before._replace(is_extra=is_extra)
                continue
            stamp = files.stamp_to_keep(info)
            try:
                digest = _digest(source_of(self._agent, name), info)
            except PermissionError:
                self.left_out[path] = _UNREADABLE
            except FileNotFoundError:
                continue
            else:
                tar = before.tar if before and before.content == (info.st_mode, digest) else ""
                yield File(name, info.st_mode, size, digest, stamp, tar, is_extra)


def _digest(source: Path, info: os.stat_result) -> str:
    if stat.S_ISDIR(info.st_mode):
        return ""
    if stat.S_ISLNK(info.st_mode):
        return hashlib.sha256(os.fsencode(os.readlink(source))).hexdigest()[:32]
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
