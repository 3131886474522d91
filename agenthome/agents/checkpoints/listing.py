"""`checkpoints`: list an agent's checkpoints."""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

from agenthome.agents.checkpoints.plan import paths_of
from agenthome.errors import FailedError, RefusedError
from agenthome.git import refs
from agenthome.git.runner import MAX_PATHSPECS, OBJECT_ID, git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import events
from agenthome.results.checkpoints import Checkpoint
from agenthome.saving.checkpoints import packs, repos, store
from agenthome.saving.checkpoints import state as saved
from agenthome.saving.checkpoints.state import IN_WORKTREE, Packs, Repo, State


def checkpoints(context: Context, name: str) -> list[Checkpoint]:
    agent = context.agent(name)
    agent.require_worktree()
    caller = None if events.is_writable(context) else context.caller.agent
    if caller and caller.record.sandbox and caller.id != agent.id:
        message = f"{agent.name}'s checkpoints are hidden from this sandbox"
        hint = f"Ask your lead to run `agenthome checkpoints {agent.name}`."
        raise RefusedError("not_allowed", message, hint)
    return _list(agent)


@at_site
def _list(agent: Agent) -> list[Checkpoint]:
    stored = list(store.newest_first(agent))
    by_commit = {checkpoint.state.repos[0].head: checkpoint for checkpoint in stored}
    commits = {head: _describe_commit(agent, checkpoint) for head, checkpoint in by_commit.items()}
    committed = _committed_paths(agent, [checkpoint.state for checkpoint in stored])
    listed = []
    uncommitted = [*(checkpoint.state.uncommitted for checkpoint in stored), {}]
    for checkpoint, (new, old) in zip(stored, pairwise(uncommitted), strict=True):
        state, top = checkpoint.state, checkpoint.state.repos[0]
        changed = (
            path for path in new.keys() | old.keys() if new.get(path, ()) != old.get(path, ())
        )
        on_disk = {f.name.removeprefix(IN_WORKTREE) for f in state.files}.union(
            dict(state.left_out)
        )
        known = [committed[repo.prefix, repo.head] for repo in state.repos]
        subject, lost_commits = commits[top.head]
        listed.append(
            Checkpoint(
                checkpoint.id,
                checkpoint.time,
                checkpoint.reason,
                top.head,
                paths=tuple(sorted(new)),
                changed=tuple(sorted(changed)),
                branch=top.branch,
                left_out=tuple(path for path, _ in state.left_out),
                added=tuple(sorted((new.keys() & on_disk).difference(*known))),
                deleted=tuple(sorted(new.keys() - on_disk - {r.prefix[:-1] for r in state.repos})),
                ignored=tuple(paths_of(file for file in state.files if file.is_extra)),
                subject=subject,
                lost_commits=lost_commits,
            )
        )
    return listed


def _describe_commit(agent: Agent, checkpoint: saved.Checkpoint) -> tuple[str, int]:
    """Its subject, and how many commits up to it are on no branch now."""
    top = checkpoint.state.repos[0]
    if not (top.head and OBJECT_ID.fullmatch(top.head)):
        return "", 0
    git_dir, env = packs.in_git_dir(agent, top)
    with suppress(FailedError, OSError):  # One that is damaged is still listed.
        if not refs.resolve(git_dir, top.head):
            packs.put_back(agent, top, checkpoint.packs.get("", Packs()))
        subject = git(git_dir, "rev-list", "-1", "--format=%s", top.head, "--", env=env).lines[1:]
        unreachable = ("--ignore-missing", top.head, "--not", "--branches", "HEAD", "--")
        return "".join(subject), int(
            git(git_dir, "rev-list", "--count", *unreachable, env=env).text
        )
    return "", 0


def _committed_paths(agent: Agent, states: list[State]) -> dict[tuple[str, str | None], set[str]]:
    """Which of the uncommitted paths each commit has, by its repo's prefix and its id."""
    wanted: dict[Repo, set[str]] = defaultdict(set)
    for state in states:
        paths = state.uncommitted
        for repo in state.repos:
            own = (path.removeprefix(repo.prefix) for path in paths if path.startswith(repo.prefix))
            wanted[Repo(repo.prefix, repo.git_dir, repo.head, None)].update(own)
    found: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for repo, names in wanted.items():
        git_dir, env = packs.in_git_dir(agent, repo)
        is_usable = not repo.git_dir or repos.can_run_git_in(agent, git_dir)
        if names and is_usable and repo.head and OBJECT_ID.fullmatch(repo.head):
            command = ("--literal-pathspecs", "ls-tree", "-rz", "--full-tree", "--name-only")
            only = names if len(names) <= MAX_PATHSPECS else ()
            rows = git(git_dir, *command, repo.head, "--", *only, env=env, check=False).fields
            found[repo.prefix, repo.head] = {repo.prefix + path for path in rows}
    return found
