"""Refs are read from their files where that is safe. The answer must be git's own."""

import pytest
from helpers import commit, git, git_version, make_repo, sh

from agenthome.git import refs

LAYOUTS = {
    "loose": "",
    "packed": "git pack-refs --all",
    "packed, then moved": "git pack-refs --all; git commit -q --allow-empty -m on",
    "detached": "git switch -q --detach",
    "unborn": "git checkout -q --orphan none",
    "a branch that names another": """git branch -f side HEAD~1
        git symbolic-ref refs/heads/alias refs/heads/side
        git symbolic-ref HEAD refs/heads/alias""",
    "saved with CRLF": r"[ -d .git/reftable ] || printf 'ref: refs/heads/side\r\n' > .git/HEAD",
    "HEAD as a link": "git -c core.preferSymlinkRefs=true symbolic-ref HEAD refs/heads/side",
}


@pytest.mark.parametrize("storage", ["files", "reftable"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tip_and_the_current_branch_are_what_git_says(tmp_path, layout, storage):
    if storage == "reftable" and git_version() < (2, 45):
        pytest.skip("this git has no reftable; CI also runs one that has")
    options = ["--ref-format=reftable"] if storage == "reftable" else []
    repo, linked = make_repo(tmp_path / "repo", "-b", "main", *options), tmp_path / "linked"
    commit(repo, {"second": "x"})
    git(repo, "branch", "side")
    git(repo, "worktree", "add", "-q", "-b", "team/ana", linked, "HEAD~1")
    sh(repo, LAYOUTS[layout])
    names = ("main", "side", "alias", "team/ana", "team", "none")
    tips = [git(repo, "rev-parse", "-q", "--verify", f"refs/heads/{n}", status=None) for n in names]
    for where in (repo, repo / ".git", repo / "src", linked):
        assert refs.points_at(where, "HEAD") == (git(where, "branch", "--show-current") or None)
        assert [refs.unchecked_tip(where, name) for name in names] == [tip or None for tip in tips]
