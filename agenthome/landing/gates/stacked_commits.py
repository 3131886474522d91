"""The gate on commits in an agent's branch that are not its own.

An agent that starts from a teammate's branch, or merges it, carries that teammate's commits. They
have not passed the teammate's own task and lease, so they must not land along with the agent's.
Such a commit is on both branches, so its owner is decided by the worktree that it was made in.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from agenthome.errors import RefusedError, short_list
from agenthome.git import merged_work, objects, refs
from agenthome.git.runner import git
from agenthome.landing.delivery import Delivery
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.store import lands, records
from agenthome.util.text import count
from agenthome.util.value import Value

# Reflog actions that create original work, as opposed to a copy of an earlier commit.
_ORIGINAL_ACTIONS = ("commit:", "commit (initial)", "commit (merge)", "revert")
# Reflog actions that create any commit, copies included.
_COMMIT_ACTION = re.compile(
    r"commit|revert|cherry-pick|am$|.*\((pick|continue|reword|edit|squash|fixup)\)"
)
_FORMAT = "%H%x00%ae%x00%ae %at %s"


class _Commit(Value):
    id: str
    author: str
    fingerprint: str
    """What stays the same when a commit is amended, rebased or cherry-picked."""


class _WorktreeCommits(Value):
    """The commits that were made in one worktree, according to its reflog."""

    ids: set[str] = set()
    newest: dict[str, str] = {}
    """The id of each commit's newest version, by its fingerprint."""
    originals: set[str] = set()
    """The fingerprints of the commits that were first written here, not copied from elsewhere."""


def _check(delivery: Delivery) -> None:
    """Refuse a live teammate's unlanded commits. Warn about other commits not by the agent."""
    agent, context, main = delivery.agent, delivery.context, delivery.agent.target_tip()
    # For a submit, `main` is the remote's. What is on the local main has passed its gates too.
    local_main = refs.HEADS + agent.target_branch
    unlanded = (
        "--ignore-missing",
        delivery.commit,
        "--not",
        main,
        local_main,
        *delivery.left_behind,
    )
    log = git(agent.repo, "log", f"--format={_FORMAT}", *unlanded, "--")
    carried = [_Commit(*row.split("\0")) for row in log.lines]
    others = [other for other in context.agents() if other.has_worktree and other.id != agent.id]
    if others and carried:
        mine, *all_theirs = _made_in_worktrees([agent, *others])
        for other, theirs in zip(others, all_theirs, strict=True):
            authored = {c.id for c in carried if c.author == other.record.author_email}
            if not other.has_worktree_here and not _has_landed(agent.repo, authored, theirs, main):
                theirs = _made_at_site(other, carried)
            commits = set(_by_reflog(carried, mine, theirs, authored))
            suspects = authored | _in_base(carried, main, agent, other, has_reflog=bool(theirs.ids))
            if suspects:  # Its reflog may lack commits that its branch has.
                commits |= suspects & _ids(agent.repo, refs.HEADS + other.checkout.branch, main)
            targets = chain([main], _other_targets(other))
            if not any(_has_landed(agent.repo, commits, theirs, tip) for tip in targets):
                raise _refusal(agent.name, other.name, commits)
    _warn_of_retired_authors(delivery, others, carried)
    if not delivery.left_behind:
        _warn_of_unlanded_base(agent, delivery.commit, main)


def _other_targets(agent: Agent) -> Iterator[str]:
    """Work that has landed on another branch has passed its gates too."""
    context = agent.context
    yield from map(context.tip_of, {land.branch for land in lands.of_agent(context, agent.name)})


def _by_reflog(
    carried: list[_Commit], mine: _WorktreeCommits, theirs: _WorktreeCommits, authored: set[str]
) -> Iterator[str]:
    """The commits made in a teammate's worktree that are in `carried`, or are copied in it."""
    for commit in carried:
        is_my_original = commit.fingerprint in mine.originals
        is_their_original = commit.fingerprint in theirs.originals and not is_my_original
        if commit.id in theirs.ids and not (commit.id in mine.ids or is_my_original):
            yield commit.id
        elif commit.fingerprint in theirs.newest and (is_their_original or commit.id in authored):
            yield theirs.newest[commit.fingerprint]


def _in_base(
    carried: list[_Commit], main: str, agent: Agent, other: Agent, *, has_reflog: bool
) -> set[str]:
    """Where the reflog cannot tell, commits that the agent started from may be the teammate's."""
    ids, base = {commit.id for commit in carried}, agent.checkout.base
    if agent.record.reused_branch or base not in ids:
        return set()
    if other.record.reused_branch:
        return ids & _ids(agent.repo, base, main)
    # They are not the teammate's if its new branch started from them too.
    return set() if has_reflog else ids & _ids(agent.repo, base, main, other.checkout.base)


def _ids(repo: Path, tip: str, *excluded: str) -> set[str]:
    return set(git(repo, "rev-list", tip, "--not", *excluded, "--", check=False).lines)


def _made_in_worktrees(team: list[Agent]) -> list[_WorktreeCommits]:
    made = {f"worktrees/{agent.checkout.slot}/HEAD": _WorktreeCommits() for agent in team}
    options = ("--walk-reflogs", "--ignore-missing", "--stdin")
    log = ("log", *options, f"--format=%gD%x00%gs%x00{_FORMAT}")
    for row in git(team[0].repo, *log, stdin=objects.as_lines(made)).lines:
        ref, action, commit, _, fingerprint = row.split("\0")
        in_worktree = made.get(ref.partition("@")[0])
        if in_worktree and _COMMIT_ACTION.match(action.partition(":")[0]):
            in_worktree.ids.add(commit)
            in_worktree.newest.setdefault(fingerprint, commit)
            if action.startswith(_ORIGINAL_ACTIONS):
                in_worktree.originals.add(fingerprint)
    return list(made.values())


def _made_at_site(agent: Agent, carried: list[_Commit]) -> _WorktreeCommits:
    """Where a commit's newest version is only at its site, the carried one stands in for it."""
    made = agent.site.call(_made_there)
    here = objects.kinds(agent.context.common, made.newest.values())
    stand_ins = {c.fingerprint: c.id for c in carried if c.fingerprint in made.newest}
    fetched = {fingerprint: commit for fingerprint, commit in made.newest.items() if commit in here}
    return made.replace(newest=stand_ins | fetched)


def _made_there(agent: Agent) -> _WorktreeCommits:
    return _made_in_worktrees([agent])[0]


def _has_landed(repo: Path, commits: set[str], theirs: _WorktreeCommits, main: str) -> bool:
    """Whether the changes in these commits, if there are any, are already on main.

    After a squash, the commits themselves are not in main's history. The squash may also include
    the teammate's later commits, so those are tried too.
    """
    recent = list(theirs.newest.values())[:20]

    def has_landed(commit: str) -> bool:
        later = (other for other in (commit, *recent) if refs.is_ancestor(repo, commit, other))
        return any(merged_work.is_merged(repo, version, main) for version in later)

    tips = git(repo, "merge-base", "--independent", *sorted(commits)).lines if commits else []
    return all(map(has_landed, tips))


def _refusal(name: str, other: str, commits: set[str]) -> RefusedError:
    ids = short_list(commit[:10] for commit in sorted(commits))
    return RefusedError(
        "carries_others_work",
        f"{name}'s branch carries {count(len(commits), 'unlanded commit')} of {other}'s: {ids}",
        f"Land {other} first, or ask {name} to take those commits off its branch. If {other} has "
        f"abandoned that work, retire {other}; the commits can then land with {name}'s.",
    )


def _warn_of_retired_authors(
    delivery: Delivery, others: list[Agent], carried: list[_Commit]
) -> None:
    agent, tip = delivery.agent, delivery.commit
    live = {one.record.author_email for one in (agent, *others)}
    by_agents = (c for c in carried if c.author.endswith(f"@{records.EMAIL_DOMAIN}"))
    theirs = [commit for commit in by_agents if commit.author not in live]
    if not theirs:
        return
    unlanded = _ids(agent.repo, tip, merged_work.main_for(agent.repo, tip, agent.target_tip()))
    for author, number in Counter(c.author for c in theirs if c.id in unlanded).items():
        name = author.rpartition("@")[0]
        agent.warn(f"this also lands {count(number, 'commit')} by {name}, who has retired")


def _warn_of_unlanded_base(agent: Agent, tip: str, main: str) -> None:
    repo, base, main_name = agent.repo, agent.checkout.base, agent.target_name
    if refs.is_ancestor(repo, base, main):
        return
    shared = refs.merge_base(repo, base, tip)
    if shared and not merged_work.is_merged(repo, shared, main):
        carried = count(len(_ids(repo, shared, main)), "commit")
        name = next(iter(agent.base_branches()), base[:10])
        if name == agent.target_branch:
            name = f"the remote's {name}"
        agent.warn(f"this also lands {carried} from its base, {name}, not yet on {main_name}")


GATE = Gate(on_delivery=_check)
