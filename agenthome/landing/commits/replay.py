"""Making a branch's commits again on another commit, as a rebase does, but with no checkout."""

from collections.abc import Callable, Sequence

from agenthome.git import refs, trees
from agenthome.landing.commits import wording, write
from agenthome.landing.commits.write import Commit
from agenthome.project.agent import Agent
from agenthome.util.text import count


def onto(
    agent: Agent,
    start: str,
    work: Sequence[Commit],
    tree: str,
    message_of: Callable[[Commit, bool], str] = lambda commit, is_last: commit.message,
) -> str:
    """Returns the last copy, whose files are `tree`: those of the branch merged with `start`."""
    tip, steps = start, _steps(agent, start, work, tree)
    for step in steps:
        message = message_of(step, step is steps[-1])
        tip = write.commit(agent.context, step.tree, [tip], message, step.author)
    return tip


def _steps(agent: Agent, start: str, work: Sequence[Commit], tree: str) -> list[Commit]:
    """Each commit with its new files. One that would change nothing is left out.

    The branch may have resolved a conflict in a merge of its own, which is not replayed. From the
    commit that needs that resolution, the rest become one.
    """
    steps: list[Commit] = []
    files, rest = refs.tree_of(agent.repo, start), list(work)
    while rest and rest[0].parent:
        merged = trees.apply(agent.repo, files, rest[0].parent, rest[0].tree)
        if merged.conflicts:
            break
        commit = rest.pop(0)
        if merged.tree != files:
            steps.append(commit.replace(tree=merged.tree))
        files = merged.tree
    if files == tree:
        return steps
    if not rest:  # Only one of its merges has this change.
        rest = [steps.pop() if steps else _stand_in_for_merge(agent, start)]
    if len(rest) > 1:
        agent.note(f"its last {count(len(rest), 'commit')} conflict one by one, so they become one")
    return [*steps, rest[0].replace(tree=tree, message=wording.joined(rest))]


def _stand_in_for_merge(agent: Agent, start: str) -> Commit:
    author = write.Person(agent.name, agent.record.author_email)
    return Commit("", start, "", author, f"Keep the edits in {agent.checkout.branch}'s merges")
