"""Finding every toolchain in a checkout."""

import os
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from agenthome.config import load
from agenthome.git import objects
from agenthome.git.runner import git
from agenthome.toolchains import cargo, go, node, python
from agenthome.toolchains.definition import Folder, Toolchain

# Below the top, only a lock file shows that a folder is a project, and not an example or the docs.
_LOCK_FILES = {
    python: ("uv.lock", "poetry.lock"),
    node: ("package-lock.json", "pnpm-lock.yaml", "yarn.lock"),
    cargo: ("Cargo.lock",),
    go: ("go.mod",),
}
_MANIFESTS = {
    ("uv", "Poetry", "pip"): ("requirements.txt", "setup.py", "Pipfile", "pyproject.toml"),
    ("npm", "pnpm", "yarn", "bun"): ("package.json",),
    ("Cargo",): ("Cargo.toml",),
    ("Go",): ("go.mod",),
}
_LINK = "120000"
_NOT_PROJECTS = ("doc", "docs", "example", "examples", "test", "tests")


def find(checkout: Path) -> list[Toolchain]:
    """The toolchains that a checkout's tracked files show. A broken manifest is an error."""
    deleted = git(checkout, "ls-files", "--deleted", "-z").fields
    tracked = frozenset(git(checkout, "ls-files", "-z").fields).difference(deleted)
    return _find(Folder(checkout, tracked, cache(load.read_text), is_strict=True))


def find_in_commit(repo: Path, commit: str) -> list[Toolchain]:
    """The toolchains that a commit shows. A broken manifest counts as an empty one."""
    rows = git(repo, "ls-tree", "-r", "--full-tree", "-z", commit, about=[commit]).fields
    entries = {name: entry for entry, _, name in (row.partition("\t") for row in rows)}

    @cache
    def read(path: Path, links_left: int = 4) -> str:
        mode, kind, object_id = entries.get(os.path.normpath(path), "- - -").split()
        if kind != "blob" or not links_left:
            return ""
        text = load.decode(objects.content(repo, object_id), path)
        return read(path.parent / text, links_left - 1) if mode == _LINK else text

    return _find(Folder(Path(), frozenset(entries), read, is_strict=False))


def _find(top: Folder) -> list[Toolchain]:
    """For each language, the toolchain at the top or, if there is none, those one folder down."""
    found = []
    for language, lock_files in _LOCK_FILES.items():
        if toolchain := language.detect(top):
            found.append(toolchain)
            continue
        locks = top.matching(*(f"*/{name}" for name in lock_files))
        for name in sorted({lock.split("/")[0] for lock in locks if lock.count("/") == 1}):
            if toolchain := language.detect(top.below(name)):
                found.append(_run_from_top(toolchain, name))
    return found


def passed_over(checkout: Path, found: list[Toolchain]) -> list[str]:
    """Manifests at the top, or one folder down, that no toolchain in `found` accounts for."""
    manifests = []
    for language, names in _MANIFESTS.items():
        folders = {Path(t.evidence).parent for t in found if t.name in language}
        paths = (
            p.relative_to(checkout)
            for n in names
            for p in (*checkout.glob(n), *checkout.glob(f"[!.]*/{n}"))
        )
        if Path() not in folders:
            manifests += [
                p for p in paths if p.parent not in folders and p.parts[0] not in _NOT_PROJECTS
            ]
    return sorted(map(str, manifests))


def _run_from_top(toolchain: Toolchain, folder: str) -> Toolchain:
    def there(command: str) -> str:
        return command and f"(cd {shlex.quote(f'./{folder}')} && {command})"

    return replace(
        toolchain,
        evidence=f"{folder}/{toolchain.evidence}",
        setup=there(toolchain.setup),
        inputs=tuple(f"{folder}/{path}" for path in toolchain.inputs),
        check=toolchain.check and there(toolchain.check),
    )
