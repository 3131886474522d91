"""A lease as an awk program, with which the pre-commit hook passes most commits without Python.

The program never refuses a commit. It passes one that `Lease` would surely pass, and leaves the
rest to Python: links, submodules, names that git quotes, and paths that need an unusual pattern.

Its input is a line that says which lease is in force, the output of `git diff-index`, and `end`.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from agenthome.git.objects import TreeEntry
from agenthome.lease import rules
from agenthome.lease.rules import Lease
from agenthome.util import path_patterns

_PROGRAM = """BEGIN {{ FS = "\\t"; status = 1 }}
NR == 1 {{ if ($0 != "{version}") exit; next }}
$0 == "end" {{ status = 0; exit }}
$1 !~ /^:[0-7]+ (100644|100755|000000) / || $2 ~ /^"/ || tolower($2) == "{file}" {{ exit }}
{{ path = {path} "/" }}
{rules}
END {{ exit status }}
"""
_ANY_NAME = r"[^\/]+"
# Some awks take exponential time over a pattern with more.
_MAX_WILDCARDS = 4


def program(lease: Lease, entry: TreeEntry | None) -> str:
    """`entry` is the lease file's entry on the main branch."""
    row = f"{entry.mode} blob {entry.id}\\t{rules.FILE}" if entry else ""
    return _PROGRAM.format(
        version=f"{digest(lease.narrowed)}:{row}",
        file=rules.FILE,
        path="tolower($2)" if lease.ignore_case else "$2",
        rules="\n".join(f"{doubt} {{ exit }}" for doubt in _doubts(lease)),
    )


def digest(allow_lists: tuple[tuple[str, ...], ...]) -> str:
    """Names an agent's own path lists. Empty if it has none."""
    return hashlib.sha256(ascii(allow_lists).encode()).hexdigest()[:16] if allow_lists else ""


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
        return "" if widen else _literal("\0")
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
            return '"'  # Git quotes a name with one of these, so no path that gets here matches.
        return f"\\{character}" if character in "/^$.[]|()*+?{}" else character

    return "".join(map(escaped, text))
