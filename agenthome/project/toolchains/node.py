"""npm, pnpm, yarn, bun and Deno."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from agenthome.project.toolchains.definition import (
    Folder,
    Toolchain,
    does_something,
    in_folder,
    ours,
    table_at,
)

_MANIFEST = "package.json"
NAMES = ("npm", "pnpm", "yarn", "bun", "Deno")
MANIFESTS = (_MANIFEST, "deno.json", "deno.jsonc")
LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
# With a lock file and without. Neither changes the lock file, or makes one.
_INSTALLS = {
    "npm": ("npm ci", "npm install --no-package-lock"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
}
_SETTINGS = ("pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", ".nvmrc", "bunfig.toml")

_TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:once", "test:unit", "tests")
_TEST_FILES = tuple(
    f"{name}.{kind}"
    for name in ("*[._]test", "*[._]spec", "test", "test/*", "tests/*", "*__tests__/*")
    for kind in ("[jt]s", "[jt]sx", "[cm][jt]s")
)
# How to make a script that would wait for changes run once.
_RUN_ONCE = {
    r"\s--watch(All)?(=true)?(?=\s|$)(?!\s+false)": "",
    r"\b((?:mocha|ava|vitest)\b[^&|;]*?)\s-w\b": r"\1",
    r"\bvitest (watch|dev)\b": "vitest run",
    r"\bng test\b(?![^&|;]*watch)": "ng test --watch=false",
    r"\bkarma start\b(?![^&|;]*single-?[rR]un)([^&|;]*)": r"karma start\1 --single-run ",
    r"\bnodemon\b.*?\s(--exec|-x)\s": "eval ",
}
# These wait for changes unless CI is set.
_WATCH_OUTSIDE_CI = r"\b(react-scripts|react-app-rewired|craco) test\b|\bvitest\b(?! (--)?run)"
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}
# The runners that come with a runtime, by what their tests contain.
_BUILT_IN = {
    "[\"']node:test[\"']": ("Node", "node --test"),
    "[\"']bun:test[\"']": ("bun", "bun test"),
    r"Deno\.test": ("Deno", "deno test -A"),
}


def detect(folder: Folder) -> Toolchain | None:
    node = _node(folder)
    if node and node.has_tests and (node.evidence in LOCK_FILES or not folder.has("deno.lock")):
        return node  # A Node project may have a deno.json only to publish with.
    return _deno(folder) or node


def without_script(folder: Folder) -> Toolchain | None:
    """For tests that the runtime itself runs."""
    for regex, (name, check) in _BUILT_IN.items():
        if tests := ours(folder.containing(regex, *_TEST_FILES)):
            # Node does not look in `tests`, or for `*.spec.js`, and passes if it finds nothing.
            are_found = all(re.search(r"(^|/)test/|(^|[/._])test\.[^.]*$", test) for test in tests)
            if name == "Node" and not are_found:
                check = shlex.join([*check.split(), *(f"./{test}" for test in tests)])
            return Toolchain(name, name.lower(), "*test*", check, True, is_guess=True)
    return None


def _deno(folder: Folder) -> Toolchain | None:
    config = folder.first("deno.json", "deno.jsonc")
    if not config:
        return None
    # Both may have comments, so they are not read as JSON. The `test` table has no command.
    text = re.sub(r"(?m)^\s*//.*", "", folder.text(config))
    task = re.search(r'"test"\s*:\s*(?:\{[^{}]*"command"\s*:\s*)?"((?:[^"\\]|\\.)*)"', text)
    has_task = bool(task and does_something(task[1]) and "--watch" not in task[1])
    check = "deno task test" if has_task else "deno test -A"
    has_tests = has_task or bool(ours(folder.matching("*[._/]test.*[jt]s*", "test.*[jt]s*")))
    if not has_tests and folder.has(_MANIFEST):
        return None
    setup, inputs = ("deno install", (config, _MANIFEST)) if folder.has(_MANIFEST) else ("", ())
    return Toolchain("Deno", "deno", config, check, has_tests, setup, inputs, needs_tests=True)


def _node(folder: Folder) -> Toolchain | None:
    if not folder.has(_MANIFEST):
        return None
    package = folder.data(_MANIFEST)
    if not package and re.search(r'"test"\s*:', folder.text(_MANIFEST)):
        package = {"scripts": {"test": "unknown"}}  # A syntax error must not hide the tests.
    declared, _, version = str(package.get("packageManager", "")).partition("@")
    declared = declared if declared in _INSTALLS else ""
    locks = folder.present(*LOCK_FILES)
    lock = next((name for name in locks if declared in ("", LOCK_FILES[name])), None)
    manager = declared or (LOCK_FILES[lock] if lock else _unlocked_manager(folder, package))
    is_yarn_2 = manager == "yarn" and (folder.has(".yarnrc.yml") or version[:2] not in ("", "1."))
    locked, unlocked = _INSTALLS[manager]
    if is_yarn_2:
        locked, unlocked = "yarn install --immutable", "yarn install"
    members = _members(folder, package)
    named = _script_check(manager, package) or _workspace_check(manager, members, is_yarn_2)
    check = named or _runner_check(folder, manager, package)

    ignored = [f"{name} is ignored, since {manager} is used" for name in locks if name != lock]
    return Toolchain(
        name=manager,
        program=manager,
        evidence=lock or _MANIFEST,
        check=check,
        has_tests=bool(check),
        setup=locked if lock else unlocked,
        inputs=(
            f"**/{_MANIFEST}" if members else _MANIFEST,
            *folder.present(lock or "", *_SETTINGS),
            *_local_packages(package),
            *(["patches/"] if folder.matching("patches/*") else []),
        ),
        notes=(*_notes(package, list(members.values())), *ignored),
        is_guess=not named,
        called_as="p?np[mx]|yarn|bunx?|node|node_modules",
    )


def _unlocked_manager(folder: Folder, package: dict[str, Any]) -> str:
    if folder.has("pnpm-workspace.yaml"):
        return "pnpm"
    uses_bun = str(table_at(package, "scripts").get("test")).startswith("bun ")
    return "bun" if uses_bun or folder.has("bunfig.toml") else "npm"


def _members(folder: Folder, package: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The manifest of each member of the workspace, by its folder."""
    listed = folder.data("pnpm-workspace.yaml").get("packages") or package.get("workspaces")
    patterns = listed.get("packages") if isinstance(listed, dict) else listed
    return {posixpath.dirname(n): folder.data(n) for n in folder.members(patterns, _MANIFEST)}


def _local_packages(package: dict[str, Any]) -> list[str]:
    """The `file:` dependencies in the project. An install may copy them, and so goes stale."""
    versions = (table_at(package, "dependencies") | table_at(package, "devDependencies")).values()
    paths = (posixpath.normpath(str(v)[5:]) for v in versions if str(v).startswith("file:"))
    return [path for path in paths if not path.startswith((".", "/"))]


def _has_tests(package: dict[str, Any]) -> bool:
    return does_something(table_at(package, "scripts").get("test"))


def _script_check(manager: str, package: dict[str, Any]) -> str | None:
    """The first test script that ends by itself or, if all watch, the first one made to end."""
    scripts = table_at(package, "scripts")
    names = [name for name in _TEST_SCRIPTS if does_something(scripts.get(name))]
    for name in names:
        if _run_once(scripts[name]) == scripts[name]:
            ci = "CI=true " if re.search(_WATCH_OUTSIDE_CI, scripts[name]) else ""
            return ci + _run_script(manager, name)
    return _run_tool(_run_once(scripts[names[0]])) if names else None


def _run_script(manager: str, name: str = "test") -> str:
    # `bun test` is bun's own runner, and ignores the script.
    return f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"


def _run_once(script: str) -> str:
    for watching, once in _RUN_ONCE.items():
        script = re.sub(watching, once, script)
    return script


def _run_tool(script: str) -> str:
    command = script if re.fullmatch(r"[\w ./=-]+", script) else shlex.join(["sh", "-c", script])
    return f'CI=true PATH="$PWD/node_modules/.bin:$PATH" {command.strip()}'


def _runner_check(folder: Folder, manager: str, package: dict[str, Any]) -> str | None:
    """For test files that no script runs."""
    if not folder.own(folder.matching(*_TEST_FILES), [_MANIFEST]):
        return None
    needs = table_at(package, "devDependencies") | table_at(package, "dependencies")
    for name, command in _RUNNERS.items():
        if name in needs:
            return _run_tool(command)
    if manager == "bun" and folder.matching("*[._]test.*", "*[._]spec.*"):
        return "bun test"
    return None


def _workspace_check(
    manager: str, members: dict[str, dict[str, Any]], is_yarn_2: bool
) -> str | None:
    checks = {name: _script_check(manager, member) for name, member in members.items()}
    tested = {name: check for name, check in checks.items() if check}
    scripted = [name for name, member in members.items() if "test" in table_at(member, "scripts")]
    if not tested:
        return None
    # yarn 1 fails on a member that has no such script, and all fail on a placeholder.
    everyone = list(members) if manager == "yarn" and not is_yarn_2 else scripted
    if tested != dict.fromkeys(everyone, _run_script(manager)):
        return " && ".join(in_folder(name, check) for name, check in tested.items())
    return {
        "npm": "npm test --workspaces --if-present",
        "pnpm": "pnpm --recursive test",
        "yarn": f"yarn workspaces {'foreach --all ' * is_yarn_2}run test",
        "bun": "bun run --filter '*' test",
    }[manager]


def _notes(package: dict[str, Any], members: list[dict[str, Any]]) -> Iterator[str]:
    scripts = table_at(package, "scripts")
    if _has_tests(package) and any(map(_has_tests, members)):
        yield "land.check runs the top-level test script: check that it runs the members' too"
    tests_build = "build" in f"{scripts.get('pretest')} {scripts.get('test')}"
    if members and "build" in scripts and not tests_build:
        yield "if the tests need the packages built first, add the build to land.check"
