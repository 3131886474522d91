"""Which paths may be dropped when a folder is saved: those that a tool can make again.

A cache is `node_modules`, a virtualenv, a folder with a `CACHEDIR.TAG`, or a `disposable` path.
Work can still be inside one: a clone, a patched dependency, a script in a virtualenv. Then only
the parts of the cache that hold none of it are dropped.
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

_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
# Each package manager writes one of these when it has finished installing.
_NODE_RECEIPTS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_MADE_WITH_VIRTUALENV = re.compile(
    r"pyvenv\.cfg|lib64|\.gitignore|\.lock|CACHEDIR\.TAG"
    r"|bin/((python|pypy|pydoc)[\d.]*t?(\.bat)?|\U0001d70bthon)"
    r"|lib/[^/]+/site-packages/_virtualenv\.(py|pth)|(.*/)?__pycache__/[^/]+\.pyc"
)
_ACTIVATION_SCRIPT = re.compile(r"bin/(de)?activate(_this)?(\.\w+)?", re.IGNORECASE)


class Caches:
    """Answers for the paths below `root`, which must be asked about from the top down."""

    def __init__(
        self, root: Path, tracked: Collection[str] = (), disposable: Collection[str] = ()
    ) -> None:
        self._root, self._tracked, self._disposable = root, tracked, disposable
        self._mixed: set[str] = set()
        """Folders in a cache, or caches themselves, that have work somewhere below them."""
        self._work: set[str] = set()

    def can_drop(self, path: str, info: os.stat_result) -> bool:
        if path in self._tracked or path in self._work or path in self._mixed:
            return False
        is_folder = stat.S_ISDIR(info.st_mode)
        if os.path.dirname(path) in self._mixed:
            return True
        is_disposable = self._disposable and path_patterns.first_match(
            self._disposable, path, folder=is_folder
        )
        if not is_disposable and not (is_folder and _is_cache(self._root / path)):
            return False
        if path in self._tracked_folders or _belongs_to_nested_repo(self._root, path):
            return False
        found = _work_in(self._root / path, only_repos=bool(is_disposable)) if is_folder else []
        for work in (f"{path}/{name}".rstrip("/") for name in found):
            self._work.add(work)
            self._mixed.update(
                f for f in _self_and_parents(os.path.dirname(work)) if len(f) >= len(path)
            )
        return not found

    def can_still_drop(self, paths: Iterable[str]) -> bool:
        """Whether no work has been put in what an earlier save dropped."""
        answers: dict[str, bool] = {}

        def ask(path: str) -> bool:
            if path not in answers:
                parent, full = os.path.dirname(path), self._root / path
                is_settled = not os.path.lexists(full) or bool(parent and ask(parent))
                answers[path] = is_settled or self.can_drop(path, full.lstat())
            return answers[path]

        return all(map(ask, paths))

    @cached_property
    def _tracked_folders(self) -> set[str]:
        folders = {os.path.dirname(path) for path in self._tracked}
        return {above for folder in folders for above in _self_and_parents(folder)}


def _is_cache(folder: Path) -> bool:
    return folder.name == "node_modules" or _is_virtualenv(folder) or _is_tagged(folder)


def _is_virtualenv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def _is_tagged(folder: Path) -> bool:
    if not os.path.isfile(folder / "CACHEDIR.TAG"):
        return False
    with (folder / "CACHEDIR.TAG").open("rb") as tag:
        return tag.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE


def _work_in(cache: Path, *, only_repos: bool) -> list[str]:
    """The paths in a cache that must be saved, each with all that is below it."""
    repos, found = [], {}
    for path, entry in _contents(cache):
        if entry is None:
            repos.append(path)
        else:
            found[path] = entry
    if only_repos:
        return repos
    if _is_virtualenv(cache):
        return repos + _work_in_virtualenv(cache, found, has_clones=bool(repos))
    return repos + (_changed_since_install(found) if cache.name == "node_modules" else [])


def _contents(cache: Path) -> Iterator[tuple[str, os.DirEntry[str] | None]]:
    """Each file and link, and each repo with None. A folder that cannot be read is passed over."""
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


def _changed_since_install(found: dict[str, os.DirEntry[str]]) -> list[str]:
    """Dot folders at the top are tools' own caches, except the one that has pnpm's packages."""
    installed = max((_modified(found[name]) for name in _NODE_RECEIPTS if name in found), default=0)
    return [
        path
        for path, entry in found.items()
        if installed
        and (not path.startswith(".") or path.startswith(".pnpm/"))
        and not entry.is_symlink()
        and _modified(entry) > installed
    ]


def _work_in_virtualenv(
    venv: Path, found: dict[str, os.DirEntry[str]], *, has_clones: bool
) -> list[str]:
    """`python -m venv .` makes a virtualenv of any folder, so each file must be accounted for."""
    installed = dict(_installed_files(venv, found))
    # The scripts are written together, so one that is much newer than the rest was edited.
    scripts = {p: _modified(e) for p, e in found.items() if _ACTIVATION_SCRIPT.fullmatch(p)}
    installed |= dict.fromkeys(scripts, min(scripts.values(), default=0) + 2 * 10**9)
    has_records = any(path.endswith(".dist-info/RECORD") for path in found)

    def is_work(path: str) -> bool:
        if path in installed:
            return _modified(found[path]) > installed[path]
        is_unlisted_package = not has_records and _is_in_site_packages(path)
        return not is_unlisted_package and not _MADE_WITH_VIRTUALENV.fullmatch(path)

    work = list(filter(is_work, found))
    if work or has_clones:  # Keep the rest of it a virtualenv, so that an install can refill it.
        work += (path for path in found if not _is_in_site_packages(path))
    return work


def _installed_files(venv: Path, found: dict[str, os.DirEntry[str]]) -> Iterator[tuple[str, int]]:
    """Each file that a package's RECORD lists, with the time at which the install ended."""
    for record in (path for path in found if path.endswith(".dist-info/RECORD")):
        site_packages, ended = os.path.dirname(os.path.dirname(record)), _modified(found[record])
        with suppress(OSError, csv.Error), (venv / record).open(errors="surrogateescape") as rows:
            for name, *_ in filter(None, csv.reader(rows)):
                if not name.endswith(".pyc"):  # Python rewrites those by itself.
                    yield os.path.normpath(os.path.join(site_packages, name)), ended


def _is_in_site_packages(path: str) -> bool:
    return path.startswith("lib") and path.split("/")[2:3] == ["site-packages"]


def _modified(entry: os.DirEntry[str]) -> int:
    with suppress(OSError):
        return entry.stat(follow_symlinks=False).st_mtime_ns
    return 0


def _belongs_to_nested_repo(root: Path, path: str) -> bool:
    above = _self_and_parents(path)
    repo = next((folder for folder in above if os.path.lexists(root / folder / ".git")), None)
    if repo is None:
        return False
    if repo == path or ".git" in path.split("/"):
        return True
    listed = git(root / repo, "--literal-pathspecs", "ls-files", "--", root / path, check=False)
    return bool(listed.status or listed.raw)


def _self_and_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = os.path.dirname(path)
