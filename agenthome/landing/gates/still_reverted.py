"""The gate on work that would put a reverted change back on main, with no fix."""

from agenthome.errors import CheckError, short_list
from agenthome.git import line_counts, merged_work, objects, refs, trees
from agenthome.git.line_counts import Count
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
        if lands.landed_again(agent.context, revert):
            continue
        given = _commit_with_work(merged, revert)
        if given and _is_meant_as_fix(merged, revert):
            _judge_fix(merged, revert, given)
        elif given:
            _judge_other_task(merged, revert, given)
        elif agent.id not in revert.given_to and _has_commits_of(merged, revert):
            _refuse(merged, revert, f"has commits of {revert.land.record.name}'s reverted work")


def _commit_with_work(merged: Candidate, revert: Revert) -> str | None:
    """The commit that made the change again: the agent's own, or a teammate's that it carries."""
    agent, trailer = merged.agent, wording.reapplies(revert.land.after)
    if agent.id in revert.given_to:  # It may have squashed that commit into its own by now.
        own = revert.reapplies[agent.id]
        return own if objects.kinds(merged.context.common, [own]) else None
    main = merged_work.main_for(agent.repo, merged.commit, merged.main)
    for commit in write.read(agent.repo, merged.commit, "--not", main, *merged.left_behind):
        if commit.id in revert.reapplies.values() or trailer in commit.message:
            return commit.id
    return None


def _is_meant_as_fix(merged: Candidate, revert: Revert) -> bool:
    agent, tasks = merged.agent, {task.id for task in merged.tasks}
    if agent.id not in revert.given_to:
        return False
    is_same_task = not tasks.isdisjoint(revert.land.tasks) or not (tasks or revert.land.tasks)
    took_branch = agent.id != revert.land.record.id and agent.record.reused_branch
    return is_same_task or took_branch or agent.id in revert.started_from_it


def _judge_fix(merged: Candidate, revert: Revert, given: str) -> None:
    if _edited_since(merged, given):
        if merged.agent.id in revert.started_from_it:
            _warn(merged, revert)
    elif any(task.in_backlog for task in merged.tasks):
        _refuse(merged, revert, "has the reverted work just as it was")
    else:  # A lead who lands it by hand may know that the fault was elsewhere.
        merged.agent.warn(f"its work is just as it was when it was {cut(revert.explanation, 200)}")


def _judge_other_task(merged: Candidate, revert: Revert, given: str) -> None:
    repo = merged.agent.repo
    without = trees.apply(repo, merged.tree, given, refs.tree_of(repo, f"{given}^"))
    if without.tree == merged.tree and not without.conflicts:  # The agent has taken the work off.
        return
    edits = [edit for edit in _edited_since(merged, given) if edit.path in revert.paths]
    # An edit of the reverted files is taken for the fix. If their task was given up, it must also
    # replace some of the work's own lines.
    if revert.land.tasks and merged.agent.id in revert.given_to:
        edits = [e for e in edits if e.path in without.conflicts and (e.removed or e.is_binary)]
    if edits:
        _warn(merged, revert)
    else:
        author = revert.land.record.name
        _refuse(merged, revert, f"is for another task, but has {author}'s reverted work")


def _edited_since(merged: Candidate, given: str) -> list[Count]:
    """How the land differs from one of the reverted work alone."""
    alone = trees.merge(merged.agent.repo, merged.main, given).tree
    return line_counts.between(merged.agent.repo, alone, merged.tree)


def _warn(merged: Candidate, revert: Revert) -> None:
    author, why = revert.land.record.name, cut(revert.explanation, 200)
    merged.agent.warn(f"this brings back {author}'s work, which was {why}")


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
            f"Have that fixed or taken off. If it is fixed, or should land all the same, run "
            f"`agenthome review approve {name}`.",
            paths=revert.paths,
        )


GATE = Gate(on_merge=_check)
