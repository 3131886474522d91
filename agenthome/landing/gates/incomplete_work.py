"""The gate on conflict markers, and on pointers to commits that others cannot fetch."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from agenthome.errors import CheckError, FailedError, short_list
from agenthome.git import conflict_markers, gitconfig, history, objects, submodules
from agenthome.git.conflict_markers import Leftover
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import recognise
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.site import at_site

# Each has a path, and what is wrong there and how to repair it.
_Problems = Iterator[tuple[str, str]]

_MARKERS = (
    "{path} has conflict markers from line {line}: keep what each side needs, delete the markers, "
    "and commit"
)
_NESTED_REPO = (
    "{path} is a repo of its own, so only a pointer to it is committed: move its .git out of the "
    "worktree, run `git rm --cached {quoted} && git add {quoted}`, and commit"
)
_UNDECLARED = (
    "{path} is still a submodule, but .gitmodules no longer has its URL: put that back, or run "
    "`git rm --cached {quoted}`, and commit"
)
_UNPUSHED = (
    "Only {name} has the commit {commit:.10} of the submodule {path}: push it to a repo that "
    "others can fetch from, as with `git -C {quoted} push origin HEAD:refs/heads/{name}`"
)
# Reflog actions that move to a commit without making it.
_VISITS = ("checkout", "clone", "reset")


def _check(merged: Candidate) -> None:
    problems = dict([*_markers(merged), *_pointers(merged)]) if merged.changes else {}
    if problems:
        name = merged.agent.name
        message = f"{name}'s work is incomplete. {short_list(problems.values(), between='. ')}"
        hint = f"Ask {name} to do that in its worktree, then try again."
        raise CheckError("incomplete_work", message, hint, paths=sorted(problems))


def _markers(merged: Candidate) -> _Problems:
    agent = merged.agent
    paths = conflict_markers.changed_paths(agent.repo, merged.main, merged.tree)
    if not paths:
        return
    agent.site.share("merge", merged.result)
    for path, line, is_certain in _leftovers(agent, paths, merged.main, merged.result):
        if is_certain or not recognise.is_test(path):  # A test may be about a lone marker.
            yield path, _MARKERS.format(path=path, line=line)


@at_site
def _leftovers(agent: Agent, paths: list[str], main: str, result: str) -> list[Leftover]:
    return conflict_markers.leftovers(agent.worktree, paths, main, result)


def _pointers(merged: Candidate) -> _Problems:
    agent = merged.agent
    pointers = {change.path: change.id for change in merged.changes if change.mode == SUBMODULE}
    if not pointers and ".gitmodules" not in merged.paths:
        return
    declared = _declared_submodules(agent.repo, merged.result)
    if dropped := _declared_submodules(agent.repo, merged.main) - declared:
        for path in sorted(dropped.intersection(submodules.pointers_in(agent.repo, merged.result))):
            yield path, _UNDECLARED.format(path=path, quoted=_quoted(path))
    work = history.edits(agent.repo, [f"{merged.result} {merged.main}"])
    on_main = [edit.old.id for edit in work if edit.old.mode == SUBMODULE]
    for path, commit in pointers.items():
        if path in declared:
            yield from _unpushed(agent, path, commit, on_main)
        else:
            yield path, _NESTED_REPO.format(path=path, quoted=_quoted(path))


def _unpushed(agent: Agent, path: str, commit: str, on_main: list[str]) -> _Problems:
    """Look at a submodule's commit, and then at those of the submodules nested in it."""
    lead = agent.context.main_checkout
    if not _has(lead, path, commit) and _is_unpushed(agent, path, commit, on_main):
        problem = _UNPUSHED.format(name=agent.name, commit=commit, path=path, quoted=_quoted(path))
        yield path, problem
    for inner, inner_commit, inner_on_main in _changed_inside(agent, path, commit, on_main):
        yield from _unpushed(agent, f"{path}/{inner}", inner_commit, inner_on_main)


@at_site
def _changed_inside(
    agent: Agent, path: str, commit: str, on_main: list[str]
) -> list[tuple[str, str, list[str]]]:
    """Each new pointer in a submodule's commit: its path, its commit, and main's in its place."""
    if not _has(agent.worktree, path, commit):
        return []
    clone = agent.worktree / path
    earlier = [submodules.pointers_in(clone, old) for old in objects.kinds(clone, on_main)]
    mains = [pointer for pointers in earlier for pointer in pointers.values()]
    pointers = submodules.pointers_in(clone, commit)
    return [(inner, pointer, mains) for inner, pointer in pointers.items() if pointer not in mains]


def _quoted(path: str) -> str:
    return shlex.quote(f"./{path}")


def _declared_submodules(repo: Path, commit: str) -> set[str]:
    """The paths for which `.gitmodules` has a URL."""
    try:
        settings = dict(gitconfig.entries(repo, "--blob", f"{commit}:.gitmodules"))
    except FailedError:  # It is missing, or git cannot parse it.
        return set()
    sections = (key.removesuffix(".url") for key in settings if key.endswith(".url"))
    return {settings.get(f"{section}.path", "").rstrip("/") for section in sections}


def _has(checkout: Path | None, path: str, commit: str) -> bool:
    """Whether a checkout's clone of a submodule has a commit."""
    if checkout is None or not (checkout / path / ".git").exists():
        return False
    return bool(objects.kinds(checkout / path, [commit]))


@at_site
def _is_unpushed(agent: Agent, path: str, commit: str, on_main: list[str]) -> bool:
    """The submodule's clone knows what it has fetched and pushed, so this needs no network."""
    clone = agent.worktree / path
    if not _has(agent.worktree, path, commit):
        agent.warn(f"{path} is not checked out, so nothing shows that {commit[:10]} can be fetched")
        return False
    origin = dict(gitconfig.entries(clone)).get("remote.origin.url", "").removeprefix("file://")
    if Path(origin).is_relative_to(agent.home):
        return True
    public = ["--remotes", *on_main]
    made_here = [
        e.commit for e in history.reflog(clone, "HEAD") if not e.action.startswith(_VISITS)
    ]
    if commit not in made_here:  # Then a tag on it came with a fetch.
        public += ["--tags", "FETCH_HEAD"]
    private = git(clone, "rev-list", "-1", "--ignore-missing", commit, "--not", *public, "--")
    return bool(private.raw)


GATE = Gate(on_merge=_check)
