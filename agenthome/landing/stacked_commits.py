"""Finding commits on an agent's branch that are not its own.

An agent that starts from a teammate's branch, or merges it, carries that teammate's commits. They
have not passed the teammate's own task and lease, so they must not land along with the agent's.
Such a commit is on both branches, so its owner is decided by the worktree that it was made in.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import field

from agenthome.errors import RefusedError, short_list
from agenthome.git import merged_work, objects, refs
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import base_branch, records
from agenthome.util.text import count
from agenthome.util.value import Value

# Reflog actions that create original work, as opposed to a copy of an earlier commit.
_ORIGINAL_ACTIONS = ("commit:", "commit (initial)", "commit (merge)", "revert")
# Reflog actions that create any commit, copies included.
_COMMIT_ACTION = re.compile(
    r"commit|revert|cherry-pick|am$|.*\((pick|continue|reword|edit|squash|fixup)\)"
)
_FORMAT = "%H%x00%ae%x00%at %s"


class _Commit(NamedTuple):
    id: str
    author: str
    time_and_subject: str

    @property
    def fingerprint(self) -> str:
        """What stays the same when a commit is amended, rebased or cherry-picked."""
        return f"{self.author} {self.time_and_subject}"


class _WorktreeCommits(Value):
    """The commits that were made in one worktree, according to its reflog."""

    ids: set[str] = field(default_factory=set)
    newest: dict[str, str] = {}
    """The id of each commit's newest version, by its fingerprint."""
    originals: set[str] = field(default_factory=set)
    """The fingerprints of the commits that were first written here, not copied from elsewhere."""


def check(agent: Agent, tip: str) -> None:
    """Refuse a live teammate's unlanded commits. Warn about other commits not by the agent."""
    main = agent.context.main_tip()
    # For a submit, `main` is the remote's. What is on the local main has passed its gates too.
    except_local_main = ("--ignore-missing", f"^{refs.HEADS}{agent.context.main_branch}")
    carried = _log(agent.context, *except_local_main, f"{main}..{tip}")
    team = agent.context.agents()
    others = [other for other in team if other.has_worktree and other.id != agent.id]
    made = _made_in_worktrees(agent.context, [agent, *others]) if others and carried else {}
    for other in others if carried else ():
        theirs = made[other.record.slot]
        authored = [commit.id for commit in carried if commit.author == other.record.author_email]
        is_away = not other.has_worktree_here
        if is_away and authored and not _has_landed(agent.context, authored, theirs, main):
            theirs = _made_at_site(other, carried)
        commits = set(_by_reflog(carried, made[agent.record.slot], theirs, other))
        commits |= _by_branch(carried, main, agent, other, has_reflog=bool(theirs.ids))
        if commits and not _has_landed(agent.context, sorted(commits), theirs, main):
            raise _refusal(agent, other, sorted(commits))
    _warn_of_retired_authors(agent, others, carried)
    _warn_of_unlanded_base(agent, tip, main)


def _by_reflog(
    carried: list[_Commit], mine: _WorktreeCommits, theirs: _WorktreeCommits, other: Agent
) -> Iterator[str]:
    """The commits made in a teammate's worktree that are in `carried`, or are copied in it."""
    for commit in carried:
        is_mine = commit.id in mine.ids or commit.fingerprint in mine.originals
        is_their_original = (
            commit.fingerprint in theirs.originals and commit.fingerprint not in mine.originals
        )
        is_theirs = is_their_original or commit.author == other.record.author_email
        if commit.id in theirs.ids and not is_mine:
            yield commit.id
        elif commit.fingerprint in theirs.newest and is_theirs:
            yield theirs.newest[commit.fingerprint]


def _by_branch(
    carried: list[_Commit],
    main: str,
    agent: Agent,
    other: Agent,
    *,
    has_reflog: bool,
) -> set[str]:
    """Find a teammate's commits in `carried` from its branch, because its reflog may lack them."""
    ids = {commit.id for commit in carried if commit.author == other.record.author_email}
    if not agent.record.reused_branch and (other.record.reused_branch or not has_reflog):
        # The reflog cannot tell, so compare starting points. Commits in the agent's base are the
        # teammate's, unless the teammate's new branch started from them too.
        base = agent.checkout.base
        excluded = [main] if other.record.reused_branch else [main, other.checkout.base]
        if any(commit.id == base for commit in carried):
            ids |= {commit.id for commit in carried} & _ids(agent.context, base, excluded)
    return ids and ids & _ids(agent.context, f"{refs.HEADS}{other.record.branch}", [main])


def _log(context: Context, *selection: str) -> list[_Commit]:
    options = ("--no-show-signature", f"--format={_FORMAT}")
    rows = git(context.repo, "log", *options, *selection, "--").lines
    return [_Commit(*row.split("\0")) for row in rows]


def _ids(context: Context, tip: str, excluded: list[str]) -> set[str]:
    return set(git(context.repo, "rev-list", tip, "--not", *excluded, "--", check=False).lines)


def _made_in_worktrees(context: Context, team: list[Agent]) -> dict[str | None, _WorktreeCommits]:
    heads = "".join(f"worktrees/{agent.record.slot}/HEAD\n" for agent in team).encode()
    options = ("--walk-reflogs", "--ignore-missing", "--no-show-signature", "--stdin")
    made: dict[str | None, _WorktreeCommits] = defaultdict(_WorktreeCommits)
    reflog = git(context.repo, "log", *options, f"--format=%gD%x00%gs%x00{_FORMAT}", stdin=heads)
    for row in reflog.lines:
        ref, action, *fields = row.split("\0")
        if ref.startswith("worktrees/") and _COMMIT_ACTION.match(action.partition(":")[0]):
            commit = _Commit(*fields)
            in_worktree = made[ref.split("/")[1]]
            in_worktree.ids.add(commit.id)
            in_worktree.newest.setdefault(commit.fingerprint, commit.id)
            if action.startswith(_ORIGINAL_ACTIONS):
                in_worktree.originals.add(commit.fingerprint)
    return made


def _made_at_site(agent: Agent, carried: list[_Commit]) -> _WorktreeCommits:
    """Where a commit's newest version is only at its site, the carried one stands in for it."""
    made = agent.site.call(_made_there)
    here = objects.kinds(agent.context.common, made.newest.values())
    stand_ins = {c.fingerprint: c.id for c in carried if c.fingerprint in made.newest}
    fetched = {fingerprint: commit for fingerprint, commit in made.newest.items() if commit in here}
    return made.replace(newest=stand_ins | fetched)


def _made_there(agent: Agent) -> _WorktreeCommits:
    return _made_in_worktrees(agent.context, [agent])[agent.record.slot]


def _has_landed(context: Context, commits: list[str], theirs: _WorktreeCommits, main: str) -> bool:
    """Whether the changes in these commits are already on main.

    After a squash, the commits themselves are not in main's history. The squash may also include
    the teammate's later commits, so those are tried too.
    """
    recent = list(theirs.newest.values())[:20]

    def has_landed(commit: str) -> bool:
        later = (other for other in recent if refs.is_ancestor(context.repo, commit, other))
        versions = chain([commit], later)
        return any(merged_work.is_merged(context.repo, version, main) for version in versions)

    tips = git(context.repo, "merge-base", "--independent", *commits).lines
    return all(map(has_landed, tips))


def _refusal(agent: Agent, other: Agent, commits: list[str]) -> RefusedError:
    number = count(len(commits), "unlanded commit")
    ids = short_list(commit[:10] for commit in commits)
    return RefusedError(
        "carries_others_work",
        f"{agent.name}'s branch carries {number} of {other.name}'s: {ids}",
        f"Land {other.name} first, or ask {agent.name} to take those commits off its branch. If "
        f"{other.name} has abandoned that work, retire {other.name}; "
        f"the commits can then land with {agent.name}'s.",
    )


def _warn_of_retired_authors(agent: Agent, others: list[Agent], carried: list[_Commit]) -> None:
    live = {one.record.author_email for one in (agent, *others)}
    authors = Counter(commit.author for commit in carried if commit.author not in live)
    for author, number in authors.items():
        name, _, domain = author.rpartition("@")
        if domain == records.EMAIL_DOMAIN:
            warning = f"this also lands {count(number, 'commit')} by {name}, who has retired"
            agent.warn(warning)


def _warn_of_unlanded_base(agent: Agent, tip: str, main: str) -> None:
    if agent.record.base is None or refs.is_ancestor(agent.repo, agent.record.base, main):
        return
    shared = refs.merge_base(agent.repo, agent.record.base, tip)
    if shared and not merged_work.is_merged(agent.repo, shared, main):
        carried = count(len(_log(agent.context, f"{main}..{shared}")), "commit")
        base = next(iter(base_branch.branches(agent)), agent.record.base[:10])
        agent.warn(
            f"this also lands {carried} from its base, {base}, not yet on {agent.context.main_name}"
        )
