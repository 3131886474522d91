"""Finding the branch that someone else's worktree started from, so that its work lands there."""

from agenthome.agents.adoption.source import Source
from agenthome.errors import InputError, short_list
from agenthome.git import history, refs, upstream
from agenthome.git.runner import git
from agenthome.project.context import Context

_CREATED = "branch: Created from "


def find(context: Context, source: Source) -> str | None:
    """What `--base` would be. None stands for main."""
    name = _in_reflog(context, source)
    if name and refs.branch_names(context.repo, name) and not _is_own(context, source, name):
        return name
    if others := _sharing_its_work(context, source):
        message = f"the worktree shares commits with {short_list(others)} that main lacks"
        hint = f"Say where its work lands: `--base {others[0]}`, or `--base {context.main_branch}`."
        raise InputError("ambiguous", message, hint)
    return None


def _in_reflog(context: Context, source: Source) -> str | None:
    """`HEAD` says nothing, since it has moved on by now."""
    entries = history.reflog(context.repo, refs.HEADS + source.branch) if source.branch else []
    if not (entries and entries[-1].action.startswith(_CREATED)):
        return None
    name = refs.name_in(entries[-1].action.removeprefix(_CREATED))
    return None if name in ("HEAD", "@") else name


def _is_own(context: Context, source: Source, name: str) -> bool:
    """As when a branch is made to follow the remote's branch of the same name."""
    return source.branch in refs.branch_names(context.repo, name)


def _sharing_its_work(context: Context, source: Source) -> list[str]:
    """The branches, other than agents', that have the oldest of its commits that main lacks."""
    repo, remote = context.repo, upstream.find(context.git_config, context.main_branch)
    mains = filter(None, (context.main_tip(), remote.fetched_tip(repo) if remote else None))
    own = git(repo, "rev-list", "--first-parent", source.tip, "--not", *mains, "--").lines
    if not own:
        return []
    listing = ("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", own[-1], refs.HEADS)
    skipped = {source.branch, *(agent.record.branch for agent in context.agents())}
    return [branch for branch in git(repo, *listing).lines if branch not in skipped]
