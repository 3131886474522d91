"""A diff, for people. A span's style is one of the names in git's `color.diff.*`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import agenthome
from agenthome.cli.formatting import Span, padded, shortened, width_of
from agenthome.errors import short_list
from agenthome.util.text import count, printable

_SIGNS = {"+": "new", "-": "old"}
_MIN_BAR = 10


def patch(diff: agenthome.Diff) -> str:
    """`git apply` skips the two headings. No file can fake one, since its lines have a sign."""
    if not diff.uncommitted_patch:
        return diff.patch
    committed, uncommitted = _headings(diff)
    first = f"{committed}\n{diff.patch}" if diff.patch else ""
    return f"{first}{uncommitted}\n{diff.uncommitted_patch}"


def _headings(diff: agenthome.Diff) -> tuple[str, str]:
    commit = diff.commit[:10]
    return f"# Committed, up to {commit}:", f"# Uncommitted, and not part of {commit}:"


def patch_lines(text: str) -> Iterator[list[Span]]:
    is_in_hunk = False
    for line in text.split("\n")[:-1]:
        line = line.removesuffix("\r")
        if line.startswith("@@"):
            is_in_hunk = True
            lines, marker, function = line.partition(" @@")
            yield [(lines + marker, "frag"), (function, "func")]
        elif line.startswith(("diff ", "#")) or not is_in_hunk:
            is_in_hunk = False
            yield [(line, "commit" if line.startswith("#") else "meta")]
        else:
            yield [(line, _SIGNS.get(line[:1], "context"))]


def stat(diff: agenthome.Diff, width: int) -> Iterator[list[Span]]:
    """Like `git diff --stat`. The two parts share their columns and their scale."""
    if not diff.files:
        return
    most = max(file.added + file.removed for file in diff.files)
    digits = max(len(str(most)), len("Bin") if any(file.binary for file in diff.files) else 0)
    room = width - len("  |  ") - digits
    name_width = min(max(width_of(_name(file)) for file in diff.files), max(room - _MIN_BAR, 8))
    scale = min(1, max(room - name_width - 1, 1) / max(most, 1))
    for heading, is_uncommitted in zip(_headings(diff), (False, True), strict=True):
        files = [file for file in diff.files if file.uncommitted == is_uncommitted]
        if files and diff.uncommitted_paths:
            yield [(heading, "commit")]
        for file in files:
            name = padded(shortened(_name(file), name_width), name_width)
            lines = "Bin" if file.binary else str(file.added + file.removed)
            yield [
                (f" {name} | {lines:>{digits}} ", ""),
                ("+" * math.ceil(file.added * scale), "new"),
                ("-" * math.ceil(file.removed * scale), "old"),
            ]
        if files:
            yield [(f" {_total(files)}", "")]


def _name(file: agenthome.ChangedFile) -> str:
    return printable(f"{file.renamed_from} => {file.path}" if file.renamed_from else file.path)


def _total(files: Sequence[agenthome.ChangedFile]) -> str:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return f"{count(len(files), 'file')} changed, +{added} -{removed}"


def summary(diff: agenthome.Diff) -> str:
    text = f"{count(len(diff.paths), 'path')} would change on {diff.into}"
    if diff.conflicts:
        text = f"it conflicts in {short_list(diff.conflicts)}, so this is not the merge"
    if diff.uncommitted_paths:
        text += f"; {len(diff.uncommitted_paths)} uncommitted"
    return text


def why_not_applicable(diff: agenthome.Diff) -> str | None:
    """`git apply` removes files before it writes any, so it would keep a file that should go."""
    written = {file.path for file in diff.files if not file.uncommitted}
    gone = (
        file.path if file.deleted else file.renamed_from for file in diff.files if file.uncommitted
    )
    if paths := sorted(written.intersection(gone)):
        return f"`git apply` cannot take both parts, since the second removes {short_list(paths)}"
    return None
