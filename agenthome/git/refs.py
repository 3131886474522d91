"""Branches and commits. Git is given full ref names, since a tag can shadow a short name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from agenthome.git import layout
from agenthome.git.objects import as_lines
from agenthome.git.runner import OBJECT_ID, Env, git

HEADS = "refs/heads/"
# By default git waits a tenth of a second for a locked ref, which is too short for a busy team.
LOCK_TIMEOUTS = {"core.filesRefLockTimeout": "2000", "reftable.lockTimeout": "2000"}


def resolve(repo: Path, revision: str) -> str | None:
    """The id of the commit that a revision refers to, or None."""
    args = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return git(repo, "rev-parse", *args, check=False).text or None


def resolve_user_input(repo: Path, revision: str) -> str | None:
    """Resolve what a person typed, preferring a branch to a tag of the same name."""
    return resolve(repo, HEADS + revision) or resolve(repo, revision)


def name_in(revision: str) -> str:
    """`dev`, for a revision such as `dev~2` or `dev@{1}`."""
    return re.split(r"[~^]|@\{\d", revision)[0]


def branch_names(repo: Path, revision: str) -> tuple[str, ...]:
    """The local and remote names of the branch in a revision such as `dev` or `origin/dev~2`."""
    name = name_in(revision)
    if tip(repo, name):
        name = HEADS + name
    full = git(repo, "rev-parse", "--symbolic-full-name", "--verify", "-q", name, check=False).text
    if full.startswith(HEADS):
        upstream = git(repo, "for-each-ref", "--format=%(upstream:remoteref)", full).text
        return tuple(dict.fromkeys(ref.removeprefix(HEADS) for ref in (full, upstream) if ref))
    prefixes = (f"refs/remotes/{remote}/" for remote in git(repo, "remote").lines)
    return tuple(full.removeprefix(prefix) for prefix in prefixes if full.startswith(prefix))


def tip(repo: Path, branch: str) -> str | None:
    return resolve(repo, HEADS + branch)


def unchecked_tip(repo: Path, branch: str) -> str | None:
    """Like `tip`, but this seldom runs git, and so does not notice that the commit is missing."""
    text = layout.loose_ref(repo, HEADS + branch)
    return text if text and OBJECT_ID.fullmatch(text) else tip(repo, branch)


def listing(repo: Path, *patterns: str) -> dict[str, str]:
    """The id in each ref that matches a pattern, or is below one, by the ref's full name."""
    rows = git(repo, "for-each-ref", "--format=%(refname) %(objectname)", *patterns).lines
    return dict(row.split(" ") for row in rows)


def branches(repo: Path) -> dict[str, str]:
    """Every local branch, with its tip."""
    return {ref.removeprefix(HEADS): commit for ref, commit in listing(repo, HEADS).items()}


def stashes(repo: Path) -> list[str]:
    """The stash's entries, oldest first."""
    return git(repo, "rev-list", "--walk-reflogs", "refs/stash", "--", check=False).lines[::-1]


def points_at(repo: Path, ref: str, prefix: str = HEADS) -> str | None:
    """The branch that a symbolic ref such as HEAD points to."""
    text = layout.loose_ref(repo, ref)
    target = (text or "").removeprefix("ref: ")
    # A symbolic ref is never packed. Git is still needed for one that leads to another.
    if text is None or (target != text and _may_be_symbolic(repo, target)):
        target = git(repo, "symbolic-ref", "--quiet", ref, check=False).text
    return target.removeprefix(prefix) if target.startswith(prefix) else None


def _may_be_symbolic(repo: Path, ref: str) -> bool:
    text = layout.loose_ref(repo, ref)
    return text is None or text.startswith("ref:")


def is_branch_name(repo: Path, name: str) -> bool:
    if name in ("HEAD", "@") or name.startswith("-") or "\0" in name:
        return False
    return git(repo, "check-ref-format", HEADS + name, check=False).ok


def move(repo: Path, ref: str, new: str, old: str | None, why: str) -> None:
    """Set a ref to `new`, but only if its value is still `old`.

    If `old` is "", the ref must not exist. If `old` is None, the ref is set whatever its value.
    """
    expected = () if old is None else (old,)
    options = ("--create-reflog", "-m", why)
    git(repo, "update-ref", *options, ref, new, *expected, config=LOCK_TIMEOUTS, shield=True)


def delete(repo: Path, ref: str, old: str | None = None) -> None:
    # Every deletion locks packed-refs, and git's default wait is too short for a busy team.
    timeouts = {**LOCK_TIMEOUTS, "core.packedRefsTimeout": "20000"}
    git(repo, "update-ref", "-d", ref, *([old] if old else []), config=timeouts, shield=True)


def distances(repo: Path, commits: Collection[str], main: str) -> dict[str, tuple[int, int]]:
    """How far each commit is ahead of main and behind it. The history is walked only once."""
    tips = list(dict.fromkeys([main, *commits]))
    shared = git(repo, "merge-base", "--octopus", *tips, check=False).lines if tips[1:] else tips
    stdin = as_lines([*tips, *(f"^{commit}" for commit in shared)])
    # Each commit gets a bit mask of the tips that can reach it; main is the lowest bit.
    # Git lists children before their parents, so one pass is enough.
    reach = defaultdict(int, {commit: 1 << number for number, commit in enumerate(tips)})
    tally: Counter[int] = Counter()
    for row in git(repo, "rev-list", "--topo-order", "--parents", "--stdin", stdin=stdin).lines:
        commit, *parents = row.split(" ")
        tally[reach[commit]] += 1
        for parent in parents:
            reach[parent] |= reach[commit]

    def count(has: int, lacks: int) -> int:
        return sum(total for bits, total in tally.items() if bits & has and not bits & lacks)

    return {tip: (count(1 << n, 1), count(1, 1 << n)) for n, tip in enumerate(tips)}


def is_ancestor(repo: Path, commit: str, of: str) -> bool:
    if commit == of:
        return True
    return git(repo, "merge-base", "--is-ancestor", commit, of, check=False).ok


def merge_base(repo: Path, commit: str, *others: str, env: Env = None) -> str | None:
    """The merge base of `commit` and a hypothetical merge of all the `others`."""
    return next(iter(merge_bases(repo, commit, *others, env=env)), None)


def merge_bases(repo: Path, *commits: str, env: Env = None) -> list[str]:
    """There are several if each side has merged a part of the other."""
    return git(repo, "merge-base", "--all", *commits, env=env, check=False, about=commits).lines


def tree_of(repo: Path, commit: str, env: Env = None) -> str:
    return git(repo, "rev-parse", f"{commit}^{{tree}}", env=env).text
