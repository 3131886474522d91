"""Which paths may be dropped when a folder is saved: those that a tool can make again.

A cache is `node_modules`, a virtualenv, a folder with a `CACHEDIR.TAG`, or a `disposable` path.
Work can still be inside one: a clone, a patched dependency, a script in a virtualenv.
A cache with no work in it is dropped. One with work in it is saved whole if a package manager
installed it, because an installer cannot repair a partial install. Otherwise only the work is
saved.
"""

import csv
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agenthome.git.runner import git
from agenthome.util import path_patterns
from agenthome.util.files import parent_folders, self_and_parents

_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
# Each package manager writes one of these when it has finished installing.
_NODE_RECEIPTS = (
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    ".pnpm/lock.yaml",
)
_MADE_WITH_VIRTUALENV = re.compile(
    r"pyvenv\.cfg|lib64|\.gitignore|\.lock|CACHEDIR\.TAG"
    r"|bin/((python|pypy|pydoc)[\d.]*t?(\.bat)?|\U0001d70bthon)"
    r"|lib/[^/]+/site-packages/_virtualenv\.(py|pth)|(.*/)?__pycache__/[^/]+\.pyc"
)
_ACTIVATION_SCRIPT = re.compile(r"bin/(de)?activate(_this)?(\.\w+)?", re.IGNORECASE)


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
        if os.path.dirname(path) in self._partly_saved:
            return True
        if path.startswith(self._fully_saved):
            return False
        is_folder = stat.S_ISDIR(info.st_mode)
        is_disposable = self._disposable and path_patterns.first_match(
            self._disposable, path, folder=is_folder
        )
        if not is_disposable and not (is_folder and self._is_cache(path)):
            return False
        if path in self._tracked_folders or _belongs_to_nested_repo(self._root, path):
            return False
        if not is_folder:
            return True
        work, is_installed = _work_in(self._root / path, only_repos=bool(is_disposable))
        for work_path in (f"{path}/{name}".rstrip("/") for name in work):
            self.work.add(work_path)
            if is_disposable:  # It is a repo, and the pattern covers its files too.
                self._fully_saved += (f"{work_path}/",)
            if not is_installed:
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

    def _is_cache(self, path: str) -> bool:
        folder = self._root / path
        if folder.name != "node_modules":
            return _is_virtualenv(folder) or _is_tagged(folder)
        # The name alone is not enough: a folder of test fixtures can be called node_modules too.
        signs = [folder.parent / "package.json", *(folder / name for name in _NODE_RECEIPTS)]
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


def _work_in(cache: Path, *, only_repos: bool) -> tuple[list[str], bool]:
    """The paths in a cache that must be saved, and whether a package manager installed it."""
    repos, files = [], {}
    for path, entry in _contents(cache):
        if entry is None:
            repos.append(path)
        else:
            files[path] = entry
    if only_repos:
        return repos, False
    if _is_virtualenv(cache):
        records = [path for path in files if path.endswith(".dist-info/RECORD")]
        work = repos + _work_in_virtualenv(cache, files, records)
        if work and not records:
            # Drop only its packages, so that it is still a virtualenv when it is restored.
            work += (path for path in files if not _is_in_site_packages(path))
        return work, bool(records)
    receipts = [files[name] for name in _NODE_RECEIPTS if name in files]
    if cache.name == "node_modules" and receipts:
        return repos + _changed_since_install(cache, files, receipts), True
    return repos, False


def _contents(cache: Path) -> Iterator[tuple[str, os.DirEntry[str] | None]]:
    """Yield each file and link with its entry, and each repo with None. Skip unreadable folders."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            entries = list(os.scandir(os.path.join(cache, prefix)))
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if ".git" in names or names >= {"HEAD", "objects", "refs"}:
            yield prefix.rstrip("/"), None
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry


def _changed_since_install(
    modules: Path, files: dict[str, os.DirEntry[str]], receipts: list[os.DirEntry[str]]
) -> list[str]:
    installed_at = max(map(_mtime_ns, receipts))
    # Top-level dot folders are tools' own caches, except `.pnpm`, which holds pnpm's packages.
    packages = {p: e for p, e in files.items() if not p.startswith(".") or p.startswith(".pnpm/")}
    edited = [
        p
        for p, entry in packages.items()
        if not entry.is_symlink() and _mtime_ns(entry) > installed_at
    ]
    # Moving a package in keeps its files' mtimes, but updates the ctime of its folder.
    receipt_ctime = max(receipt.stat().st_ctime_ns for receipt in receipts)
    top_folders = {path.partition("/")[0] for path in packages if "/" in path}
    return edited or [
        name for name in top_folders if (modules / name).lstat().st_ctime_ns > receipt_ctime
    ]


def _work_in_virtualenv(
    venv: Path, files: dict[str, os.DirEntry[str]], records: list[str]
) -> list[str]:
    """Check every file, since `python -m venv .` can turn a folder of work into a virtualenv."""
    installed = dict(_installed_files(venv, files, records))
    # The scripts are written together, so one that is much newer than the rest was edited.
    scripts = {p: _mtime_ns(e) for p, e in files.items() if _ACTIVATION_SCRIPT.fullmatch(p)}
    installed |= dict.fromkeys(scripts, min(scripts.values(), default=0) + 2 * 10**9)

    def is_work(path: str) -> bool:
        if path in installed:
            return _mtime_ns(files[path]) > installed[path]
        is_unlisted_package = not records and _is_in_site_packages(path)
        return not is_unlisted_package and not _MADE_WITH_VIRTUALENV.fullmatch(path)

    return list(filter(is_work, files))


def _installed_files(
    venv: Path, files: dict[str, os.DirEntry[str]], records: list[str]
) -> Iterator[tuple[str, int]]:
    """Each file that a package's RECORD lists, with the time at which the install ended."""
    for record in records:
        site_packages = os.path.dirname(os.path.dirname(record))
        installed_at = _mtime_ns(files[record])
        with suppress(OSError, csv.Error), (venv / record).open(errors="surrogateescape") as rows:
            for name, *_ in filter(None, csv.reader(rows)):
                if not name.endswith(".pyc"):  # Python rewrites those by itself.
                    yield os.path.normpath(os.path.join(site_packages, name)), installed_at


def _is_in_site_packages(path: str) -> bool:
    return path.startswith("lib") and path.split("/")[2:3] == ["site-packages"]


def _mtime_ns(entry: os.DirEntry[str]) -> int:
    with suppress(OSError):
        return entry.stat(follow_symlinks=False).st_mtime_ns
    return 0


def _belongs_to_nested_repo(root: Path, path: str) -> bool:
    above = self_and_parents(path)
    repo = next((folder for folder in above if os.path.lexists(root / folder / ".git")), None)
    if repo is None:
        return False
    if repo == path or ".git" in path.split("/"):
        return True
    listed = git(root / repo, "--literal-pathspecs", "ls-files", "--", root / path, check=False)
    return bool(listed.status or listed.raw)
