"""Merging a delivery with main, without touching any checkout."""

from collections.abc import Iterable
from pathlib import Path

from agenthome.errors import CheckError, short_list
from agenthome.git import gitconfig, merged_work, objects, refs, trees
from agenthome.git.runner import git
from agenthome.git.trees import Change
from agenthome.landing.delivery import Delivery
from agenthome.project.agent import Agent
from agenthome.results import Evidence
from agenthome.util.value import Value


class CheckedCommit(Value):
    """A commit that `land.check` has run on."""

    commit: str
    what: str
    ending: str = "passed"
    log: Path | None = None
    """That of the step that failed."""


class Candidate(Delivery):
    """A delivery, with the commit that main would move to."""

    main: str
    """Main's tip or, in a batch, the result of the candidate before this one."""
    result: str
    """The same as `main` if that already has the work."""
    tree: str
    changes: list[Change]
    evidence: Evidence = "untested"
    why: str = ""
    """Why it is proven, or only tested. Empty if nobody has asked for a proof."""
    checked: tuple[CheckedCommit, ...] = ()
    """The runs that the evidence comes from."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.changes)


def build(delivery: Delivery, main: str) -> Candidate:
    agent, tip, options = delivery.agent, delivery.commit, delivery.options
    repo, main_name = agent.repo, agent.context.main_name
    agent.announce("build the merge")
    stand_in = merged_work.main_for(repo, tip, main)
    hint = f"Ask {agent.name} to merge {main_name} and resolve the conflicts."
    tree = merged_tree(agent, stand_in, tip, main_name, hint)
    changes = trees.changes(repo, main, tree)
    if not changes and (options.squash or refs.is_ancestor(repo, tip, stand_in)):
        result = main
    elif not options.squash and refs.is_ancestor(repo, main, tip):
        result = tip
    elif not options.moves_main:  # This commit is thrown away, so it needs no author or signature.
        result = objects.internal_commit(repo, tree, (main, tip), "Trial merge")
    elif options.squash:
        result = commit(agent, tree, (main,), _squash_message(delivery, stand_in))
    else:
        message = f"Merge branch '{agent.checkout.branch}'"
        result = commit(agent, tree, (main, tip), message, by_lead=True)
    work = (agent, delivery.assignment, tip, delivery.status, options)
    return Candidate(*work, main, result, tree, changes)


def merged_tree(agent: Agent, ours: str, theirs: str, main_name: str, hint: str) -> str:
    """Merge the agent's commit and main's, in either order. A conflict is a `CheckError`."""
    tree, paths = trees.merge(agent.repo, ours, theirs)
    if paths:
        message = f"{agent.name} and {main_name} conflict in {short_list(paths, 20)}"
        raise CheckError("conflict", message, hint, between=(agent.name, main_name), paths=paths)
    return tree


def commit(
    agent: Agent, tree: str, parents: Iterable[str], message: str, *, by_lead: bool = False
) -> str:
    """Create a commit. Git takes an agent's name from the config that applies in its worktree."""
    where, config = agent.repo, {}
    if not by_lead and agent.has_worktree_here:
        where = agent.worktree
    elif not by_lead and agent.context.settings.agent_author:
        config = {"author.name": agent.name, "author.email": agent.record.author_email}
    options = [word for parent in parents for word in ("-p", parent)]
    if gitconfig.is_true(agent.context.git_config.get("commit.gpgsign")):
        options.append("-S")  # Unlike `git commit`, `git commit-tree` ignores that setting.
    text = objects.as_lines([message])
    return git(where, "commit-tree", *options, tree, stdin=text, config=config).text


def _squash_message(delivery: Delivery, main: str) -> str:
    log = ("log", "--reverse", "--no-merges", "--format=%B%x00")
    messages = git(delivery.agent.repo, *log, f"{main}..{delivery.commit}", "--").fields
    return "\n\n".join(map(str.strip, messages)) or f"Land {delivery.agent.checkout.branch}"
