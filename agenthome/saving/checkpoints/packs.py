"""Keeping copies of the commits and the staged files that a checkpoint needs.

An archive protects those from `git gc` with a ref. A ref would show in `git log --all`, and
`git push --mirror` would send it, so a checkpoint has packs of its own instead.
"""

import os
import shutil
from pathlib import Path

from agenthome.git import layout, objects, refs
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE
from agenthome.project.agent import Agent
from agenthome.saving import paused_work
from agenthome.saving.checkpoints import store
from agenthome.saving.checkpoints.observe import MAX_FILE_BYTES, TOO_LARGE
from agenthome.saving.checkpoints.state import Packs, Repo, State
from agenthome.util import files

# Each pack has only what the earlier ones lack. Starting again lets old ones be thinned.
_MAX_CHAIN = 20
_PACK = ("pack-objects", "--revs", "--quiet", "--window=0", "--missing=allow-any")
_ONE_PACK = {"pack.packSizeLimit": "0"}


def in_git_dir(agent: Agent, repo: Repo) -> tuple[Path, dict[str, str]]:
    """Where to run git for a repo's objects and refs, and how. Its folder may be gone."""
    git_dir = agent.checkout.git_dir / repo.git_dir
    return git_dir, {"GIT_WORK_TREE": str(git_dir), "GIT_NO_LAZY_FETCH": "1"}


def keep(agent: Agent, state: State, repo: Repo, earlier: Packs, name: str) -> Packs:
    """Write the pack `name`, if this repo needs objects that its `earlier` packs lack."""
    git_dir, env = in_git_dir(agent, repo)
    wanted = _wanted(agent, state, repo)
    is_whole = store.has(agent, earlier.names)
    if not wanted:
        return Packs()
    if is_whole and wanted <= set(earlier.ids):
        return Packs(tuple(sorted(wanted)), earlier.names)
    if not is_whole or len(earlier.names) >= _MAX_CHAIN:
        earlier = Packs()
    had = [*earlier.ids, *_kept_by_git(agent, repo)]
    known = git(
        git_dir, "cat-file", "--batch-check", stdin=objects.as_lines([*wanted, *had]), env=env
    )
    ids = [row.split(" ")[0] if row.count(" ") == 2 else None for row in known.lines]
    present = sorted(set(filter(None, ids[: len(wanted)])))
    revisions = [*present, *(f"^{name}" for name in ids[len(wanted) :] if name)]
    _write_pack(agent, repo, revisions, name)
    return Packs(tuple(present), (*earlier.names, name))


def _write_pack(agent: Agent, repo: Repo, revisions: list[str], name: str) -> None:
    """Git writes a pack in its object store and then renames it, so it is given a store here."""
    git_dir, env = in_git_dir(agent, repo)
    scratch = agent.checkout.git_dir / store.SCRATCH / "objects"
    if os.path.lexists(scratch):  # A kill has left it.
        shutil.rmtree(scratch)
    files.write(scratch / "info/alternates", f"{layout.common_dir_of(git_dir)}/objects\n")
    try:
        env |= {"GIT_OBJECT_DIRECTORY": str(scratch)}
        listed = objects.as_lines(revisions)
        made = git(git_dir, *_PACK, scratch / "new", stdin=listed, env=env, config=_ONE_PACK)
        (scratch / f"new-{made.text}.pack").replace(store.folder(agent) / name)
    finally:
        shutil.rmtree(scratch)


def too_large(agent: Agent, state: State, repo: Repo) -> set[str]:
    """The paths of files that were left out for their size, and whose staged version is too."""
    paths = {path for path, why in state.left_out if why == TOO_LARGE}
    rows = [row for row in repo.staged if repo.prefix + row.path in paths and int(row.mode)]
    if not rows:
        return set()
    git_dir, env = in_git_dir(agent, repo)
    listed = objects.as_lines(row.id for row in rows)
    sizes = git(git_dir, "cat-file", "--batch-check=%(objectsize)", stdin=listed, env=env).lines
    # One that git has dropped has no size.
    pairs = zip(rows, sizes, strict=True)
    return {row.path for row, size in pairs if not size.isdecimal() or int(size) > MAX_FILE_BYTES}


def _wanted(agent: Agent, state: State, repo: Repo) -> set[str]:
    left_out = too_large(agent, state, repo)
    rows = (row for row in repo.staged if row.path not in left_out)
    wanted = {row.id for row in rows if int(row.mode) and row.mode != SUBMODULE}
    git_dir = agent.checkout.git_dir / repo.git_dir
    wanted.update(paused_work.ids_in(git_dir / name for name in paused_work.NAMES))
    wanted.update([repo.head] if repo.head else [])
    if not repo.prefix:
        wanted.update(state.branches.values(), (commit for commit, _ in state.stashes))
    return wanted - {agent.checkout.base}


def _kept_by_git(agent: Agent, repo: Repo) -> list[str]:
    """History that stays, whatever the agent does."""
    if repo.prefix:
        git_dir, env = in_git_dir(agent, repo)
        return git(git_dir, "rev-parse", "--remotes", env=env).lines
    branches = filter(None, (agent.record.main_branch, agent.record.lands_on))
    return [agent.checkout.base, *(refs.HEADS + branch for branch in branches)]


def put_back(agent: Agent, repo: Repo, packs: Packs) -> None:
    """Give a repo the objects that `git gc` has dropped."""
    git_dir, env = in_git_dir(agent, repo)
    # A commit may be there without its files, so this looks at all that no ref keeps.
    command = ("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
    if not git(git_dir, *command, stdin=objects.as_lines(packs.ids), env=env, check=False).ok:
        for name in packs.names:
            pack = (store.folder(agent) / name).read_bytes()
            git(git_dir, "unpack-objects", "-q", stdin=pack, env=env)
