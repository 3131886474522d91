"""How often a land runs git. Unlike a time, that count is the same on every machine."""

import pytest
from helpers import cli_process, commit, deliver, git


@pytest.mark.git_facing
@pytest.mark.parametrize("has_main_moved", [False, True])
def test_a_land_under_a_lease_starts_at_most_35_gits(
    team, repo, leased, tmp_path, monkeypatch, has_main_moved
):
    team.add("ana")
    deliver(team, "ana", {"src/new.py": "x"}, "Add a file", outputs=["worktree/src/new.py"])
    if has_main_moved:
        commit(repo, {"other": "x"})
    with monkeypatch.context() as patch:
        patch.setenv("GIT_TRACE2_EVENT", str(tmp_path / "trace"))
        cli_process(repo, "land", "ana")
    assert git(repo, "show", "main:src/new.py") == "x"
    assert 0 < (tmp_path / "trace").read_text().count('"event":"start"') <= 35
