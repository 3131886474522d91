"""How often a land runs git. Unlike a time, that count is the same on every machine."""

import pytest
from helpers import commit, deliver


@pytest.fixture
def gits_of_a_land(team, tmp_path, monkeypatch):
    def land(**options):
        trace = tmp_path / "trace"
        trace.write_text("")
        with monkeypatch.context() as patch:
            patch.setenv("GIT_TRACE2_EVENT", str(trace))
            assert team.land("ana", **options).paths == ("src/new.py",)
        return [row for row in trace.read_text().splitlines() if '"event":"start"' in row]

    return land


def looks_at(worktree, gits):
    return sum('"status"' in row and str(worktree) in row for row in gits)


def test_a_land_under_a_lease_starts_at_most_41_gits(team, repo, leased, ana, gits_of_a_land):
    deliver(team, "ana", {"src/new.py": "x"}, "Add a file", outputs=["worktree/src/new.py"])
    commit(repo, {"other": "x"})
    gits = gits_of_a_land()
    assert len(gits) <= 41 and looks_at(ana.worktree, gits) == 1


def test_a_land_looks_at_the_worktree_again_only_after_checks(team, leased, ana, gits_of_a_land):
    deliver(team, "ana", {"src/new.py": "x"}, "Add a file", checks=["true"])
    assert looks_at(ana.worktree, gits_of_a_land(dry_run=True)) == 1
    assert looks_at(ana.worktree, gits_of_a_land()) == 2
