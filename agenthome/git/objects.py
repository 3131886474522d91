"""Reading git objects, and writing the commits that protect saved work from `git gc`."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agenthome.errors import FailedError
from agenthome.git import layout
from agenthome.git.runner import Env, git

_BATCH = 200


class TreeEntry(NamedTuple):
    mode: str
    id: str


def entry(repo: Path, commit: str, path: str) -> TreeEntry | None:
    command = ("--literal-pathspecs", "ls-tree", "--full-tree", "-z", commit, "--", path)
    rows = git(repo, *command, about=[commit]).fields
    return _parse_row(rows[0])[1] if rows else None


def entries(repo: Path, commit: str, env: Env = None) -> dict[str, TreeEntry]:
    """Every file, link and submodule of a commit, by its path."""
    rows = git(repo, "ls-tree", "-rz", "--full-tree", commit, env=env, about=[commit]).fields
    return dict(map(_parse_row, rows))


def _parse_row(row: str) -> tuple[str, TreeEntry]:
    details, _, path = row.partition("\t")
    mode, _, object_id = details.split(" ")
    return path, TreeEntry(mode, object_id)


def content(repo: Path, object_id: str) -> bytes:
    return git(repo, "cat-file", "blob", object_id, about=[object_id]).raw


def contents(repo: Path, ids: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each object's id and content. Only one batch of them is in memory at a time."""
    for start in range(0, len(ids), _BATCH):
        raw = git(repo, "cat-file", "--batch", stdin=as_lines(ids[start : start + _BATCH])).raw
        position = 0
        while position < len(raw):
            end = raw.index(b"\n", position)
            header = raw[position:end].decode().split(" ")
            if len(header) != 3:
                message = f"the git object {header[0]} is missing"
                raise FailedError("git_failed", message, "Run `git fsck` to check the repo.")
            position = end + int(header[2]) + 2
            yield header[0], raw[end + 1 : position - 1]


def kinds(git_dir: Path, names: Iterable[str]) -> dict[str, str]:
    """The type of each object that exists, by id. A partial clone fetches nothing for this."""
    check = ("cat-file", "--batch-check=%(objectname) %(objecttype)")
    rows = git(git_dir, *check, stdin=as_lines(names), env={"GIT_NO_LAZY_FETCH": "1"}).lines
    kind_by_id = dict(row.split(" ") for row in rows)
    return {name: kind for name, kind in kind_by_id.items() if kind in ("commit", "tree", "blob")}


def matching_files(checkout: Path, blobs: Mapping[str, str], env: Env = None) -> set[str]:
    """The paths whose file or link holds the blob with that id. This needs no disk space.

    If a filter fails, some of them are missed.
    """
    links = {path for path in blobs if (checkout / path).is_symlink()}
    paths = [path for path in blobs if path not in links and (checkout / path).is_file()]
    quoted = ('"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(p)) + '"' for p in paths)
    ids = git(
        checkout, "hash-object", "--stdin-paths", stdin=as_lines(quoted), env=env, check=False
    )
    found = dict(zip(paths, ids.lines, strict=False))
    for path in links:
        target = os.fsencode(os.readlink(checkout / path))
        found[path] = git(checkout, "hash-object", "--stdin", stdin=target).text
    return {path for path in found if found[path] == blobs[path]}


def loose_files(git_dir: Path, old: str, new: str) -> list[Path]:
    """The files of the objects that `new` adds to `old`. Git does not flush these, unlike packs."""
    listed = git(git_dir, "rev-list", "--objects", "--no-object-names", new, f"^{old}", "--").lines
    folder = layout.common_dir_of(git_dir) / "objects"
    paths = (folder / object_id[:2] / object_id[2:] for object_id in listed)
    return [path for path in paths if path.exists()]


def commit_that_keeps(repo: Path, kind_by_id: Mapping[str, str], message: str) -> str:
    """Create a commit from which all these objects are reachable, so that gc keeps them."""
    modes = {"blob": "100644", "tree": "040000"}
    items = kind_by_id.items()
    rows = [f"{modes[kind]} {kind} {id_}\t{id_}" for id_, kind in items if kind in modes]
    tree = git(repo, "mktree", stdin=as_lines(rows)).text
    parents = [id_ for id_, kind in items if kind == "commit"]
    return internal_commit(repo, tree, parents, message)


def internal_commit(
    repo: Path, tree: str, parents: Sequence[str], message: str, env: Env = None
) -> str:
    """Create a commit for agenthome's own use. It needs no user identity or signing key."""
    signature = f"agenthome <agenthome@agenthome.invalid> {int(time.time())} +0000"
    header = [
        f"tree {tree}",
        *(f"parent {p}" for p in parents),
        f"author {signature}",
        f"committer {signature}",
    ]
    text = as_lines([*header, "", message])
    return git(repo, "hash-object", "-t", "commit", "-w", "--stdin", stdin=text, env=env).text


def as_lines(rows: Iterable[str]) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode(errors="surrogateescape")
