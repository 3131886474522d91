"""Recognising a branch's work after a squash, a rebase or an amend has given it other commits.

Git does not know that main has merged such work. If main has changed its lines since, it conflicts
with its own copy. The cure is a stand-in for main: a commit with main's files, and with the work's
commits as extra parents. A merge with the stand-in goes as it would have after a true merge.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from agenthome.git import objects, refs, trees
from agenthome.git.runner import Env, git

# Below each of these, there is a folder of refs for each agent, named by its id.
SUBMITTED, MERGED = "refs/agenthome/submitted/", "refs/agenthome/merged/"
REJECTED = "refs/agenthome/rejected/"

_MAX_COMMITS, _MAX_PATHS, _MAX_STATES = 500, 200, 50
# With no context lines, a patch has the same id even if main had changed the lines around it.
_PATCHES = ("diff-tree", "--stdin", "-r", "-p", "-U0", "--no-renames", "--full-index")


def is_merged(repo: Path, commit: str, main: str) -> bool:
    """Whether main has all of a commit's work. Returns False when in doubt."""
    return refs.is_ancestor(repo, commit, main) or commit in _find(repo, commit, main)


def main_for(repo: Path, tip: str, main: str, env: Env = None) -> str:
    """The commit to compare and merge `tip` with: `main`, or a stand-in for it."""
    return _with_parents(repo, main, _find(repo, tip, main, env), env)


def leaving_out(repo: Path, main: str, others: Sequence[str]) -> str:
    """A stand-in for main, with which a merge leaves out these commits and their ancestors."""
    return _with_parents(repo, main, others)


def has_only_caught_up(repo: Path, commit: str, tip: str, main: str) -> bool:
    """Whether `tip` is `commit`, or that with nothing but clean merges of main on top."""
    if tip == commit or not refs.is_ancestor(repo, commit, tip):
        return tip == commit
    fork = refs.merge_base(repo, main, tip) or commit
    return trees.merge(repo, commit, fork) == trees.Merge(refs.tree_of(repo, tip), ())


def remember(repo: Path, agent_id: str, commit: str, merged_as: str) -> None:
    """Record that a commit was merged as a copy. It may have been edited on the way."""
    link = _with_parents(repo, merged_as, [commit])
    refs.move(repo, f"{MERGED}{agent_id}/{commit}", link, None, "agenthome")


def is_same(repo: Path, reviewed: str, commit: str, main: str) -> bool:
    """Whether two commits of a branch make the same change to main.

    An empty commit, an amend, a rebase or a merge of main leaves a change as it was.
    """
    if not objects.kinds(repo, [reviewed]) or is_merged(repo, reviewed, main):
        return False
    if reviewed == commit:
        return True
    then, now = (trees.merge(repo, main_for(repo, tip, main), tip) for tip in (reviewed, commit))
    conflicts = {*then.conflicts, *now.conflicts}
    differing = {change.path for change in trees.changes(repo, then.tree, now.tree)}
    if not differing <= conflicts:
        return False
    # Where it conflicts with main, a resolution and a fix look alike. A fix has a new commit.
    return not differing or _edits(repo, commit, main) <= _edits(repo, reviewed, main)


def _edits(repo: Path, tip: str, main: str) -> Counter[str]:
    """The time of each commit that changes a file. An amend and a rebase keep that."""
    log = ("log", "--no-merges", "--full-history", "--format=%at")
    return Counter(git(repo, *log, tip, "--not", main, "--", ":/").lines)


def _find(repo: Path, tip: str, main: str, env: Env = None) -> list[str]:
    """The last commit of each part of `tip`'s history that main has squashed or rebased."""
    found: list[str] = []
    while commit := _find_next(repo, tip, main, found, env):
        found.append(commit)
    return found


def _find_next(repo: Path, tip: str, main: str, found: list[str], env: Env) -> str | None:
    walk = ("rev-list", "--topo-order", "--parents", tip, "--not", main, *found, "--")
    rows = (row.split(" ") for row in git(repo, *walk, env=env).lines)
    history = {commit: parents for commit, *parents in rows}
    if not history or any(main in parents for parents in history.values()):
        return None  # One of the two contains the other.
    for link in git(repo, "for-each-ref", "--format=%(parent)", MERGED).lines:  # See `remember`.
        copy, commit = link.split(" ")
        if commit in history and refs.is_ancestor(repo, copy, main):
            return commit
    oldest_first = dict(reversed(history.items()))
    paths = _paths_in(repo, list(oldest_first), env)[:_MAX_PATHS]
    if not paths:  # Only merges are left, as after a sync.
        return tip if found and _adds_nothing(repo, tip, main, found, env) else None
    search = ("--literal-pathspecs", "rev-list", "--reverse", f"{tip}..{main}", "--", *paths)
    states = git(repo, *search, env=env).lines
    if not states:
        return None
    stand_in = _with_parents(repo, main, found, env)
    ours = _patch_ids(repo, list(_diffs_to_try(repo, oldest_first, stand_in, env)), paths, env)
    theirs = _patch_ids(repo, states, paths, env)
    likely = [(c, copy) for patch, c in reversed(ours) for other, copy in theirs if patch == other]
    # A squash that also holds other people's changes has another patch. This guess comes last,
    # since it would also match a tip that undoes part of what was squashed.
    if _has_touched_all(repo, tip, stand_in, states, env):
        likely += [(tip, state) for state in (main, *states[:_MAX_STATES])]
    for commit, state in dict.fromkeys(likely):
        # A patch id ignores white space, so each match is proved with a merge.
        could_be_copy = state == main or not _is_older(repo, state, commit, env)
        if could_be_copy and _adds_nothing(repo, commit, state, found, env):
            return commit
    return None


def _is_older(repo: Path, state: str, commit: str, env: Env) -> bool:
    """If main made a change and undid it before the agent made it, the agent's is new work."""
    show = ("log", "--no-walk=unsorted", "--format=%ct %at", state, commit)
    committed, _, _, written = git(repo, *show, "--", env=env).text.split()
    return int(committed) < int(written)


def _diffs_to_try(repo: Path, history: dict[str, list[str]], main: str, env: Env) -> Iterator[str]:
    """For each commit: its own diff, which a rebase copies, and the diff that a squash would have.

    `history` has each commit's parents, oldest commit first.
    """
    forks: dict[str, str] = {}
    for commit, parents in list(history.items())[:_MAX_COMMITS]:
        if len(parents) == 1:
            forks[commit] = forks.get(parents[0], parents[0])
            yield commit
        else:
            forks[commit] = refs.merge_base(repo, main, commit, env=env) or commit
        yield f"{commit} {forks[commit]}"


def _patch_ids(repo: Path, diffs: list[str], paths: list[str], env: Env) -> list[tuple[str, str]]:
    """Each diff's patch id, with its commit."""
    command = ("--literal-pathspecs", *_PATCHES, "--", *paths)
    patches = git(repo, *command, stdin=objects.as_lines(diffs), env=env).raw
    rows = (row.partition(" ") for row in git(repo, "patch-id", "--stable", stdin=patches).lines)
    return [(patch, commit) for patch, _, commit in rows]


def _paths_in(repo: Path, commits: list[str], env: Env) -> list[str]:
    options = ("--stdin", "-r", "-z", "--name-only", "--no-renames", "--no-commit-id")
    changed = git(repo, "diff-tree", *options, stdin=objects.as_lines(commits), env=env).fields
    return list(dict.fromkeys(changed))


def _has_touched_all(repo: Path, tip: str, main: str, states: list[str], env: Env) -> bool:
    """Whether these commits of main change every path that `tip` changes."""
    fork = refs.merge_base(repo, main, tip, env=env)
    ours = set(_paths_in(repo, [f"{tip} {fork}"], env)) if fork else set()
    return bool(ours) and ours <= set(_paths_in(repo, states, env))


def _adds_nothing(repo: Path, commit: str, state: str, found: list[str], env: Env) -> bool:
    merged = trees.merge(repo, _with_parents(repo, state, found, env), commit, env)
    return merged == trees.Merge(refs.tree_of(repo, state, env), ())


def _with_parents(repo: Path, commit: str, parents: Sequence[str], env: Env = None) -> str:
    if not parents:
        return commit
    tree = refs.tree_of(repo, commit, env)
    return objects.internal_commit(repo, tree, [commit, *parents], "already merged", env)
