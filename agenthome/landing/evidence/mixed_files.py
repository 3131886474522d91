"""Putting main's tests back in a file that also holds other things.

Main's whole `package.json` would lack the dependency that the work needs. So only the parts about
tests go back. A restorer takes main's text, the work's text and `land.check`. With the two texts
swapped, it gives main's file with the work's tests.
"""

import copy
import difflib
import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from agenthome.landing.evidence.recognise import AnyOf, words
from agenthome.project.toolchains import recipes
from agenthome.project.toolchains.definition import does_something, table_at

Restorer = Callable[[str, str, str], str]

_RUNNER_KEYS = """
    jest mocha ava tap nyc c8 test lib.test lib.doctest package.autotests
    tool.pytest tool.tox tool.coverage
""".split()  # noqa: SIM905
_SCRIPT_TABLES = """
    scripts tasks tool.poe.tasks tool.pdm.scripts tool.hatch.envs.default.scripts
    tool.hatch.envs.test.scripts
""".split()  # noqa: SIM905
_INI_SECTION = re.compile(
    r"^(?P<name>\[(?:tool:pytest|tox|testenv|coverage).*\]).*\n?(?:[^[\n].*\n?|\n)*", re.MULTILINE
)
# Formatted Rust ends a top-level item with a brace in the first column.
_RUST_TEST = re.compile(
    r"^#\[(?:cfg\((?:all\()?|\w+::)?test\b.*\n(?:#.*\n)*(?:pub\S* |async )?(?:mod|fn) (?P<name>\w+)"
    r"(?:;|.*\{.*\}$|.*\{(?:.*\n)+?\})\n?",
    re.MULTILINE,
)
_ABOUT_TESTS = re.compile(
    r"(?<!la)test|surefire|failsafe|rspec|^\.IGNORE|^node-options|^script-shell", re.IGNORECASE
)
_CLOSER = re.compile(r"\s*(?:[])}]|</|end|$)")
_FOUND_BY_RUNNERS = AnyOf(
    "pyproject.toml setup.cfg bunfig.toml .npmrc GNUmakefile makefile vite.config.*"
)
# By suffix, a line of a test in a source file, which no restorer may be able to take out.
_INLINE_TESTS = {
    ".py": re.compile(r"\s*(>>> |def test_)"),
    ".rs": re.compile(r"\s*(#\[(\w+::)?test\b|//[/!] *assert)"),
    ".zig": re.compile(r"\s*test [\"{]"),
    ".d": re.compile(r".*\bunittest\b"),
    ".ex": re.compile(r"\s*iex> "),
    **dict.fromkeys((".js", ".jsx", ".ts", ".tsx"), re.compile(r"\s*(it|test)\([\"'`]")),
}


def restorer(path: str) -> Restorer | None:
    name = posixpath.basename(path)
    return next((found for names, found in _RESTORERS if names.match(name)), None)


def is_found_by_runners(path: str) -> bool:
    """Whether a new file of this name takes effect with nothing that refers to it."""
    return bool(_FOUND_BY_RUNNERS.match(posixpath.basename(path)))


def may_have_inline_tests(path: str) -> bool:
    return posixpath.splitext(path)[1] in _INLINE_TESTS


def has_new_inline_tests(path: str, mains: str, works: str) -> bool:
    test = _INLINE_TESTS.get(posixpath.splitext(path)[1])
    new_lines = set(works.splitlines()).difference(mains.splitlines())
    return test is not None and any(map(test.match, new_lines))


def scripts_for_tests(table: object, check: str) -> dict[str, Any]:
    """The scripts that `check` names, and those that they name in turn, but no placeholder."""
    scripts, wanted = table_at(table), words(check) | {"test"}
    found: dict[str, Any] = {}
    while more := {n for n in scripts.keys() - found if {n, re.sub("^pre|^post", "", n)} & wanted}:
        for name in more:
            found[name] = scripts[name]
            wanted |= words(str(scripts[name]))
            if group := re.search(r"([\w-]+:)\*", str(scripts[name])):  # As in `run-s test:*`.
                wanted |= {other for other in scripts if other.startswith(group[1])}
    return {name: s for name, s in found.items() if not isinstance(s, str) or does_something(s)}


def lines_about_tests(text: str, check: str) -> str:
    lines = text.splitlines(keepends=True)
    found = _statements(lines, 0, len(lines), words(check))
    return "".join(statement for statement, is_about_tests in found if is_about_tests)


def _keys(
    loads: Callable[[str], Any], dumps: Callable[[Any], str], mains: str, works: str, check: str
) -> str:
    try:
        old, new = (table_at(loads(text)) if text else {} for text in (mains, works))
        result = copy.deepcopy(new)
    except (ValueError, RecursionError):  # Deno allows comments.
        return _lines(mains, works, check)
    for *tables, name in (key.split(".") for key in _RUNNER_KEYS):
        if name in table_at(old, *tables):
            _make_table(result, tables)[name] = table_at(old, *tables)[name]
        else:
            table_at(result, *tables).pop(name, None)
    for tables in (key.split(".") for key in _SCRIPT_TABLES):
        if scripts := scripts_for_tests(table_at(old, *tables), check):
            _make_table(result, tables).update(scripts)
    return works if result == new else dumps(result)


def _as_toml(data: Mapping[str, object]) -> str:
    import tomlkit

    return tomlkit.dumps(data)


def _as_json(data: object) -> str:
    """In npm's own layout, since the check may also run a formatter."""
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _make_table(data: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    for key in keys:
        data[key] = table_at(data, key)
        data = data[key]
    return data


def _blocks(block: re.Pattern[str], mains: str, works: str, check: str) -> str:
    """Replace each of the work's blocks with main's of the same name, if it has one."""
    old, new = defaultdict[str, str](str), defaultdict[str, str](str)
    for blocks, text in ((old, mains), (new, works)):
        for match in block.finditer(text):
            blocks[match["name"]] += match[0].rstrip() + "\n"
    if old == new or (block is _RUST_TEST and old.items() <= new.items()):
        return works
    replaced = block.sub(lambda match: old.pop(match["name"], ""), works)
    # The check may run a formatter, which would object to an empty line at either end.
    return "\n".join(part.rstrip() + "\n" for part in (replaced, *old.values()) if part.strip())


def _lines(mains: str, works: str, check: str) -> str:
    """Undo each changed statement that speaks of tests, or is indented under one that does."""
    old, new = mains.splitlines(keepends=True), works.splitlines(keepends=True)
    result, targets = [], words(check)
    for change, i, j, k, m in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            result += new[k:m]
            continue
        before, after = list(_statements(old, i, j, targets)), list(_statements(new, k, m, targets))
        if len(before) == len(after):
            for (was, was_test), (now, is_test) in zip(before, after, strict=True):
                result.append(was if was_test or is_test else now)
        else:
            result += [text for text, is_test in after if not is_test]
            result += [text for text, is_test in before if is_test]
    return "".join(result)


def _statements(
    lines: list[str], start: int, end: int, targets: set[str]
) -> Iterator[tuple[str, bool]]:
    """Each line with what is indented under it, and whether that is about tests."""
    while start < end:
        stop, depth = start + 1, _indent(lines[start])
        while stop < end and (_indent(lines[stop]) > depth or _CLOSER.match(lines[stop])):
            stop += 1
        context = (*_enclosing(lines, start), *lines[start:stop])
        is_test = any(_ABOUT_TESTS.search(s) or s.partition(":")[0] in targets for s in context)
        yield "".join(lines[start:stop]), is_test
        start = stop


def _enclosing(lines: list[str], number: int) -> Iterator[str]:
    depth = _indent(lines[number])
    while depth and number:
        number -= 1
        if lines[number].strip() and _indent(lines[number]) < depth:
            yield lines[number]
            depth = _indent(lines[number])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


_BUILD_FILES = f"""
    {" ".join(recipes.FILES)} *.mk Rakefile Taskfile.y*ml pom.xml *.gradle
    *.gradle.kts CMakeLists.txt mix.exs vite.config.* *.sln *.slnx Directory.Build.props .npmrc
"""
_RESTORERS: list[tuple[AnyOf, Restorer]] = [
    (AnyOf("package.json composer.json deno.json*"), partial(_keys, json.loads, _as_json)),
    (AnyOf("pyproject.toml Cargo.toml bunfig.toml"), partial(_keys, tomllib.loads, _as_toml)),
    (AnyOf("setup.cfg"), partial(_blocks, _INI_SECTION)),
    (AnyOf("*.rs"), partial(_blocks, _RUST_TEST)),
    (AnyOf(_BUILD_FILES), _lines),
]
