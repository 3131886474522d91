"""Finding commits on an agent's branch that are not its own.

An agent that starts from a teammate's branch, or merges it, carries that teammate's commits. They
have not passed the teammate's own task and lease, so they must not land along with the agent's.
Both branches hold such a commit. What tells whose it is, is the worktree that it was made in.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agenthome.errors import RefusedError, some
from agenthome.git import refs, trees
from agenthome.git.runner import git
from agenthome.state import agents, base_branch
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util.text import count

# Reflog entries for new work, and for any commit that git made there, copies included.
_WRITTEN = ("commit:", "commit (initial)", "commit (merge)", "revert")
_MADE = re.compile(r"commit|revert|cherry-pick|am$|.*\((pick|continue|reword|edit|squash|fixup)\)")
_FORMAT = "%H%x00%ae%x00%at %s"


class _Commit(NamedTuple):
    id: str
    author: str
    time_and_subject: str

    @property
    def origin(self) -> tuple[str, str]:
        """What an afixed, rebased or cherry-picked copy keeps."""
        return self.author, self.time_and_subject


@dataclass(frozen=True)
class _Made:
    """What was made in one worktree."""

    ids: set[str] = field(default_factory=set)
    newest: dict[tuple[str, str], str] = field(default_factory=dict)
    """The id of each commit's newest version, by its origin."""
    written: set[tuple[str, str]] = field(default_factory=set)
    """The origins of those that are not copies."""


def check(context: Context, record: Record, tip: str) -> None:
    """Refuse a live teammate's unlanded commits, and warn of those that came with `--base`."""
    main = context.main_tip()
    others = [
        other for other in agents.readable(context.store) if other.has_worktree and other != record
    ]
    if others and (carried := _log(context, f"{main}..{tip}")):
        made = _made_in_worktrees(context, [record, *others])
        for other in others:
            theirs = list(_originals(context, carried, main, record, other, made))
            if theirs and not _has_landed(context, theirs, main):
                raise _refusal(record, other, theirs)
    _warn_of_base(context, record, tip, main)


def _originals(
    context: Context,
    carried: list[_Commit],
    main: str,
    record: Record,
    other: Record,
    made: dict[str, _Made],
) -> Iterator[str]:
    """The teammate's commits that `carried` holds, or holds copies of."""
    mine, theirs = made[context.checkout(record).slot], made[context.checkout(other).slot]
    # With no reflog to ask, the branch itself has to do. So it does for a branch that was reused.
    is_unlogged = not theirs.ids or other.reused_branch
    on_branch = _unlanded_ids(context, other, main) if is_unlogged else set()
    for commit in carried:
        is_by_them = commit.author == other.author_email
        is_written_by_them = commit.origin in theirs.written and commit.origin not in mine.written
        if (
            commit.id in theirs.ids
            and commit.id not in mine.ids
            and commit.origin not in mine.written
        ):
            yield commit.id
        elif commit.origin in theirs.newest and (is_by_them or is_written_by_them):
            yield theirs.newest[commit.origin]
        elif commit.id in on_branch and commit.id not in mine.ids:
            is_in_base = refs.is_ancestor(context.repo, commit.id, context.checkout(record).base)
            is_new_to_them = not refs.is_ancestor(
                context.repo, commit.id, context.checkout(other).base
            )
            if is_by_them or (
                is_in_base and not record.reused_branch and (is_new_to_them or other.reused_branch)
            ):
                yield commit.id


def _log(context: Context, commits: str) -> list[_Commit]:
    rows = git(
        context.repo, "log", "--no-show-signature", f"--format={_FORMAT}", commits, "--"
    ).lines
    return [_Commit(*row.split("\0")) for row in rows]


def _unlanded_ids(context: Context, record: Record, main: str) -> set[str]:
    return set(
        git(
            context.repo, "rev-list", f"{main}..{refs.HEADS}{record.branch}", "--", check=False
        ).lines
    )


def _made_in_worktrees(context: Context, team: list[Record]) -> dict[str, _Made]:
    heads = "".join(f"worktrees/{record.slot}/HEAD\n" for record in team).encode()
    options = ("--walk-reflogs", "--ignore-missing", "--no-show-signature", "--stdin")
    made: dict[str, _Made] = defaultdict(_Made)
    for row in git(
        context.repo, "log", *options, f"--format=%gD%x00%gs%x00{_FORMAT}", stdin=heads
    ).lines:
        where, action, *fields = row.split("\0")
        if where.startswith("worktrees/") and _MADE.match(action.partition(":")[0]):
            commit, there = _Commit(*fields), made[where.split("/")[1]]
            there.ids.add(commit.id)
            there.newest.setdefault(commit.origin, commit.id)
            if action.startswith(_WRITTEN):
                there.written.add(commit.origin)
    return made


def _has_landed(context: Context, commits: list[str], main: str) -> bool:
    """A squash leaves the commits out of main's history, but their work is there."""
    newest = git(context.repo, "merge-base", "--independent", *commits).lines
    return all(trees.is_merged(context.repo, commit, main) for commit in newest)


def _refusal(record: Record, other: Record, commits: list[str]) -> RefusedError:
    number, ids = count(len(commits), "unlanded commit"), some(commit[:10] for commit in commits)
    return RefusedError(
        "carries_others_work",
        f"{record.name}'s branch carries {number} of {other.name}'s: {ids}",
        f"Land {other.name} first and run `agenthome sync {record.name}`, or ask {record.name} to "
        "take those commits off its branch.",
    )


def _warn_of_base(context: Context, record: Record, tip: str, main: str) -> None:
    if record.base is None or refs.is_ancestor(context.repo, record.base, main):
        return
    shared = refs.merge_base(context.repo, record.base, tip)
    if shared and not trees.is_merged(context.repo, shared, main):
        carried = count(len(_log(context, f"{main}..{shared}")), "commit")
        base = next(iter(base_branch.branches(context, record)), record.base[:10])
        context.warn(
            f"this also lands {carried} from its base, {base}, not yet on {context.main_branch}",
            record.name,
        )
