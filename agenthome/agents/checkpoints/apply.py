"""Carrying out a `Plan`. The caller has saved all that it overwrites or deletes."""

import os
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from agenthome.agents.checkpoints import plan as planning
from agenthome.agents.checkpoints.plan import Plan, RepoPlan
from agenthome.git import submodules, worktree_commands
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import LINK, SUBMODULE
from agenthome.project.agent import Agent
from agenthome.saving import tar
from agenthome.saving.checkpoints import packs, repos, store
from agenthome.saving.checkpoints.state import IN_GIT_DIR, File, Repo
from agenthome.util import files, trash

_CHECK_OUT = ("checkout-index", "--force", "-u", "--ignore-skip-worktree-bits", "-z", "--stdin")


def set_indexes(agent: Agent, plan: Plan, now: Iterable[Repo]) -> None:
    """This comes first, since it is what fails if the agent's own git is at work."""
    present = {repo.prefix: repo for repo in now}
    for part in plan.repos:
        _set_index(agent, part, present.get(part.repo.prefix))


def _set_index(agent: Agent, part: RepoPlan, current: Repo | None) -> None:
    repo = part.repo
    git_dir, env = packs.in_git_dir(agent, repo)

    def update(option: str, lines: Iterable[str]) -> None:
        if listed := nul_joined(lines):
            last = () if option == "--index-info" else ("--stdin",)
            git(git_dir, "update-index", "-z", option, *last, stdin=listed, env=env, shield=True)

    if current:
        update("--no-assume-unchanged", current.assume_unchanged)
        update("--no-skip-worktree", current.skip_worktree)
    # An empty file that is staged has the same row as one that is only to be added.
    paths = sorted({*part.rows_to_set, *dict(current.intent_to_add if current else ())})
    zeros = "0" * len(agent.checkout.base)
    rows = [f"0 {zeros}\t{path}" for path in paths]
    rows += [f"{r.mode} {r.id} {r.stage}\t{p}" for p in paths for r in part.index.get(p, ())]
    update("--index-info", rows)
    if repo.intent_to_add:
        # Git wants to see each file, and the real ones are not back yet.
        with tempfile.TemporaryDirectory() as folder:
            for path, mode in repo.intent_to_add:
                place = make_way(agent.store, Path(folder), path)
                if mode == LINK:
                    files.link(place, "nothing")
                else:
                    files.write(place, "", 0o700 if mode == "100755" else 0o600)
            command = ("add", "--intent-to-add", "--force", "--sparse", "--no-all", ".")
            where = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": folder}
            git(Path(folder), *command, env=where, shield=True)


def set_files(agent: Agent, plan: Plan) -> list[str]:
    """Returns the paths that were written or removed."""
    root = agent.worktree
    for name in plan.paused:
        remove(agent.checkout.git_dir, name.removeprefix(IN_GIT_DIR))
    for path in plan.delete:
        remove(root, path)
    for part in plan.repos:
        _check_out(agent, part)
    unpack(agent, plan.unpack, root)
    blocked = {*plan.written, *files.parent_folders(plan.written)}
    extra = [path for path in _not_ignored(agent, plan) if path not in blocked]
    for path in extra:
        remove(root, path)
    for part in plan.repos:
        _finish_index(agent, part.repo)
    return sorted({*plan.written, *plan.delete, *extra})


def set_only_files(agent: Agent, plan: Plan) -> list[str]:
    """Write a plan's files, and leave the index as it is. Returns their paths."""
    for part in (part for part in plan.repos if part.check_out):
        git_dir, env = packs.in_git_dir(agent, part.repo)
        rows = nul_joined(f"{r.mode} {r.id} 0\t{p}" for p in part.check_out for r in part.index[p])
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            git(git_dir, "update-index", "-z", "--index-info", stdin=rows, env=env | index)
            _check_out(agent, part, index)
    unpack(agent, plan.unpack, agent.worktree)
    return sorted(plan.written)


def _git_in(agent: Agent, repo: Repo) -> tuple[Path, dict[str, str]]:
    top = agent.worktree / repo.prefix
    return top, {"GIT_DIR": str(agent.checkout.git_dir / repo.git_dir), "GIT_WORK_TREE": str(top)}


def _check_out(agent: Agent, part: RepoPlan, index: dict[str, str] | None = None) -> None:
    top, env = _git_in(agent, part.repo)
    env |= index or {}
    if part.repo.prefix:
        pointer = make_way(agent.store, agent.worktree, f"{part.repo.prefix}.git")
        if not os.path.lexists(pointer):
            files.write(pointer, f"gitdir: {os.path.relpath(env['GIT_DIR'], top)}\n")
            submodules.reconnect(agent.worktree, agent.checkout.git_dir)
    # Git would clear a submodule's folder.
    paths = [
        p
        for p in part.check_out
        if part.index[p][0].mode != SUBMODULE or not files.is_real_folder(top / p)
    ]
    if paths:
        listed, config = nul_joined(paths), worktree_commands.PARALLEL
        git(top, *_CHECK_OUT, stdin=listed, env=env, config=config, shield=True)


def _finish_index(agent: Agent, repo: Repo) -> None:
    top, env = _git_in(agent, repo)
    run = partial(git, top, env=env, shield=True)
    flags = {"--assume-unchanged": repo.assume_unchanged, "--skip-worktree": repo.skip_worktree}
    for flag, paths in flags.items():
        if paths:
            run("update-index", flag, "-z", "--stdin", stdin=nul_joined(paths))
    if repos.is_sparse(top, env):
        run("sparse-checkout", "reapply", check=False)  # It leaves files that have edits.


def unpack(agent: Agent, saved: Iterable[File], worktree: Path) -> None:
    def place_for(name: str) -> Path:
        top, _, path = name.partition("/")
        root = agent.checkout.git_dir if f"{top}/" == IN_GIT_DIR else worktree
        target = make_way(agent.store, root, path)
        if files.is_real_folder(target):
            trash.discard(agent.store, target)
        return target

    for name, members in planning.by_tar(saved).items():
        tar.unpack_files(store.folder(agent) / name, members, place_for)


def make_way(team_store: Path, root: Path, path: str) -> Path:
    """Make the folders above a path. A link in the way is replaced, and never followed."""
    for name in reversed(list(files.self_and_parents(os.path.dirname(path)))):
        if not files.is_real_folder(root / name):
            trash.discard(team_store, root / name)
            (root / name).mkdir()
    return root / path


def remove(root: Path, path: str) -> None:
    """Remove a file or an empty folder, and the folders that are then empty."""
    if files.info_below(root, path) is None:
        return
    if not files.is_real_folder(root / path):
        (root / path).unlink()
    files.remove_if_empty(*(root / folder for folder in files.self_and_parents(path)))


def _not_ignored(agent: Agent, plan: Plan) -> list[str]:
    """Without its `.gitignore`, a worktree's `.env` was untracked. Now that is back, it stays."""
    rest, found = {p for p in plan.untracked if files.info_below(agent.worktree, p)}, []
    # An ignore file that the checkpoint lacks must not keep others here.
    for path in [path for path in rest if os.path.basename(path) == ".gitignore"]:
        remove(agent.worktree, path)
        found.append(path)
        rest.remove(path)
    for part in reversed(plan.repos):
        own = {path for path in rest if path.startswith(part.repo.prefix)}
        rest -= own
        if own:
            top, env = _git_in(agent, part.repo)
            # `./` keeps a name such as `:x` from being read as a pathspec's magic.
            names = {f"./{path.removeprefix(part.repo.prefix)}": path for path in own}
            command = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = git(top, *command, stdin=nul_joined(names), env=env, check=False).fields
            found += own.difference(names[name] for name in ignored)
    return found
