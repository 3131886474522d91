"""The project's scripts that `land.check` runs, directly or through one another.

The code under test must not be among them, or main's tests would run on main's code. So a file
counts only if the check runs it as a program, or if its path says that it is tooling.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from agenthome.landing.evidence import mixed_files, recognise
from agenthome.project.toolchains import recipes
from agenthome.project.toolchains.definition import table_at

# If a command starts with one of these, its next word is a program too.
_RUNS_NEXT = recognise.AnyOf("""
    sh bash zsh dash pwsh source . exec env time timeout nice xvfb-run if then else do ! {
    python python[0-9]* node tsx ts-node ruby perl php bun deno npx uv poetry pdm bundle run
    pipefail error [0-9]*
""")
_TOOLING = re.compile(
    r"(^|/)(\.?ci|scripts?|tools|hack)/|(^|/)(check|verify|ci\b|unit)[^/]*$|\.ini$"
)


def find(check: str, paths: Collection[str], read: Callable[[str], str]) -> set[str]:
    """`paths` are main's files, and `read` gives the text of one."""
    commands = [check, *_package_scripts(check, paths, read)]
    found = {path for command in commands for path in _programs(command) if path in paths}
    unread = [*commands, *(read(path) for path in found if not recognise.is_test(path))]
    for tool in recognise.words(" ".join(unread)) & {"make", "just"}:
        texts = (read(name) for name in recipes.FILES if tool in name.lower() and name in paths)
        unread += (mixed_files.lines_about_tests(text, check) for text in texts)
    tooling = [path for path in paths if _TOOLING.search(path)]
    while unread:
        names = set(_names_in(unread.pop()))
        for path in tooling:
            if path not in found and names & {path, posixpath.splitext(path)[0]}:
                found.add(path)
                unread += [] if recognise.is_test(path) else [read(path)]
    return found


def _package_scripts(check: str, paths: Collection[str], read: Callable[[str], str]) -> list[str]:
    if "package.json" in paths and recognise.words(check) & {"npm", "pnpm", "yarn", "bun"}:
        with suppress(ValueError, RecursionError):
            scripts = table_at(json.loads(read("package.json")), "scripts")
            return list(map(str, mixed_files.scripts_for_tests(scripts, check).values()))
    return []


def _programs(command: str) -> Iterator[str]:
    for line in command.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split, is_program, folder, previous = True, True, "", ""
        with suppress(ValueError):  # A quote that goes on over several lines.
            for word in lexer:
                if previous == "cd":
                    folder = posixpath.join(folder, word)
                elif is_program and (word.startswith("-") or "=" in word):
                    continue
                elif is_program:
                    name = re.sub(r"^\$\{?\w+\}?/", "", word)
                    yield from (posixpath.normpath(posixpath.join(f, name)) for f in ("", folder))
                runs_next = is_program and bool(_RUNS_NEXT.match(posixpath.basename(word)))
                is_program, previous = runs_next or word.endswith(tuple("(;&|")), word


def _names_in(text: str) -> Iterator[str]:
    """Each word that may be a path, with and without what comes before each of its slashes."""
    for word in re.findall(r"[\w./-]{1,300}", text):
        parts = word.split("/")
        yield from ("/".join(parts[start:]) for start in range(len(parts)))
