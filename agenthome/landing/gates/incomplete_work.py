"""The gate on work that is not whole: it has conflict markers, or points at files that main lacks."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from agenthome.errors import CheckError, short_list
from agenthome.git import conflict_markers, gitconfig, history, objects, trees
from agenthome.git.conflict_markers import USUAL_SIZE, Text
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import recognise
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.site import at_site


def _check(merged: Candidate) -> None:
    if not merged.changes:
        return
    problems = dict([*_markers(merged), *_pointers(merged)])
    if problems:
        name = merged.agent.name
        message = f"{name}'s work is incomplete. {short_list(problems.values(), between='. ')}"
        hint = f"Ask {name} to do that in its worktree, then try again."
        raise CheckError("incomplete_work", message, hint, paths=sorted(problems))


def _markers(merged: Candidate) -> Iterator[tuple[str, str]]:
    agent = merged.agent
    paths = conflict_markers.changed_paths(agent.repo, merged.main, merged.tree)
    if not paths:
        return
    agent.site.share("merge", merged.result)
    for path, line in _first_markers(agent, paths, merged.main, merged.result).items():
        repair = "keep what each side needs, delete the markers, and commit"
        yield path, f"{path} has conflict markers from line {line}: {repair}"


@at_site
def _first_markers(agent: Agent, paths: list[str], main: str, result: str) -> dict[str, int]:
    """The line of the first marker that a conflict has left in each file.

    After a rebase or a squash, only the reflog there has the versions that conflicted.
    """
    repo, sizes = agent.repo, conflict_markers.sizes(agent.worktree, paths)
    deleted = [change.path for change in trees.changes(repo, main, result) if change.kind == "D"]
    former = (entry.commit for entry in history.reflog(agent.worktree, "HEAD", "refs/stash"))
    unlanded = history.parents_since(repo, [result, *former], main)
    edits = history.edits(repo, [f"{result} {main}", *unlanded], {*paths, *deleted})
    found = {}
    for path in paths:
        # The file may have been renamed since the conflict.
        versions = {v for e in edits if e.path in (path, *deleted) for v in (e.old, e.new)}
        blobs = [version.id for version in versions if version.mode.startswith("100")]
        texts = {blob: conflict_markers.parse(raw) for blob, raw in objects.contents(repo, blobs)}
        work = next(edit for edit in edits if edit.path == path)
        if work.new.id in texts:
            left = _left(path, texts[work.new.id], texts.get(work.old.id), texts, sizes[path])
            if left:
                found[path] = min(left)
    return found


def _left(
    path: str, text: Text, mains: Text | None, versions: dict[str, Text], size: int
) -> list[int]:
    on_main = {block.sides for block in mains.blocks} if mains else set()
    lines = [
        block.line
        for block in text.blocks
        if block.size == size or block.size != USUAL_SIZE
        if block.sides not in on_main
        if conflict_markers.is_from_conflict(block, text, versions.values())
    ]
    # Half of a conflict's markers may have been deleted. A test may be about just that.
    is_plain_on_main = mains is not None and not mains.blocks and not mains.strays
    if is_plain_on_main and not text.blocks and size == USUAL_SIZE and not recognise.is_test(path):
        lines += text.strays
    return lines


def _pointers(merged: Candidate) -> Iterator[tuple[str, str]]:
    agent = merged.agent
    pointers = [change for change in merged.changes if change.mode == SUBMODULE]
    urls = _submodule_urls(agent.repo, merged.result) if pointers else {}
    for path, _, commit, _ in pointers:
        quoted = shlex.quote(f"./{path}")
        if path not in urls:
            yield path, (
                f"{path} is a repo of its own, so only a pointer to it is committed: move its .git "
                f"out of the worktree, run `git rm --cached {quoted} && git add {quoted}`, and commit"
            )  # fmt: skip
        elif not _lead_has(merged, path, commit):
            on_main = objects.entry(agent.repo, merged.main, path)
            if _is_only_at_site(agent, path, commit, on_main.id if on_main else None):
                yield path, (
                    f"Only {agent.name} has the commit {commit[:10]} of the submodule {path}: push "
                    f"it to a repo that others can fetch from, as with `git -C {quoted} push origin "
                    f"HEAD:refs/heads/{agent.name}`"
                )  # fmt: skip


def _submodule_urls(repo: Path, commit: str) -> dict[str, str]:
    """By path. Git cannot check out a submodule that has no URL."""
    listing = ("config", "--list", "-z", "--blob", f"{commit}:.gitmodules")
    settings = dict(row.partition("\n")[::2] for row in git(repo, *listing, check=False).fields)
    urls = {
        path: settings.get(f"{key[:-5]}.url")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    return {path.rstrip("/"): url for path, url in urls.items() if url}


def _lead_has(merged: Candidate, path: str, commit: str) -> bool:
    checkout = merged.context.main_checkout
    if checkout is None or not (checkout / path / ".git").exists():
        return False
    return bool(objects.kinds(checkout / path, [commit]))


@at_site
def _is_only_at_site(agent: Agent, path: str, commit: str, on_main: str | None) -> bool:
    """The submodule's clone knows what it has fetched and pushed, so this needs no network."""
    clone = agent.worktree / path
    if not (clone / ".git").exists() or not objects.kinds(clone, [commit]):
        agent.warn(f"{path} is not checked out, so nothing shows that {commit[:10]} can be fetched")
        return False
    origin = dict(gitconfig.entries(clone)).get("remote.origin.url", "").removeprefix("file://")
    if Path(origin).is_relative_to(agent.home):
        return True
    published = ["--remotes", *filter(None, [on_main])]
    made_here = (
        e.commit
        for e in history.reflog(clone, "HEAD")
        if not e.action.startswith(("checkout", "clone", "reset"))
    )
    if commit not in made_here:
        published += ["--tags", "FETCH_HEAD"]
    return bool(
        git(clone, "rev-list", "-1", "--ignore-missing", commit, "--not", *published, "--").raw
    )


GATE = Gate(on_merge=_check)
