"""A merge with main's tests put back, and main's way of running them."""

import json
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agenthome.config import load
from agenthome.errors import InputError
from agenthome.git import objects, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.trees import Change
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import mixed_files, recognise
from agenthome.state.context import Context
from agenthome.util import files, path_patterns


@dataclass(frozen=True)
class Restored:
    commit: str
    paths: tuple[str, ...]
    """The tests, and the files that say how they run, that the work has changed."""


def restore(context: Context, link: Candidate, check: str) -> Restored | None:
    """None if the work leaves main's tests alone, or only adds to them."""
    repo, chosen = context.repo, context.settings.land.tests
    # Each of these undoes one of the work's changes. So a file that it added has the kind D.
    undo = trees.changes(repo, link.tree, link.main)
    if chosen is None:
        scripts = recognise.scripts_run_by([check, *_package_scripts(repo, link.main, check)])
        whole = [c for c in undo if c.path in scripts or recognise.is_about_tests(c.path)]
        changed = list(_undo_in_mixed_files(repo, link, set(undo) - set(whole), check))
    else:
        whole, changed = [c for c in undo if path_patterns.first_match(chosen, c.path)], []
    changed += [change for change in whole if change.kind != "D"]
    added = [change for change in whole if change.kind == "D"]
    new_settings = [change for change in added if recognise.is_settings(change.path)]
    if added and (changed or new_settings) and _has_tests(repo, link.main):
        changed += new_settings
        # A new test may need the work's version of a fixture, so it cannot run with main's.
        dropped = _unlisted(repo, link, added, {change.path for change in whole + changed})
    else:
        dropped = []
    if not changed:
        return None
    commit = _commit_with(repo, link.result, [*dropped, *changed])
    return Restored(commit, tuple(sorted(change.path for change in changed)))


def _undo_in_mixed_files(
    repo: Path, link: Candidate, undo: set[Change], check: str
) -> Iterator[Change]:
    in_work = {change.path: change for change in link.changes}
    for change in undo:
        put_back = mixed_files.restorer(change.path)
        is_edit = change.kind == "M" and change.mode.startswith("100")
        if put_back and is_edit:
            with suppress(InputError):  # It is not text, or is too large to be written by hand.
                mains, works = (_text(repo, c.id) for c in (change, in_work[change.path]))
                if (text := put_back(mains, works, check)) != works:
                    blob = git(repo, "hash-object", "-w", "--stdin", stdin=files.as_bytes(text))
                    yield change._replace(mode=in_work[change.path].mode, id=blob.text)


def _package_scripts(repo: Path, main: str, check: str) -> list[str]:
    uses_node = recognise.words(check) & {"npm", "pnpm", "yarn", "bun"}
    entry = objects.entry(repo, main, "package.json") if uses_node else None
    with suppress(InputError, ValueError):
        if entry and entry.mode.startswith("100"):
            package = json.loads(_text(repo, entry.id))
            return list(mixed_files.scripts_for_tests(package, "scripts", check).values())
    return []


def _has_tests(repo: Path, main: str) -> bool:
    paths = git(repo, "ls-tree", "-r", "--full-tree", "--name-only", "-z", main).fields
    return any(map(recognise.is_test, paths))


def _unlisted(repo: Path, link: Candidate, added: list[Change], undone: set[str]) -> list[Change]:
    """A new test stays if the work's code or build files name it, or they would not build."""
    others = [c.id for c in link.changes if c.path not in undone and c.mode.startswith("100")]
    stems = {change: posixpath.splitext(posixpath.basename(change.path))[0] for change in added}
    named: set[str] = set()
    for _, content in objects.contents(repo, others):
        named |= recognise.words(content.decode(errors="replace")) & set(stems.values())
    return [change for change in added if stems[change] not in named]


def _commit_with(repo: Path, commit: str, changes: list[Change]) -> str:
    rows = nul_joined(f"{change.mode} {change.id}\t{change.path}" for change in changes)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        plain = {"core.splitIndex": "false", "core.sparseCheckout": "false"}
        git(repo, "read-tree", commit, env=env, config=plain)
        git(repo, "update-index", "-z", "--index-info", stdin=rows, env=env, config=plain)
        tree = git(repo, "write-tree", env=env, config=plain).text
    return objects.internal_commit(repo, tree, [commit], "Put main's tests back")


def _text(repo: Path, blob: str) -> str:
    return load.decode(objects.content(repo, blob), blob)
