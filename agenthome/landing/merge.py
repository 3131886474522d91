"""Building a merge without touching any checkout."""

from collections.abc import Iterable
from pathlib import Path

from agenthome.errors import CheckError, short_list
from agenthome.git import gitconfig, trees
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context


def merged_tree(repo: Path, ours: str, theirs: str, between: tuple[str, str], hint: str) -> str:
    result = trees.merge(repo, ours, theirs)
    if result.conflicts:
        message = f"{between[0]} and {between[1]} conflict in {short_list(result.conflicts, 20)}"
        raise CheckError("conflict", message, hint, between=between, paths=result.conflicts)
    return result.tree


def commit(
    context: Context, author: Agent | None, tree: str, parents: Iterable[str], message: str
) -> str:
    """Create a commit. Git takes an agent's name from the config that applies in its worktree."""
    where, config = context.repo, {}
    if author and author.has_worktree_here:
        where = author.worktree
    elif author and context.settings.agent_author:
        config = {"author.name": author.name, "author.email": author.record.author_email}
    options = [word for parent in parents for word in ("-p", parent)]
    # Unlike `git commit`, `git commit-tree` ignores this setting.
    options += ["-S"] if gitconfig.is_true(context.git_config.get("commit.gpgsign")) else []
    text = message.encode(errors="surrogateescape")
    return git(where, "commit-tree", *options, tree, stdin=text, config=config).text
