"""The gate on work that would put a reverted change back on main, with no fix."""

from agenthome.errors import CheckError, short_list
from agenthome.git import merged_work, objects, refs, trees
from agenthome.landing.candidate import Candidate
from agenthome.landing.commits import wording, write
from agenthome.landing.gates import Gate
from agenthome.project.store import lands, reviews
from agenthome.project.store.lands import Revert
from agenthome.util.text import cut


def _check(merged: Candidate) -> None:
    agent = merged.agent
    for revert in lands.reverts(agent.context):
        if not revert.undone_at or set(revert.paths).isdisjoint(merged.paths):
            continue
        author = revert.land.record.name
        if _is_meant_as_fix(merged, revert):
            _judge_fix(merged, revert)
        elif _carries_untouched(merged, revert):
            _refuse(merged, revert, f"is for another task, but has {author}'s reverted work")
        elif agent.id not in revert.given_to and _has_commits_of(merged, revert):
            _refuse(merged, revert, f"has commits of {author}'s reverted work")


def _is_meant_as_fix(merged: Candidate, revert: Revert) -> bool:
    agent, tasks = merged.agent, {task.id for task in merged.tasks}
    if agent.id not in revert.given_to:
        return False
    is_same_task = not tasks.isdisjoint(revert.land.tasks) or not (tasks or revert.land.tasks)
    return is_same_task or agent.id in revert.started_from_it


def _judge_fix(merged: Candidate, revert: Revert) -> None:
    agent, given = merged.agent, revert.reapplies[merged.agent.id]
    if not objects.kinds(merged.context.common, [given]):
        return
    if trees.merge(agent.repo, merged.main, given).tree != merged.tree:
        return
    if any(task.in_backlog for task in merged.tasks):
        _refuse(merged, revert, "has the reverted work just as it was")
    else:  # A lead who lands it by hand may know that the fault was elsewhere.
        agent.warn(f"its work is just as it was when it was {cut(revert.explanation, 200)}")


def _carries_untouched(merged: Candidate, revert: Revert) -> bool:
    """Whether a commit that brought the work back would land, with none of its lines edited."""
    repo, trailer = merged.agent.repo, wording.reapplies(revert.land.after)
    main = merged_work.main_for(repo, merged.commit, merged.main)
    for commit in write.read(repo, merged.commit, "--not", main, *merged.left_behind):
        if commit.id in revert.reapplies.values() or trailer in commit.message:
            without = trees.apply(repo, merged.tree, commit.id, refs.tree_of(repo, commit.parent))
            return not without.conflicts and without.tree != merged.tree
    return False


def _has_commits_of(merged: Candidate, revert: Revert) -> bool:
    """An agent that built on a teammate's branch has commits that a squash of it did not cover."""
    repo, work = merged.agent.repo, revert.land.work
    has_work = objects.kinds(merged.context.common, [work])
    shared = refs.merge_base(repo, work, merged.commit) if has_work else None
    not_landing = (revert.land.before, *merged.left_behind)
    if shared is None or any(refs.is_ancestor(repo, shared, commit) for commit in not_landing):
        return False
    return not merged_work.is_merged(repo, shared, merged.main)


def _refuse(merged: Candidate, revert: Revert, problem: str) -> None:
    name = merged.agent.name
    if not reviews.is_approved(merged.agent, merged.commit):
        raise CheckError(
            "still_reverted",
            f"{name}'s branch {problem}, in {short_list(revert.paths)}. "
            f"It was {cut(revert.explanation, 200)}",
            f"Have that fixed or taken off. To land it all the same, run "
            f"`agenthome review approve {name}`.",
            paths=revert.paths,
        )


GATE = Gate(on_merge=_check)
