"""Finding every toolchain in a checkout."""

import shlex
from dataclasses import replace
from pathlib import Path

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
_NOT_PROJECTS = ("doc", "docs", "example", "examples", "test", "tests")


def find(checkout: Path) -> list[Toolchain]:
    """For each language, the toolchain at the top or, if there is none, those one folder down."""
    top = Folder(checkout, frozenset(git(checkout, "ls-files", "-z").fields))
    found = []
    for language, lock_files in _LOCK_FILES.items():
        if toolchain := language.detect(top):
            found.append(toolchain)
            continue
        locks = top.matching(*(f"*/{name}" for name in lock_files))
        for name in sorted({lock.split("/")[0] for lock in locks if lock.count("/") == 1}):
            below = (path.removeprefix(f"{name}/") for path in top.matching(f"{name}/*"))
            if toolchain := language.detect(Folder(checkout / name, frozenset(below))):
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
