"""npm, pnpm and yarn."""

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
        return Toolchain(manager, "", _MANIFEST, "", (), None, notes=(note,))
    is_yarn_2 = folder.has(".yarnrc.yml") or version[:2] not in ("", "1.")
    is_workspace = "workspaces" in package or folder.has("pnpm-workspace.yaml")
    members = [folder.data(name) for name in _member_manifests(folder)] if is_workspace else []
    check = (
        f"{manager} test" if _has_tests(package) else _workspace_check(manager, members, is_yarn_2)
    )
    scripts = [
        f"{manager} run {name}" for name in _SAFE_SCRIPTS if name in table_at(package, "scripts")
    ]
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
        inputs=(*inputs, *(["patches/"] if folder.matching("patches/*") else [])),
        check=check,
        allow=(*([f"{check} *"] if check else []), *scripts),
        notes=_notes(package, members),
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


def _member_manifests(folder: Folder) -> list[str]:
    """Those that the workspace names. Others may be test data, and not even valid."""
    listed = folder.data("pnpm-workspace.yaml").get("packages") or folder.data(_MANIFEST).get(
        "workspaces"
    )
    listed = listed.get("packages") if isinstance(listed, dict) else listed
    patterns = [f"{str(p).removeprefix('./').rstrip('/')}/{_MANIFEST}" for p in listed or ()]
    return [
        name
        for pattern in patterns
        for name in folder.matching(pattern)
        if "**" in pattern or name.count("/") == pattern.count("/")
    ]


def _has_tests(package: dict[str, Any]) -> bool:
    script = table_at(package, "scripts").get("test")
    return bool(script) and "no test specified" not in str(
        script
    )  # That is what `npm init` writes.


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


def _notes(package: dict[str, Any], members: list[dict[str, Any]]) -> tuple[str, ...]:
    if members and any("build" in table_at(one, "scripts") for one in (package, *members)):
        return ("if the tests need the packages built first, add the build to land.check",)
    return ()
