"""A lease as an awk program, with which the pre-commit hook passes most commits without Python.

The program never refuses a commit. It passes one that `Lease` would surely pass, and leaves the
rest to Python: links, submodules, names that git quotes, and paths that need an unusual pattern.

Its input is a line that says which lease is in force, the output of `git diff-index`, and `end`.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from agenthome.git.objects import TreeEntry
from agenthome.guard.lease import rules
from agenthome.guard.lease.rules import Lease
from agenthome.util import files, path_patterns

PASSED = 10
"""The status for a pass. Not 0, which awk also gives for a program that is empty or cut off."""

_PROGRAM = """function lines_on_main(file, line, found) {{
    while ((getline line < file) > 0) if (line ~ /{on_main}/) found = found line
    return found ""
}}
BEGIN {{ FS = "\\t"; status = 1 }}
NR == 1 {{ if ({is_out_of_date}) exit; next }}
$0 == "end" {{ status = {passed}; exit }}
$1 !~ /^:[0-7]+ (100644|100755|000000) / || $2 ~ /^"/ || tolower($2) == "{file}" {{ exit }}
{{ path = {path} "/" }}
{rules}
END {{ exit status }}
"""
# Finds the lines that can name the main branch, in a settings file or in origin/HEAD.
_ON_MAIN = "main_branch|^ref:"
_NO_PATH = '"'  # Git quotes a name that has this, and a quoted name never reaches the patterns.
_ANY_NAME = r"[^\/]+"
# Some awks take exponential time over a pattern with more.
_MAX_WILDCARDS = 4


def program(lease: Lease, entry: TreeEntry | None, main: str, naming_main: Iterable[Path]) -> str:
    """`entry` is the lease file's entry on the branch `main`.

    `naming_main` has the files that could make another branch the main one.
    """
    row = f"{entry.mode} blob {entry.id}\t{rules.FILE}" if entry else ""
    header = f"{main}:{'1' if lease.ignore_case else ''}:{digest(lease.narrowed)}:{row}"
    changes = [f"lines_on_main({_string(f)}) != {_string(_lines_on_main(f))}" for f in naming_main]
    return _PROGRAM.format(
        passed=PASSED,
        on_main=_ON_MAIN,
        is_out_of_date=" ||\n".join([f"$0 != {_string(header)}", *changes]),
        file=rules.FILE,
        path="tolower($2)" if lease.ignore_case else "$2",
        rules="\n".join(f"{doubt} {{ exit }}" for doubt in _doubts(lease)),
    )


def digest(allow_lists: tuple[tuple[str, ...], ...]) -> str:
    """Names an agent's own path lists. Empty if it has none."""
    return hashlib.sha256(ascii(allow_lists).encode()).hexdigest()[:16] if allow_lists else ""


def _lines_on_main(file: Path) -> bytes:
    lines = (files.read(file) or b"").split(b"\n")
    return b"".join(line for line in lines if re.search(_ON_MAIN.encode(), line))


def _string(text: str | bytes | Path) -> str:
    return '"{}"'.format("".join(f"\\{byte:03o}" for byte in os.fsencode(text)))


def _doubts(lease: Lease) -> Iterator[str]:
    """Yield awk conditions. If one is true, the lease may not allow `path`, which ends in `/`."""
    fold = str.lower if lease.ignore_case else str
    file = lease.file or rules.LeaseFile()
    root = "" if file.repo_root == "." else _literal(f"{fold(file.repo_root)}/")
    yield f"path !~ /^{root}./"
    for pattern in file.forbidden:
        regex = _regex(fold(pattern), widen=True)
        yield f"path ~ /^{root}{regex}/"
    if file.allowed_write is not None:
        yield _is_not_allowed(map(fold, file.allowed_write), [root])
    for own in lease.narrowed:
        yield _is_not_allowed(map(fold, own), sorted({"", root}))


def _is_not_allowed(patterns: Iterable[str], roots: list[str]) -> str:
    tests = ["1"]
    for pattern in patterns:
        rest = "." if path_patterns.is_only_for_folders(pattern) else ""
        tests += (f"path !~ /^{root}{_regex(pattern, widen=False)}{rest}/" for root in roots)
    return " &&\n".join(tests)


def _regex(pattern: str, *, widen: bool) -> str:
    """Where a regex cannot be exact, it matches more paths with `widen`, and fewer without."""
    if len(re.findall(r"\*+", pattern)) > _MAX_WILDCARDS:
        return "" if widen else _NO_PATH
    return "".join(_name_regex(name, widen) for name in path_patterns.pattern_names(pattern))


def _name_regex(name: str, widen: bool) -> str:
    if name == "**":
        return rf"({_ANY_NAME}\/)*"
    if "[" in name:
        return rf"{_ANY_NAME}\/" if widen else _literal(f"{name}/")
    wildcards = {"*": r"[^\/]*", "?": r"[^\/]"}
    return "".join(wildcards.get(c) or _literal(c) for c in re.sub(r"\*+", "*", f"{name}/"))


def _literal(text: str) -> str:
    def escaped(character: str) -> str:
        if not " " <= character <= "~" or character == "\\":
            return _NO_PATH  # Git quotes a name with one of these, too.
        return f"\\{character}" if character in "/^$.[]|()*+?{}" else character

    return "".join(map(escaped, text))
