"""The gates that need the agent's own reflog and submodules also work when it is on a host."""

import pytest
from helpers import commit, raises

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


def test_a_one_sided_rebase_and_squashed_markers_are_refused(box, team, repo, out):
    team.add("ana", host="box")
    mine = out("echo mine > README.md; git commit -qam Mine; git rev-parse HEAD").strip()
    landed = commit(repo, {"README.md": "theirs\n"})
    team.add("bob", host="box")  # This takes main there.
    out("git rebase -X theirs main")
    with raises(1, "undoes_work", landed[:10]):
        team.land("ana", dry_run=True)
    out(f"git reset --hard {mine}; git merge main || git commit -am Merge")
    out("git reset --soft main; git commit -m Squashed")
    with raises(1, "incomplete_work", "README.md"):
        team.land("ana")
    out("echo 'theirs and mine' > README.md; git commit -qam Both")
    assert team.land("ana").paths == ("README.md",)
