import os
import shutil

import pytest
from helpers import (
    commit,
    git,
    raises,
    said,
    sh,
    write,
)


def test_restore_never_overwrites(team, ana):
    team.retire("ana")
    write(ana.home, {"mine": "x"})
    with raises(3, "home_exists"):
        team.restore("ana")
    shutil.rmtree(ana.home)
    team.add("ana", "reviewer")
    with raises(3, "agent_exists"):
        team.restore("ana")
    with raises(2, "unknown_agent"):
        team.restore("nobody")
    with raises(2, "unknown_agent", "ana"):
        team.retire("anna")


@pytest.mark.parametrize("since", ["git branch -D side", "git switch side"])
def test_a_side_branch_that_changed_is_not_taken_back(team, repo, ana, since):
    git(ana.worktree, "switch", "-c", "side")
    head = commit(ana.worktree, {"new": "x"})
    team.retire("ana")
    sh(repo, since)
    team.restore("ana")
    assert git(ana.worktree, "status", "--short", "--branch") == "## HEAD (no branch)"
    assert git(ana.worktree, "rev-parse", "HEAD") == head


def test_a_damaged_archive_is_named(team, ana, events):
    archive = team.retire("ana").archive
    os.truncate(archive / "worktree.tar", 2048)
    with raises(4, "damaged_archive"):
        team.restore("ana")
    manifest = archive / "archive.json"
    manifest.write_text(manifest.read_text().replace('"created": "', '"created": "x'))
    assert team.gc(older_than=0) == [] and "damaged" in said(events, "warning")
    assert [note.code for note in team.doctor().notes] == ["damaged_archive"]


def test_restore_points_to_an_earlier_agent_of_that_name(team, ana, events):
    first = team.retire("ana")
    team.restore("ana")
    team.retire("ana")
    assert team.restore("ana") and "earlier agent" not in said(events, "note")
    last = team.retire("ana")
    team.add("ana")
    team.retire("ana")
    team.restore("ana")
    assert first.archive != last.archive and str(last.archive) in said(events, "note")
