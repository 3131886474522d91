"""Path patterns, as leases and `disposable` use them.

A pattern is a path from the root, and covers whatever is below it. A trailing `/` means a folder.
`*`, `?` and `[…]` match within one name, and `**` matches any number of names. Gitignore
libraries do not fit: to them a bare name matches at every depth, which would widen a lease.
"""

import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from agenthome.errors import InputError


def clean(patterns: Iterable[str], where: object) -> tuple[str, ...]:
    """Check patterns that a person wrote."""
    cleaned = tuple(pattern.strip() for pattern in patterns)
    for pattern in cleaned:
        has_dotdot = ".." in pattern.split("/")
        for is_invalid, why, hint in (
            (not pattern, "is empty", "Remove it, or use '**' for everything."),
            (has_dotdot, "leaves the root", "Write it from the root, with no '..'."),
            ("\\" in pattern, "has a backslash", "Separate names with '/'."),
            (pattern.startswith("!"), "is a negation", "List the path under 'forbidden'."),
        ):
            if is_invalid:
                raise InputError("invalid_pattern", f"{where}: the path '{pattern}' {why}", hint)
    return cleaned


def matches(pattern: str, path: str, *, folder: bool = False) -> bool:
    """Whether a pattern covers a path. `folder` says that the path is a folder."""
    names, parts = _names(path), pattern_names(pattern)
    # Each number is a count of the path's leading names that the pattern so far can match.
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and _name_matches(names[n], part)}
        if not reached:
            return False
    return folder or not is_only_for_folders(pattern) or min(reached) < len(names)


def is_only_for_folders(pattern: str) -> bool:
    parts = pattern_names(pattern)
    return pattern.endswith("/") or (parts[-1:] == ("**",) and len(parts) > 1)


def first_match(
    patterns: Iterable[str], path: str, *, folder: bool = False, ignore_case: bool = False
) -> str | None:
    fold = str.lower if ignore_case else str
    return next((p for p in patterns if matches(fold(p), fold(path), folder=folder)), None)


def overlap(one: str, other: str) -> bool:
    """Whether two patterns clearly cover some of the same paths."""
    for a, b in zip(pattern_names(one), pattern_names(other), strict=False):
        if "**" in (a, b):
            break
        if not (_name_matches(a, b) or _name_matches(b, a)):
            return False
    return True


def _name_matches(name: str, part: str) -> bool:
    # Names such as `[id]` are common in web projects, so a part also matches literally.
    return name == part or fnmatchcase(name, part)


def _names(path: str) -> tuple[str, ...]:
    composed = unicodedata.normalize("NFC", path)
    return tuple(name for name in composed.split("/") if name not in ("", "."))


pattern_names = lru_cache(maxsize=4096)(_names)
