"""The gate on work that would put a reverted change back on main, with no fix."""

from agenthome.errors import CheckError, short_list
from agenthome.git import merged_work, objects, refs, trees
from agenthome.landing.candidate import Candidate
from agenthome.landing.gates import Gate
from agenthome.project.store import lands, reviews
from agenthome.project.store.lands import Revert
from agenthome.util.text import cut


def _check(merged: Candidate) -> None:
    agent = merged.agent
    for revert in lands.reverts(agent.context):
        if not revert.undone_at or set(revert.paths).isdisjoint(merged.paths):
            continue
        if agent.id not in revert.given_to:
            if _has_commits_of(merged, revert):
                _refuse(merged, revert, f"has commits of {revert.land.record.name}'s that were")
        elif _is_unchanged(merged, revert):
            _judge_unchanged(merged, revert)


def _has_commits_of(merged: Candidate, revert: Revert) -> bool:
    """An agent that built on a teammate's branch has commits that a squash of it did not cover."""
    repo, work = merged.agent.repo, revert.land.work
    has_work = objects.kinds(merged.context.common, [work])
    shared = refs.merge_base(repo, work, merged.commit) if has_work else None
    if shared is None or refs.is_ancestor(repo, shared, revert.land.before):
        return False
    return not merged_work.is_merged(repo, shared, merged.main)


def _is_unchanged(merged: Candidate, revert: Revert) -> bool:
    """Whether each reverted file would be just as it was given back."""
    repo, given = merged.agent.repo, revert.reapplies[merged.agent.id]
    if not objects.kinds(merged.context.common, [given]):
        return False
    differing = {change.path for change in trees.changes(repo, given, merged.tree)}
    return differing.isdisjoint(revert.paths)


def _judge_unchanged(merged: Candidate, revert: Revert) -> None:
    tasks = [task for task in merged.tasks if task.id in revert.land.tasks]
    if revert.land.tasks and not tasks:
        _refuse(merged, revert, "still has the work of a task that was given up after it was")
    elif not set(merged.paths) <= set(revert.paths):  # The fix may be in another file.
        return
    elif any(task.in_backlog for task in tasks):
        _refuse(merged, revert, "is just as it was when it was")
    else:  # A lead who lands it by hand may know that the fault was elsewhere.
        merged.agent.warn(f"its work is just as it was when it was {cut(revert.explanation, 200)}")


def _refuse(merged: Candidate, revert: Revert, problem: str) -> None:
    name = merged.agent.name
    if not reviews.is_approved(merged.agent, merged.commit):
        raise CheckError(
            "still_reverted",
            f"{name}'s branch {problem} {cut(revert.explanation, 200)} "
            f"({short_list(revert.paths)})",
            f"Have that fixed or taken off. To land it all the same, run "
            f"`agenthome review approve {name}`.",
            paths=revert.paths,
        )


GATE = Gate(on_merge=_check)
