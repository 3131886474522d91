import os
from itertools import count

import pytest
from helpers import commit, configure, raises, said, sh, tree, write
from victim import killed_at


@pytest.fixture
def role(team):
    return team.new_blueprint("team") / "profiles/developer"


def test_an_agent_keeps_what_it_was_made_with_until_refreshed(team, role):
    ana = team.add("ana")
    write(ana.home, {"NOTES.md": "mine", ".agents/skills/mine/SKILL.md": "mine"})
    write(role, {"instructions.md": "# New\n", "skills/new/SKILL.md": "new"})
    (role / "skills/catch-up/SKILL.md").unlink()
    before = tree(ana.home)
    assert team.add("ana").steps == () and team.refresh(dry_run=True)[0].steps
    assert tree(ana.home) == before
    team.refresh()
    assert (ana.home / "AGENTS.md").read_text().startswith("# New")
    assert sorted(os.listdir(ana.home / ".agents/skills")) == ["mine", "new"]
    assert (ana.home / "NOTES.md").exists() and team.refresh()[0].steps == ()


def test_it_follows_tracks_main_and_never_moves_the_home(team, repo, role):
    ana = team.add("ana")
    commit(repo, {"agenthome.toml": 'homes_dir = "../elsewhere"'})
    for flag in (True, False):
        write(role, {"profile.toml": f"tracks_main = {str(flag).lower()}"})
        (agent,) = team.refresh(["ana"])
        assert (agent.home, agent.tracks_main) == (ana.home, flag)
        assert (ana.home / "work-main").is_symlink() == flag


def test_hand_edits_stop_it_and_force_keeps_a_copy(team, role, tmp_path):
    ana = team.add("ana")
    write(ana.home, {"AGENTS.md": "by hand"})
    (ana.home / ".agents").rename(tmp_path / "linked")
    (ana.home / ".agents").symlink_to(tmp_path / "linked")
    write(role, {"skills/catch-up/SKILL.md": "new"})
    outside = tree(tmp_path / "linked")
    with raises(3, "hand_edited", "AGENTS.md", ".agents", "--force"):
        team.refresh()
    team.refresh(force=True)
    assert [path.read_text() for path in ana.home.glob("scratch/*/AGENTS.md")] == ["by hand"]
    assert (ana.home / ".agents/skills/catch-up/SKILL.md").read_text() == "new"
    assert tree(tmp_path / "linked") == outside


def test_a_killed_refresh_converges(team, repo, role):
    ana = team.add("ana")
    for boundary in count(1):
        flag = "true" if boundary % 2 else "false"
        write(role, {"instructions.md": f"v{boundary}", "profile.toml": f"tracks_main = {flag}"})
        killed = killed_at(repo, boundary, "refresh", "ana")
        team.refresh()
        assert (ana.home / "AGENTS.md").read_text().startswith(f"v{boundary}")
        assert team.doctor().ok
        if not killed:
            break


@pytest.mark.parametrize("has_list_of_copies", [True, False], ids=["current", "first release"])
def test_changed_included_files_are_brought_unless_edited(team, repo, events, has_list_of_copies):
    names = ("same.log", "changed.log", "edited.log", "by-setup.log")
    write(repo, {".worktreeinclude": "*.log", **dict.fromkeys(names, "old")})
    configure(repo, "hooks.setup = 'echo >> by-setup.log'")
    ana = team.add("ana")
    if not has_list_of_copies:
        next(repo.glob(".git/agenthome/state/*/included.json")).unlink()
    write(ana.worktree, {"edited.log": "the agent's"})
    assert team.refresh()[0].steps == ()
    write(repo, dict.fromkeys((*names[1:], "new.log"), "newer"))
    assert team.refresh()[0].steps == ("copy included files",)
    contents = [(ana.worktree / name).read_text() for name in (*names, "new.log")]
    assert contents == ["old", "newer", "the agent's", "old\n", "newer"]
    assert "by-setup.log, edited.log" in said(events, "warning") and team.refresh()[0].steps == ()


def test_narrower_paths_apply_even_if_the_refresh_is_killed(team, repo, role):
    profile = role / "profile.toml"
    rest = profile.read_text()
    profile.write_text(f'allowed_write = ["src/", "docs/"]\n{rest}')
    ana = team.add("ana")
    profile.write_text(f'allowed_write = ["docs/"]\n{rest}')
    assert killed_at(repo, 2, "refresh", "ana")  # Just after the record is saved.
    assert "own lease" in sh(ana.worktree, "echo 2 > src/app.py; git commit -am x", status=1).stderr
