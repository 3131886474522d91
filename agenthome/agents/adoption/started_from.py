"""Finding the branch that someone else's worktree started from, so that its work lands there."""

from agenthome.agents.adoption.source import Source
from agenthome.errors import InputError, short_list
from agenthome.git import history, merged_work, refs, upstream
from agenthome.git.history import ReflogEntry
from agenthome.git.runner import git
from agenthome.project.context import Context

_CREATED = "branch: Created from "


def find(context: Context, source: Source) -> str | None:
    """What `--base` would be. None stands for main."""
    repo, remote = context.repo, upstream.find(context.git_config, context.main_branch)
    mains = [context.main_tip(), *filter(None, [remote.fetched_tip(repo) if remote else None])]
    start = _start(source)
    name = _branch_in(context, source, start) if start else None
    if name and _still_builds_on(context, source, name, mains):
        context.note(f"it was made from {name}, so its work lands there. --base chooses another")
        return name
    if start and any(merged_work.is_merged(repo, start.commit, main) for main in mains):
        return None
    if others := _sharing_its_work(context, source, mains):
        message = f"the worktree shares commits with {short_list(others)} that main lacks"
        hint = f"Say where its work lands: `--base {context.main_branch}`, or `--base {others[0]}`."
        raise InputError("ambiguous", message, hint)
    return None


def _start(source: Source) -> ReflogEntry | None:
    """None if git has forgotten it, or the work has since been moved off it."""
    entries = history.reflog(source.path, refs.HEADS + source.branch if source.branch else "HEAD")
    if entries and refs.is_ancestor(source.path, entries[-1].commit, source.tip):
        return entries[-1]
    return None


def _branch_in(context: Context, source: Source, start: ReflogEntry) -> str | None:
    """Not `HEAD`, which has moved on by now, nor the remote's copy of the worktree's own branch."""
    name = refs.name_in(start.action.removeprefix(_CREATED))
    if not start.action.startswith(_CREATED) or name in ("HEAD", "@"):
        return None
    names = refs.branch_names(context.repo, name)
    return name if names and source.branch not in names else None


def _still_builds_on(context: Context, source: Source, name: str, mains: list[str]) -> bool:
    """Not if main has merged that branch, or the worktree has commits of main that it lacks."""
    repo, tip = context.repo, refs.resolve(context.repo, name)
    if tip is None or any(merged_work.is_merged(repo, tip, main) for main in mains):
        return False
    forks = filter(None, (refs.merge_base(repo, source.tip, main) for main in mains))
    return all(refs.is_ancestor(repo, fork, tip) for fork in forks)


def _sharing_its_work(context: Context, source: Source, mains: list[str]) -> list[str]:
    """The branches, other than agents', that have the oldest of its commits that main lacks."""
    own = git(context.repo, "rev-list", "--first-parent", source.tip, "--not", *mains, "--").lines
    if not own:
        return []
    listing = ("for-each-ref", "--format=%(refname)", "--contains", own[-1])
    skipped = {"HEAD", source.branch, *(agent.record.branch for agent in context.agents())}
    found: dict[str, str] = {}
    for ref in git(context.repo, *listing, refs.HEADS, "refs/remotes/").lines:
        short = ref.split("/", 2)[2]
        found.setdefault(short if ref.startswith(refs.HEADS) else short.partition("/")[2], short)
    return [short for branch, short in found.items() if branch not in skipped]
