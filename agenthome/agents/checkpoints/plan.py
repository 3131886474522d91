"""Working out what must change for a worktree to be as a checkpoint has it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.git import objects
from agenthome.git.runner import OBJECT_ID, git
from agenthome.git.status import SUBMODULE
from agenthome.project.agent import Agent
from agenthome.saving import paused_work, tar
from agenthome.saving.checkpoints import packs, repos, store
from agenthome.saving.checkpoints.state import (
    IN_GIT_DIR,
    IN_WORKTREE,
    Checkpoint,
    File,
    Packs,
    Repo,
    Staged,
    State,
)
from agenthome.util import files
from agenthome.util.value import Value

Index = dict[str, tuple[Staged, ...]]
"""The rows for each path. A conflict has several."""


class RepoPlan(Value):
    repo: Repo
    index: Index
    check_out: list[str]
    rows_to_set: list[str] = []
    """The paths whose rows differ from the present index."""
    wanted: set[str] = set()
    """The tracked files that the checkpoint had on disk, from the top of the worktree."""
    present: set[str] = set()
    """The same, for now."""


class Plan(Value):
    repos: list[RepoPlan]
    unpack: list[File] = []
    delete: list[str] = []
    """Tracked files that the checkpoint does not have on disk."""
    untracked: list[str] = []
    """Other files that it does not have. One that its ignore rules cover stays."""
    paused: list[str] = []
    """The names of the present files of a paused operation that it does not have."""

    @property
    def written(self) -> list[str]:
        from_git = (part.repo.prefix + path for part in self.repos for path in part.check_out)
        return [*from_git, *paths_of(self.unpack)]


def paths_of(saved: Iterable[File]) -> list[str]:
    return [f.name.removeprefix(IN_WORKTREE) for f in saved if f.name.startswith(IN_WORKTREE)]


def make(agent: Agent, target: Checkpoint, now: State) -> Plan:
    """This changes nothing, except that git gets back the objects that it has dropped."""
    require_whole(agent, target)
    # What either one could not save stays as it is.
    untouched = {path for state in (target.state, now) for path, _ in state.left_out}
    saved = set(paths_of(target.state.files))
    planned = [repo for repo in target.state.repos if can_use(agent, repo)]
    parts = [_for_repo(agent, target, repo, now, saved | untouched) for repo in planned]
    wanted = saved | untouched | {path for part in parts for path in part.wanted}
    tracked = {path for part in parts for path in part.present}
    # A submodule that the checkpoint does not have is left alone.
    others = [repo for repo in now.repos if repo.prefix not in (r.prefix for r in planned)]
    folders = [IN_WORKTREE + repo.prefix for repo in others]
    folders += [IN_GIT_DIR + repo.git_dir for repo in others]
    contents, targets = now.contents(), target.state.contents()
    surplus = [
        file
        for file in now.files
        if not (file.is_extra or file.name in targets or file.name.startswith(tuple(folders)))
    ]
    differing = (file for file in target.state.files if contents.get(file.name) != file.content)
    return Plan(
        parts,
        unpack=[f for f in differing if f.name.removeprefix(IN_WORKTREE) not in untouched],
        delete=sorted(path for path in tracked - wanted if _is_file(agent.worktree, path)),
        untracked=sorted(set(paths_of(surplus)) - wanted - tracked),
        paused=[file.name for file in surplus if file.name.startswith(IN_GIT_DIR)],
    )


def limited_to(plan: Plan, wanted: Collection[str]) -> Plan:
    """The part of a plan that writes these files and folders. It removes nothing."""
    parts = [
        part.replace(
            check_out=[p for p in part.check_out if is_among(part.repo.prefix + p, wanted)],
            rows_to_set=[],
        )
        for part in plan.repos
    ]
    return Plan(parts, [f for f in plan.unpack if any(is_among(p, wanted) for p in paths_of([f]))])


def is_among(path: str, wanted: Collection[str]) -> bool:
    return any(name in wanted for name in (".", *files.self_and_parents(path)))


def can_use(agent: Agent, repo: Repo) -> bool:
    git_dir = agent.checkout.git_dir / repo.git_dir
    if repo.prefix and not repos.can_run_git_in(agent, git_dir):
        agent.warn(f"the submodule {repo.prefix} is left as it is: git cannot use {git_dir}")
        return False
    return True


def _for_repo(
    agent: Agent, target: Checkpoint, repo: Repo, now: State, not_from_git: set[str]
) -> RepoPlan:
    packs.put_back(agent, repo, target.packs.get(repo.git_dir, Packs()))
    index, before = index_of(agent, repo), read_index(agent, repo)
    for path in packs.too_large(agent, target.state, repo):  # Git may have dropped what was staged.
        index.pop(path, None)
        index.update({path: before[path]} if path in before else {})
    current = next((other for other in now.repos if other.prefix == repo.prefix), None)
    present = before.keys() - set(current.missing) if current else set()
    differing = {
        path for path in index.keys() | before.keys() if index.get(path) != before.get(path)
    }
    edited = set(paths_of(now.files))
    wanted = index.keys() - set(repo.missing)
    stale = (p for p in wanted if p in differing or p not in present or repo.prefix + p in edited)
    from_git = (
        p for p in stale if index[p][0].stage == "0" and repo.prefix + p not in not_from_git
    )
    return RepoPlan(
        repo,
        index,
        check_out=sorted(from_git),
        rows_to_set=sorted(differing),
        wanted={repo.prefix + path for path in wanted},
        present={repo.prefix + path for path in present},
    )


def in_the_way(agent: Agent, plan: Plan) -> set[str]:
    """What git does not track, and is where the plan writes a file or needs a folder."""
    found, tracked = set(), {path for part in plan.repos for path in part.present}
    submodules = {
        p.repo.prefix + path
        for p in plan.repos
        for path in p.check_out
        if p.index[path][0].mode == SUBMODULE
    }
    for path in plan.written:
        above = reversed(list(files.self_and_parents(path)))
        first = next((p for p in above if not files.is_real_folder(agent.worktree / p)), None)
        if first is None and path not in submodules:
            found.add(path)
        elif first and first not in tracked and os.path.lexists(agent.worktree / first):
            found.add(first)
    return found


def index_of(agent: Agent, repo: Repo) -> Index:
    """The index that a checkpoint had: its HEAD's files, and what was staged."""
    git_dir, env = packs.in_git_dir(agent, repo)
    entries = objects.entries(git_dir, repo.head, env) if repo.head else {}
    index = {path: (Staged(path, *entry),) for path, entry in entries.items()}
    staged: dict[str, list[Staged]] = defaultdict(list)
    for row in repo.staged:
        index.pop(row.path, None)
        if int(row.mode):
            staged[row.path].append(row)
    return index | {path: tuple(rows) for path, rows in staged.items()}


def read_index(agent: Agent, repo: Repo) -> Index:
    git_dir, env = packs.in_git_dir(agent, repo)
    index: Index = {}
    for row in git(git_dir, "ls-files", "--stage", "-z", env=env).fields:
        details, path = row.split("\t", 1)
        index[path] = (*index.get(path, ()), Staged(path, *details.split(" ")))
    return index


def is_inside(name: str) -> bool:
    """Whether a saved file's name stays below its top. It may be in a nested repo's `.git`."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def _is_file(root: Path, path: str) -> bool:
    return files.info_below(root, path) is not None and not files.is_real_folder(root / path)


def by_tar(saved: Iterable[File]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for file in saved:
        names[f"{file.tar}.tar"].add(file.name)
    return names


def require_whole(agent: Agent, target: Checkpoint) -> None:
    """The agent can write its checkpoints, so one may also name what is not the agent's."""
    folder, state = store.folder(agent), target.state
    paused = {
        IN_GIT_DIR + repo.git_dir + name for repo in state.repos for name in paused_work.NAMES
    }

    def is_allowed(name: str) -> bool:
        if not is_inside(name):
            return False
        if name.startswith(IN_WORKTREE):
            return name.split("/")[1].lower() != ".git"
        return not paused.isdisjoint(files.self_and_parents(name))

    def is_sound(repo: Repo) -> bool:
        paths = (*(row.path for row in repo.staged), *dict(repo.intent_to_add))
        is_below = files.is_plain_path(repo.prefix[:-1]) if repo.prefix else not repo.git_dir
        return is_below and all(map(files.is_plain_path, paths))

    ids = (
        *(repo.head for repo in state.repos if repo.head),
        *state.branches.values(),
        *dict(state.stashes),
    )
    if not (
        store.has(agent, target.stored_in)
        and all(map(OBJECT_ID.fullmatch, ids))
        and all(map(is_sound, state.repos))
        and all(is_allowed(file.name) for file in state.files)
        and not any(tar.missing_from(folder / t, names) for t, names in by_tar(state.files).items())
    ):
        hint = f"Nothing changed. Choose another from `agenthome checkpoints {agent.name}`."
        raise FailedError("damaged_checkpoint", f"checkpoint {target.id} is damaged", hint)
