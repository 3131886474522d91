import pytest
from helpers import (
    sh,
    write,
)
from leases import C

pytestmark = pytest.mark.git_facing


def test_a_commit_outside_the_lease_is_refused(leased, ana):
    write(ana.worktree, {"README.md": "x", "src/app.py": "x"})
    for command in ("git commit -am x", "git commit -m x README.md"):
        assert "README.md: outside" in sh(ana.worktree, command, status=1).stderr
    sh(
        ana.worktree,
        f"git commit -m x src; {C} -a; git checkout main README.md; git commit -m undo",
    )
