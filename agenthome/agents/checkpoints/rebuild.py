"""Making a deleted home or worktree again, from its git dir and its last checkpoint."""

from agenthome.agents.checkpoints import apply
from agenthome.agents.checkpoints import plan as planning
from agenthome.agents.checkpoints.plan import Index, Plan, RepoPlan
from agenthome.agents.checkpoints.times import age
from agenthome.agents.workspace import home, home_files, worktree
from agenthome.errors import FailedError
from agenthome.git import submodules
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.saving.checkpoints import packs, repos, store, take
from agenthome.saving.checkpoints.state import IN_WORKTREE, Checkpoint, Packs, Repo
from agenthome.sessions import window
from agenthome.sessions.process import environment
from agenthome.util import files, trash


def rebuild(agent: Agent) -> Agent:
    """The caller holds the agent's lock. The worktree appears last, so a kill needs no repair."""
    if not home.belongs_to_agent(agent):
        home.create(agent)
        agent.warn("its secrets, and its notes and reports in the home, were in no checkpoint")
    if not environment.COMPOSE_PROJECT.load(agent.home):
        environment.name_compose_project(agent)
    agent = home_files.rewrite(agent).save()
    aside = agent.replace(home=agent.home / identity.FOLDER / "rebuild")
    trash.discard(agent.store, aside.home)
    files.write(aside.worktree / ".git", f"gitdir: {agent.checkout.git_dir}\n")
    with store.locked(agent):
        last = _newest_whole(agent)
        apply.set_files(aside, _plan(agent, last))
        files.remove_empty_folders(agent.worktree)
        aside.worktree.rename(agent.worktree)
    aside.home.rmdir()
    submodules.reconnect(agent.worktree, agent.checkout.git_dir)
    worktree.install_guard(agent)
    if last:
        _say_what_came_back(agent, last)
    else:
        agent.note("it had no checkpoint, so its worktree has only what was committed or staged")
        worktree.fill_submodules(agent)
    if window.is_running(agent):
        agent.note("it is running in the folder that was deleted: restart it")
    return agent


def put_back_files(agent: Agent) -> None:
    """Do the same for a worktree that has just been checked out from its index."""
    with store.locked(agent):
        if last := _newest_whole(agent):
            apply.set_files(agent, _plan(agent, last))
            _say_what_came_back(agent, last)


def _say_what_came_back(agent: Agent, last: Checkpoint) -> None:
    agent.note(f"its worktree was rebuilt from checkpoint {last.id}, taken {age(last.time)}")
    if not any(file.is_extra for file in last.state.files):
        agent.note("ignored files, such as .env, were not in that checkpoint")
    take.warn_of_left_out(agent, last)


def _newest_whole(agent: Agent) -> Checkpoint | None:
    for checkpoint in store.newest_first(agent):
        try:
            planning.require_whole(agent, checkpoint)
        except FailedError:
            agent.warn(f"checkpoint {checkpoint.id} is damaged, so it is passed over")
        else:
            return checkpoint
    return None


def _plan(agent: Agent, last: Checkpoint | None) -> Plan:
    """HEAD and the index have outlived the worktree, and may be newer than the checkpoint."""
    if last is None:
        top = Repo("", "", None, None)
        return Plan([_from_index(agent, top, planning.read_index(agent, top), set())])
    saved = set(planning.paths_of(last.state.files))
    parts, deleted = [], []
    for repo in last.state.repos:
        if not planning.can_use(agent, repo):
            continue
        packs.put_back(agent, repo, last.packs.get(repo.git_dir, Packs()))
        index = planning.read_index(agent, repo)
        newer = _staged_since(agent, repo, index)
        saved -= {repo.prefix + path for path in (*newer, *files.parent_folders(newer))}
        not_from_git = {path for path in index if repo.prefix + path in saved}
        missing = set(repo.missing) - newer
        deleted += [repo.prefix + path for path in missing]
        parts.append(_from_index(agent, repo, index, not_from_git | missing))
    unpack = [file for file in last.state.files if file.name.removeprefix(IN_WORKTREE) in saved]
    return Plan(parts, unpack, deleted)


def _staged_since(agent: Agent, repo: Repo, index: Index) -> set[str]:
    """The paths whose version in the index is newer than the checkpoint's file."""
    staged = planning.index_of(agent, repo)
    committed = planning.index_of(agent, repo.replace(staged=()))
    newer = {p for p, rows in index.items() if rows not in (staged.get(p), committed.get(p))}
    return newer.difference(dict(repo.intent_to_add))


def _from_index(agent: Agent, repo: Repo, index: Index, leave_out: set[str]) -> RepoPlan:
    git_dir, env = packs.in_git_dir(agent, repo)
    if repos.is_sparse(git_dir, env):
        rows = git(git_dir, "ls-files", "-t", "-z", env=env).fields
        leave_out = leave_out | {row[2:] for row in rows if row[0] == "S"}
    paths = [p for p, rows in index.items() if rows[0].stage == "0" and p not in leave_out]
    return RepoPlan(repo.replace(assume_unchanged=(), skip_worktree=()), index, paths)
