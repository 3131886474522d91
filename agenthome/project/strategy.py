"""How work joins main: by a merge commit, as copies of its commits, or as one commit."""

from agenthome.project.context import Context
from agenthome.results import Strategy


def of(context: Context) -> Strategy:
    """The project's strategy, for when a command does not name one."""
    if chosen := context.settings.land.strategy:
        return chosen
    if context.has_repo and context.git_config.get("merge.ff") == "only":
        return "rebase"
    return "merge"
