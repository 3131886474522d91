"""Which checkpoint `rewind` brings back when it is given no id."""

import hashlib
import os
import re
from itertools import takewhile

from agenthome.git import history, refs
from agenthome.git.runner import OBJECT_ID, git
from agenthome.project.agent import Agent
from agenthome.saving.checkpoints import observe, store
from agenthome.saving.checkpoints.state import IN_WORKTREE, REWIND, Checkpoint, File, State

_SECONDS_BETWEEN_LOSSES = 120
# How HEAD's log names a step that adds a commit of the agent's own.
_ADDS_A_COMMIT = re.compile(r"(commit(?! \(amend)|cherry-pick|revert|am)\b")


def before_the_losses(agent: Agent, newest_first: list[Checkpoint], landed: float) -> Checkpoint:
    """Go back from the first one, over the steps that came close together and only lost work.

    Only the checkpoint before a `git clean -x` has the ignored files, so those are carried along.
    """
    chosen = newer = newest_first[0]
    extras: dict[str, File] = {}
    for older in newest_first[1:]:
        seen = store.last_seen(agent, older)
        is_close = store.last_seen(agent, newer) - seen <= _SECONDS_BETWEEN_LOSSES
        if not is_close or seen < landed or REWIND in (older.reason, newer.reason):
            break
        if _has_new_commits(agent, older, newer) or _has_new_files(agent, older.state, newer.state):
            break
        extras = {file.name: file for file in newer.state.files if file.is_extra} | extras
        if not newer.state.covers(older.state):
            saved = extras | {file.name: file for file in older.state.files}
            chosen = older.replace(state=older.state.replace(files=tuple(sorted(saved.values()))))
        newer = older
    return chosen


def _has_new_commits(agent: Agent, older: Checkpoint, newer: Checkpoint) -> bool:
    (old, *old_inner), (new, *new_inner) = older.state.repos, newer.state.repos
    inner = {repo.prefix: repo.head for repo in old_inner}
    others = {name: tip for name, tip in newer.state.branches.items() if name != new.branch}
    if (
        old.branch != new.branch
        or any(inner.get(repo.prefix) != repo.head for repo in new_inner)
        or any(older.state.branches.get(name, tip) != tip for name, tip in others.items())
    ):
        return True
    if old.head == new.head:
        return False
    if not (OBJECT_ID.fullmatch(old.head or "") and OBJECT_ID.fullmatch(new.head or "")):
        return True
    known = [str(old.head)]
    if older.reason == "before git reset":  # To main, which may have moved on.
        known.append(refs.HEADS + agent.target_branch)
    added = git(agent.repo, "rev-list", "-1", str(new.head), "--not", *known, "--", check=False)
    return bool(added.status or added.raw)


def _has_new_files(agent: Agent, older: State, newer: State) -> bool:
    rows = {(repo.prefix, row) for repo in older.repos for row in repo.staged}
    if any(int(r.mode) and (p.prefix, r) not in rows for p in newer.repos for r in p.staged):
        return True
    old, new = older.contents(), newer.contents()
    staged = {IN_WORKTREE + row.path: row.id for row in newer.repos[0].staged if int(row.mode)}
    for file in newer.files:
        if file.content == old.get(file.name) or (file.is_extra and file.name not in old):
            continue
        if not _is_as_staged(agent, file, staged.get(file.name, "")):
            return True
    # Most checkpoints have no ignored files, so only the disk shows that one was written again.
    return any(
        os.path.lexists(observe.source_of(agent, f.name)) and not observe.is_untouched(agent, f)
        for f in older.files
        if f.is_extra and f.name not in new
    )


def _is_as_staged(agent: Agent, file: File, blob: str) -> bool:
    """`git checkout .` leaves such a file."""
    if not OBJECT_ID.fullmatch(blob):
        return False
    content = git(agent.repo, "cat-file", "blob", blob, check=False).raw
    return hashlib.sha256(content).hexdigest().startswith(file.digest)


def has_committed_since(agent: Agent, commit: str | None, head: str | None) -> bool:
    """Whether HEAD left a commit by new ones, and not only by an amend, a reset or a sync."""
    log = history.reflog(agent.worktree, "HEAD")
    since = list(takewhile(lambda entry: entry.commit != commit, log))
    if len(since) == len(log) and commit and head:  # The log does not go back so far.
        return refs.is_ancestor(agent.repo, commit, head)
    return any(_ADDS_A_COMMIT.match(entry.action) for entry in since)
