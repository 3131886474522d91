"""Finding commits on an agent's branch that are not its own.

An agent that starts from a teammate's branch, or merges it, carries that teammate's commits. They
have not passed the teammate's own task and lease, so they must not land along with the agent's.
Both branches hold such a commit. What tells whose it is, is the worktree that it was made in.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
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
    """Refuse a live teammate's unlanded commits, and warn of any others that are not the agent's."""
    main = context.main_tip()
    carried = _log(context, f"{main}..{tip}")
    others = [r for r in agents.readable(context.store) if r.has_worktree and r.id != record.id]
    made = _made_in_worktrees(context, [record, *others]) if others and carried else {}
    for other in others if carried else ():
        theirs = made[other.slot]
        commits = set(_by_reflog(carried, made[record.slot], theirs, other))
        commits |= _by_branch(context, carried, main, record, other, has_reflog=bool(theirs.ids))
        if commits and not _has_landed(context, sorted(commits), theirs, main):
            raise _refusal(record, other, sorted(commits))
    _warn_of_retired_authors(context, record, others, carried)
    _warn_of_base(context, record, tip, main)


def _by_reflog(carried: list[_Commit], mine: _Made, theirs: _Made, other: Record) -> Iterator[str]:
    """The commits made in a teammate's worktree that `carried` holds, or holds copies of."""
    for commit in carried:
        is_mine = commit.id in mine.ids or commit.origin in mine.written
        is_written_by_them = commit.origin in theirs.written and commit.origin not in mine.written
        if commit.id in theirs.ids and not is_mine:
            yield commit.id
        elif commit.origin in theirs.newest and (
            is_written_by_them or commit.author == other.author_email
        ):
            yield theirs.newest[commit.origin]


def _by_branch(
    context: Context,
    carried: list[_Commit],
    main: str,
    record: Record,
    other: Record,
    *,
    has_reflog: bool,
) -> set[str]:
    """The commits on a teammate's branch that its reflog does not show it making."""
    ids = {commit.id for commit in carried if commit.author == other.author_email}
    if not record.reused_branch and (other.reused_branch or not has_reflog):
        # All that is left to go by: the agent started from these, and the teammate did not.
        base = context.checkout(record).base
        since = [main] if other.reused_branch else [main, context.checkout(other).base]
        if any(commit.id == base for commit in carried):
            ids |= {commit.id for commit in carried} & _ids(context, base, since)
    return ids and ids & _ids(context, f"{refs.HEADS}{other.branch}", [main])


def _log(context: Context, commits: str) -> list[_Commit]:
    options = ("--no-show-signature", f"--format={_FORMAT}")
    return [
        _Commit(*row.split("\0")) for row in git(context.repo, "log", *options, commits, "--").lines
    ]


def _ids(context: Context, tip: str, but_not: list[str]) -> set[str]:
    return set(git(context.repo, "rev-list", tip, "--not", *but_not, "--", check=False).lines)


def _made_in_worktrees(context: Context, team: list[Record]) -> dict[str | None, _Made]:
    heads = "".join(f"worktrees/{record.slot}/HEAD\n" for record in team).encode()
    options = ("--walk-reflogs", "--ignore-missing", "--no-show-signature", "--stdin")
    made: dict[str | None, _Made] = defaultdict(_Made)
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


def _has_landed(context: Context, commits: list[str], theirs: _Made, main: str) -> bool:
    """A squash leaves the commits out of main's history, and may include later ones as well."""
    recent = list(theirs.newest.values())[:20]

    def has_landed(commit: str) -> bool:
        later = (other for other in recent if refs.is_ancestor(context.repo, commit, other))
        return any(
            trees.is_merged(context.repo, version, main) for version in chain([commit], later)
        )

    return all(map(has_landed, git(context.repo, "merge-base", "--independent", *commits).lines))


def _refusal(record: Record, other: Record, commits: list[str]) -> RefusedError:
    number, ids = count(len(commits), "unlanded commit"), some(commit[:10] for commit in commits)
    return RefusedError(
        "carries_others_work",
        f"{record.name}'s branch carries {number} of {other.name}'s: {ids}",
        f"Land {other.name} first, or ask {record.name} to take those commits off its branch. If "
        f"{other.name} has given that work up, retire {other.name} to let it land with {record.name}.",
    )


def _warn_of_retired_authors(
    context: Context, record: Record, others: list[Record], carried: list[_Commit]
) -> None:
    live = {agent.author_email for agent in (record, *others)}
    authors = Counter(commit.author for commit in carried if commit.author not in live)
    for author, number in authors.items():
        name, _, domain = author.rpartition("@")
        if domain == agents.EMAIL_DOMAIN:
            context.warn(
                f"this also lands {count(number, 'commit')} by {name}, who has retired", record.name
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
