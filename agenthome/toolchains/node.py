"""npm, pnpm and yarn."""

import posixpath
from collections.abc import Iterator
from typing import Any

from agenthome.toolchains.definition import Folder, Toolchain, table_at

_MANIFEST = "package.json"
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_SETTINGS = ("pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", ".nvmrc")
_SAFE_SCRIPTS = ("lint", "typecheck", "build")


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has(_MANIFEST):
        return None
    package = folder.data(_MANIFEST)
    declared, _, version = str(package.get("packageManager", "")).partition("@")
    locks = [
        name for name, owner in _LOCK_FILES.items() if folder.has(name) and declared in ("", owner)
    ]
    by_default = "pnpm" if folder.has("pnpm-workspace.yaml") else "npm"
    manager = declared or (_LOCK_FILES[locks[0]] if locks else by_default)
    if manager not in ("npm", "pnpm", "yarn"):
        note = (
            f"{_MANIFEST} is for {manager}, which agenthome does not know: write `setup` yourself"
        )
        return Toolchain(manager, "", _MANIFEST, "", (), None, False, notes=(note,))
    is_yarn_2 = folder.has(".yarnrc.yml") or version[:2] not in ("", "1.")
    members = _members(folder, package)
    check = (
        f"{manager} test" if _has_tests(package) else _workspace_check(manager, members, is_yarn_2)
    )
    scripts = [
        f"{manager} run {name}" for name in _SAFE_SCRIPTS if name in table_at(package, "scripts")
    ]
    unused = [name for name in _LOCK_FILES if folder.has(name) and name not in locks[:1]]
    inputs = [
        f"**/{_MANIFEST}" if members else _MANIFEST,
        *locks[:1],
        *filter(folder.has, _SETTINGS),
    ]
    return Toolchain(
        name=manager,
        program=manager,
        evidence=locks[0] if locks else _MANIFEST,
        setup=_install(manager, bool(locks), is_yarn_2),
        inputs=(
            *inputs,
            *_local_packages(package),
            *(["patches/"] if folder.matching("patches/*") else []),
        ),
        check=check,
        has_tests=bool(check),
        allow=(*([f"{check} *"] if check else []), *scripts),
        notes=(
            *_notes(package, members),
            *(f"{name} is ignored, since {manager} is used" for name in unused),
        ),
    )


def _install(manager: str, is_locked: bool, is_yarn_2: bool) -> str:
    """An install that does not change the lock file, or make one if the project has none."""
    locked, unlocked = {
        "npm": ("npm ci", "npm install --no-package-lock"),
        "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
        "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    }[manager]
    if manager == "yarn" and is_yarn_2:
        locked, unlocked = "yarn install --immutable", "yarn install"
    return locked if is_locked else unlocked


def _members(folder: Folder, package: dict[str, Any]) -> list[dict[str, Any]]:
    listed = folder.data("pnpm-workspace.yaml").get("packages") or package.get("workspaces")
    patterns = listed.get("packages") if isinstance(listed, dict) else listed
    return [folder.data(name) for name in folder.members(patterns, _MANIFEST)]


def _local_packages(package: dict[str, Any]) -> list[str]:
    """The `file:` dependencies in the project. An install may copy them, and so goes stale."""
    versions = (table_at(package, "dependencies") | table_at(package, "devDependencies")).values()
    paths = (posixpath.normpath(str(v)[5:]) for v in versions if str(v).startswith("file:"))
    return [path for path in paths if not path.startswith((".", "/"))]


def _has_tests(package: dict[str, Any]) -> bool:
    script = table_at(package, "scripts").get("test")
    # `npm init` writes a script that only prints these words and fails.
    return bool(script) and "no test specified" not in str(script)


def _workspace_check(manager: str, members: list[dict[str, Any]], is_yarn_2: bool) -> str | None:
    tested = [_has_tests(member) for member in members if "test" in table_at(member, "scripts")]
    if not (tested and all(tested)):
        return None
    if manager == "yarn" and not is_yarn_2:  # It fails on a member that has no such script.
        return "yarn workspaces run test" if len(tested) == len(members) else None
    return {
        "npm": "npm test --workspaces --if-present",
        "pnpm": "pnpm --recursive test",
        "yarn": "yarn workspaces foreach --all run test",
    }[manager]


def _notes(package: dict[str, Any], members: list[dict[str, Any]]) -> Iterator[str]:
    scripts = table_at(package, "scripts")
    if _has_tests(package) and any(map(_has_tests, members)):
        yield "land.check runs the top-level test script: check that it runs the members' too"
    if (
        members
        and "build" in scripts
        and "build" not in f"{scripts.get('pretest')} {scripts.get('test')}"
    ):
        yield "if the tests need the packages built first, add the build to land.check"
