"""Which paths may be dropped when a folder is saved: those that a tool can make again.

A cache is `node_modules`, a virtualenv, a folder with a `CACHEDIR.TAG`, or a `disposable` path.
Work can still be inside one: a clone, a patched dependency, a script in a virtualenv.
A cache with no work in it is dropped. One with work in it is saved whole if a package manager
installed it, because an installer cannot repair a partial install. Otherwise only the work is
saved.
"""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agenthome.git.runner import git
from agenthome.saving import node_modules, virtualenv
from agenthome.util import path_patterns
from agenthome.util.files import parent_folders, self_and_parents

_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_MADE_WITH_TAG = re.compile(r"\..*|CACHEDIR\.TAG|README\.md|missing_stubs")
_CRATE_RECEIPT = ".cargo-ok"
# A retirement looks at each install three times, and comparing its files is the slow part. The key
# is a digest of their names and times.
_compared: dict[tuple[Path, bytes], list[str]] = {}


class Caches:
    """Decides which paths below `root` can be dropped. Ask about a folder before its contents."""

    def __init__(
        self, root: Path, tracked: Collection[str] = (), disposable: Collection[str] = ()
    ) -> None:
        self._root, self._tracked, self._disposable = root, tracked, disposable
        self.work: set[str] = set()
        """The paths in caches that were found to be work."""
        self._fully_saved: tuple[str, ...] = ()
        self._partly_saved: set[str] = set()

    def can_drop(self, path: str, info: os.stat_result) -> bool:
        if path in self._tracked or path in self.work or path in self._partly_saved:
            return False
        if path.startswith(self._fully_saved):
            return False
        if os.path.dirname(path) in self._partly_saved:
            return os.path.basename(path) != "CACHEDIR.TAG"  # So it is a cache after a restore.
        is_folder = stat.S_ISDIR(info.st_mode)
        is_disposable = self._disposable and path_patterns.first_match(
            self._disposable, path, folder=is_folder
        )
        if not is_disposable and not (is_folder and self.is_cache(path)):
            return False
        if path in self._tracked_folders or _belongs_to_nested_repo(self._root, path):
            return False
        if not is_folder:
            return True
        repos, entries = _contents(self._root / path)
        is_installed = not is_disposable and _is_installed(self._root / path)
        if is_disposable:
            work = repos
        elif is_installed:
            work = repos + _work_in_install(self._root / path, self._root, entries)
        else:
            work = repos + _work_in_tagged(self._root / path, self._root, entries)
        for work_path in (f"{path}/{name}".rstrip("/") for name in work):
            self.work.add(work_path)
            if not is_installed:
                self._fully_saved += (f"{work_path}/",)
                above = self_and_parents(os.path.dirname(work_path))
                self._partly_saved.update(folder for folder in above if len(folder) >= len(path))
        if work and is_installed:
            self._fully_saved += (f"{path}/",)
        return not work

    def can_still_drop(self, paths: Iterable[str]) -> bool:
        """Whether the paths that an earlier save dropped still hold no work."""
        answers: dict[str, bool] = {}

        def is_droppable(path: str) -> bool:
            if path not in answers:
                parent, full_path = os.path.dirname(path), self._root / path
                is_gone_or_dropped = not os.path.lexists(full_path) or bool(
                    parent and is_droppable(parent)
                )
                answers[path] = is_gone_or_dropped or self.can_drop(path, full_path.lstat())
            return answers[path]

        return all(map(is_droppable, paths))

    def is_cache(self, path: str) -> bool:
        """Whether a folder is one. This is quick, since it does not look for work there."""
        folder = self._root / path
        if folder.name != "node_modules":
            return _is_virtualenv(folder) or _is_tagged(folder)
        # The name alone is not enough: a folder of test fixtures can be called node_modules too.
        signs = [folder.parent / "package.json", *(folder / name for name in node_modules.RECEIPTS)]
        return path == folder.name or any(map(os.path.exists, signs))

    @cached_property
    def _tracked_folders(self) -> set[str]:
        return parent_folders(self._tracked)


def _is_virtualenv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def _is_tagged(folder: Path) -> bool:
    if not os.path.isfile(folder / "CACHEDIR.TAG"):
        return False
    with (folder / "CACHEDIR.TAG").open("rb") as tag:
        return tag.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE


def _is_installed(folder: Path) -> bool:
    return folder.name == "node_modules" or _is_virtualenv(folder)


def _work_in_install(folder: Path, root: Path, entries: dict[str, os.stat_result]) -> list[str]:
    state = hashlib.sha256(b"%d" % folder.lstat().st_ctime_ns)
    for path, info in entries.items():
        state.update(os.fsencode(f"{path}\0{info.st_ino} {info.st_ctime_ns} {info.st_size}\0"))
    key = folder, state.digest()
    if key not in _compared:
        if _is_virtualenv(folder):
            _compared[key] = virtualenv.changes(folder, entries)
        else:
            _compared[key] = node_modules.changes(folder, root, entries)
    return _compared[key]


def _work_in_tagged(folder: Path, root: Path, entries: dict[str, os.stat_result]) -> list[str]:
    """Tools keep their output in subfolders, and some install packages there, as tox does."""
    work, installs = [], []
    for path, info in entries.items():
        parent, _, name = path.rpartition("/")
        if not parent and stat.S_ISREG(info.st_mode) and not _MADE_WITH_TAG.fullmatch(name):
            work.append(path)
        elif name == "node_modules" and stat.S_ISDIR(info.st_mode):
            installs.append(path)
        elif name == "conda-meta":  # pixi tags its environments. Nothing here can check one.
            work.append(parent)
        elif parent and name == "pyvenv.cfg":
            installs.append(parent)
        elif parent and name == _CRATE_RECEIPT and _has_later_change(folder / parent, info):
            work.append(parent)
    for path in installs:
        if not any(above in installs for above in self_and_parents(os.path.dirname(path))):
            repos, inside = _contents(folder / path)
            if repos or _work_in_install(folder / path, root, inside):
                work.append(path)
    return work


def _has_later_change(crate: Path, receipt: os.stat_result) -> bool:
    infos = [crate.lstat(), *_contents(crate)[1].values()]
    return any(info.st_ctime_ns > receipt.st_mtime_ns for info in infos)


def _contents(cache: Path) -> tuple[list[str], dict[str, os.stat_result]]:
    """The repos in a folder, and everything outside them. Unreadable folders are skipped."""
    repos, entries, pending = [], {}, [""]
    while pending:
        prefix = pending.pop()
        try:
            listing = list(os.scandir(os.path.join(cache, prefix)))
        except OSError:
            continue
        names = {entry.name for entry in listing}
        if ".git" in names or names >= {"HEAD", "objects", "refs"}:
            repos.append(prefix.rstrip("/"))
            continue
        for entry in listing:
            with suppress(OSError):
                entries[prefix + entry.name] = entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
    return repos, entries


def _belongs_to_nested_repo(root: Path, path: str) -> bool:
    above = self_and_parents(path)
    repo = next((folder for folder in above if os.path.lexists(root / folder / ".git")), None)
    if repo is None:
        return False
    if repo == path or ".git" in path.split("/"):
        return True
    listed = git(root / repo, "--literal-pathspecs", "ls-files", "--", root / path, check=False)
    return bool(listed.status or listed.raw)
