"""Putting main's tests back in a file that also holds other things.

Main's whole `package.json` would lack the dependency that the work needs. So only the parts about
tests go back. Each function takes main's text, the work's text and `land.check`.
"""

import difflib
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from agenthome.landing.evidence.recognise import words
from agenthome.toolchains.definition import table_at

Restorer = Callable[[str, str, str], str]

_RUNNER_KEYS = ("jest", "mocha", "ava", "tap", "nyc", "c8", "test")
_SECTION = re.compile(
    r"^(?P<name>\[+(?:tool[.:])?(?:pytest|tox|testenv|coverage|test|poe)\b.*?\]+).*\n?"
    r"(?:(?!\[+[\w\"'][^\n,]*\]+\s*(?:#.*)?$).*\n?)*",
    re.MULTILINE,
)
# Formatted Rust ends a top-level module with a brace in the first column.
_RUST_MODULE = re.compile(
    r"^#\[cfg\((?:all\()?test\b.*\n(?:#.*\n)*(?:pub\S* )?mod (?P<name>\w+)"
    r"(?:;|\s*\{\s*\}|\s*\{(?:.*\n)+?\})\n?",
    re.MULTILINE,
)
_ABOUT_TESTS = re.compile(r"(?<!la)test|surefire|failsafe|rspec", re.IGNORECASE)


def restorer(path: str) -> Restorer | None:
    name = posixpath.basename(path)
    found = (r for names, r in _RESTORERS.items() if any(fnmatchcase(name, n) for n in names))
    return next(found, None)


def scripts_for_tests(manifest: object, table: str, check: str) -> dict[str, Any]:
    """The scripts that `check` names, and those that they name in turn."""
    scripts, wanted = table_at(manifest, table), words(check) | {"test"}
    found: dict[str, Any] = {}
    while more := {n for n in scripts.keys() - found if re.sub("^pre|^post", "", n) in wanted}:
        for name in more:
            found[name] = scripts[name]
            wanted |= words(str(scripts[name]))
            if group := re.search(r"([\w-]+:)\*", str(scripts[name])):  # As in `run-s test:*`.
                wanted |= {other for other in scripts if other.startswith(group[1])}
    # That is what `npm init` writes for a project with no tests.
    return {name: s for name, s in found.items() if "no test specified" not in str(s)}


def _json_keys(mains: str, works: str, check: str) -> str:
    try:
        old, new, result = json.loads(mains), json.loads(works), json.loads(works)
    except ValueError:  # Deno allows comments.
        return _lines_about_tests(mains, works, check)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return works
    for table in ("scripts", "tasks"):
        if scripts := scripts_for_tests(old, table, check):
            result[table] = table_at(new, table) | scripts
            result = {key: value for key, value in result.items() if key not in _RUNNER_KEYS}
    result |= {key: old[key] for key in _RUNNER_KEYS if key in old}
    return works if result == new else json.dumps(result, indent=2) + "\n"


def _blocks(block: re.Pattern[str], mains: str, works: str, check: str) -> str:
    """Replace each of the work's blocks with main's of the same name, if it has one."""
    old, new = defaultdict[str, str](str), defaultdict[str, str](str)
    for blocks, text in ((old, mains), (new, works)):
        for match in block.finditer(text):
            blocks[match["name"]] += match[0].rstrip() + "\n"
    if old == new or (block is _RUST_MODULE and old.items() <= new.items()):
        return works
    return block.sub(lambda match: old.pop(match["name"], ""), works) + "\n" + "".join(old.values())


def _lines_about_tests(mains: str, works: str, check: str) -> str:
    """Undo each run of changed lines that speaks of tests, or is indented under one that does."""
    old, new = mains.splitlines(keepends=True), works.splitlines(keepends=True)
    targets = words(check)

    def is_about_tests(lines: list[str], start: int, end: int) -> bool:
        heads = _enclosing(lines, start) if start < end else []
        return any(
            _ABOUT_TESTS.search(line) or line.partition(":")[0] in targets
            for line in (*heads, *lines[start:end])
        )

    result = []
    for _, i, j, k, m in difflib.SequenceMatcher(None, old, new).get_opcodes():
        is_undone = is_about_tests(old, i, j) or is_about_tests(new, k, m)
        result += old[i:j] if is_undone else new[k:m]
    return "".join(result)


def _enclosing(lines: list[str], number: int) -> list[str]:
    heads, depth = [], _indent(lines[number])
    for line in reversed(lines[:number]):
        if line.strip() and _indent(line) < depth:
            heads.append(line)
            depth = _indent(line)
    return heads


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


_RESTORERS: dict[tuple[str, ...], Restorer] = {
    ("package.json", "composer.json", "deno.json", "deno.jsonc"): _json_keys,
    ("pyproject.toml", "setup.cfg", "Cargo.toml", "bunfig.toml"): partial(_blocks, _SECTION),
    ("*.rs",): partial(_blocks, _RUST_MODULE),
    (
        *("Makefile", "makefile", "GNUmakefile", "*.mk", "[jJ]ustfile", ".justfile", "Rakefile"),
        *("Taskfile.y*ml", "pom.xml", "*.gradle", "*.gradle.kts", "CMakeLists.txt", "mix.exs"),
        *("vite.config.*", "*.sln", "*.slnx", "Directory.Build.props"),
    ): _lines_about_tests,
}
