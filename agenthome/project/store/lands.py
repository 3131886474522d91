"""The record of each land, and of each revert. They outlive the agent and its task."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import takewhile

from agenthome.git import merged_work, objects, refs, trees
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.records import Record
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.value import Value


class Land(Value):
    """It is stored before the branch moves, so it counts only if the branch has `after`."""

    id: str
    time: str
    record: Record
    """The agent's, at that time."""
    tasks: tuple[str, ...]
    purpose: str
    branch: str
    before: str
    after: str
    """The land is the change from `before` to this."""
    work: str
    """The agent's own commit."""
    from_remote: str | None = None
    """A commit of the remote's main that came along, and is no part of the work."""


class Revert(Value):
    """It is stored before the branch moves, or the pull request is opened."""

    land: Land
    commit: str
    reason: str
    paths: tuple[str, ...]
    """Those that the land changed, and those that the revert did."""
    was_by_hand: bool = False
    """If so, the branch was without the work already, and `commit` is only its tip at that time."""
    undone_at: str | None = None
    """A commit of the branch that is without the work. Set once the tasks are open again."""
    is_for_author: bool = False
    """Whether the work is back with the agent that landed it."""
    reapplies: dict[str, str] = {}
    """By an agent's id, the commit that makes the land's change again, for it to fix."""
    given_to: tuple[str, ...] = ()
    """The ids of the agents that have had their commit."""
    started_from_it: tuple[str, ...] = ()
    """The ids of the agents that were added after the revert, with the work as their base."""

    @property
    def explanation(self) -> str:
        return f"reverted: {self.reason}" if self.reason else "reverted, with no reason given"


_LANDS = Stored("lands/{}.json", Land, None)
_REVERTS = Stored("reverts/{}.json", Revert, "Delete it, and run `agenthome revert` again.")


def new_id() -> str:
    """Ids sort in the order of their times."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{files.random_hex(2)}"


def save(context: Context, land: Land) -> None:
    _LANDS.save(context.store, land, land.id)


def newest_first(context: Context) -> Iterator[Land]:
    paths = sorted(_LANDS.path(context.store).parent.glob("*.json"), reverse=True)
    for land in filter(None, map(_LANDS.read, paths)):
        is_gone = not refs.unchecked_tip(context.repo, land.branch)  # It may have been merged.
        yield land.replace(branch=context.main_branch) if is_gone else land


def of_agent(context: Context, name: str) -> Iterator[Land]:
    """The lands that count, by any agent that has had this name. Newest first."""
    named = (land for land in newest_first(context) if land.record.name.lower() == name.lower())
    return (land for land in named if is_on_branch(context, land.branch, land.after))


def is_on_branch(context: Context, branch: str, commit: str) -> bool:
    """A copy counts too, as after a forge's squash or a `git pull --rebase`."""
    if not (refs.unchecked_tip(context.repo, branch) and objects.kinds(context.common, [commit])):
        return False
    return merged_work.is_merged(context.repo, commit, context.tip_of(branch))


def later_than(context: Context, land: Land) -> Iterator[Land]:
    """Newest first."""
    return takewhile(lambda other: other.id > land.id, newest_first(context))


def changes_files_of(context: Context, land: Land, revert: Revert) -> bool:
    if len(objects.kinds(context.common, {land.before, land.after})) < 2:
        return False  # It never reached its branch, and git has collected it.
    changes = trees.changes(context.repo, land.before, land.after)
    return any(change.path in revert.paths for change in changes)


def landed_again(context: Context, revert: Revert) -> Land | None:
    """The land with which someone who was given the work has put it back, if that stands."""
    for land in later_than(context, revert.land):
        is_by_fixer = land.record.id in revert.given_to and land.branch == revert.land.branch
        if not is_by_fixer or revert_of(context, land):
            continue
        is_fix = changes_files_of(context, land, revert)
        if is_fix and is_on_branch(context, land.branch, land.after):
            return land
    return None


def save_revert(context: Context, revert: Revert) -> Revert:
    _REVERTS.save(context.store, revert, revert.land.id)
    return revert


def update_revert(context: Context, land: Land, change: Callable[[Revert], Revert]) -> None:
    """The workers of a race are given the work at the same time."""
    with locks.held(context, "reverts", "noting a revert", context.settings.lock_timeout):
        if latest := revert_of(context, land):
            save_revert(context, change(latest))


def revert_of(context: Context, land: Land) -> Revert | None:
    return _REVERTS.load(context.store, land.id)


def reverts(context: Context) -> list[Revert]:
    return [_following_merge(context, revert) for revert in _REVERTS.load_all(context.store)]


def _following_merge(context: Context, revert: Revert) -> Revert:
    """The revert is main's, if its branch was merged into main and deleted."""
    main, is_gone = context.main_branch, not refs.unchecked_tip(context.repo, revert.land.branch)
    if is_gone and is_on_branch(context, main, revert.commit):
        return revert.replace(land=revert.land.replace(branch=main))
    return revert
