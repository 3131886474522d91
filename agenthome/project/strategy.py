"""How work joins main: by a merge commit, as copies of its commits, or as one commit."""

import re

from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.project.context import Context
from agenthome.results import Strategy
from agenthome.results.project import Choice

_RECENT, _FEWEST = 30, 3
# How GitHub, Gitea and GitLab end the subject of a squashed pull request.
_SQUASHED = re.compile(r"\([#!]\d+\)$")


def of(context: Context) -> Strategy:
    """The project's strategy, for when a command does not name one."""
    if chosen := context.settings.land.strategy:
        return chosen
    if context.has_repo and context.git_config.get("merge.ff") == "only":
        return "rebase"
    return "merge"


def from_history(context: Context) -> Choice | None:
    """The strategy that main's latest commits show. None if there are too few to tell."""
    main = refs.HEADS + context.main_branch
    log = ("log", "--first-parent", f"-{_RECENT}", "--format=%P%x00%s", main, "--")
    listed = (row.split("\0") for row in git(context.repo, *log, check=False).lines)
    rows = [(parents, subject) for parents, subject in listed if parents]
    merges = sum(" " in parents for parents, _ in rows)
    squashes = sum(" " not in parents and bool(_SQUASHED.search(text)) for parents, text in rows)
    latest = f"of the last {len(rows)} commits on {context.main_branch}"
    if len(rows) < _FEWEST and not (merges or squashes):
        return None
    if squashes > merges and 5 * squashes >= len(rows):
        return Choice("land.strategy", "squash", f"{squashes} {latest} are squashed pull requests.")
    if merges == 0 or context.git_config.get("merge.ff") == "only":
        reason = "Git's config has merge.ff=only." if merges else f"None {latest} is a merge."
        return Choice("land.strategy", "rebase", reason)
    return Choice("land.strategy", "merge", f"{merges} {latest} are merges.")
