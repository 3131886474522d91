"""Where new homes go."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import cli, cli_as_user, configure, git, homes_of, make_repo, raises, said, write

from agenthome import Team


def data_folder():
    return Path(os.environ["HOME"], ".local/share/agenthome/homes")


def add(repo, name="ana"):
    events = []
    return Team.open(repo, progress=events.append).add(name).home, said(events, "note")


def test_git_clean_in_the_checkout_leaves_the_homes(team, repo, events):
    write(repo, {"package.json": "{}"})
    ana = team.add("ana")
    write(ana.worktree, {"draft.txt": "idea"})
    assert ana.home == homes_of(repo) / "ana" and said(events, "warning") == ""
    assert git(repo, "status", "--porcelain", "--ignored") == "?? package.json"
    git(repo, "clean", "-qffdx")
    assert (ana.worktree / "draft.txt").read_text() == "idea"
    assert team.doctor().problems == ()
    assert [agent.name for agent in Team.open(homes_of(repo)).agents()] == ["ana"]


def test_the_setting_gives_the_old_place_and_homes_stay_when_it_goes(team, repo):
    configure(repo, 'homes_dir = "agents/instances"')
    assert team.add("ana").home == repo / "agents/instances/ana"
    configure(repo, "")
    assert team.add("bob").home == homes_of(repo) / "bob"
    assert team.path("ana") == repo / "agents/instances/ana/worktree"
    assert git(repo, "status", "--porcelain") == ""


def test_inside_another_checkout_they_go_in_the_data_folder(repo):
    inner = make_repo(repo / "vendor/lib")
    home, note = add(inner)
    assert home.parents[1] == data_folder() and f"inside the checkout {repo}" in note
    assert add(inner, "bob")[0].parent == home.parent
    assert Team.open(home.parent).path("bob") == home.parent / "bob/worktree"


def test_if_the_parent_cannot_be_written_they_go_in_the_data_folder(tmp_path):
    repo = make_repo(tmp_path / "locked/project")
    repo.parent.chmod(0o555)
    done = cli_as_user(repo, "team", "add", "ana")
    assert (
        f"note: homes go in {data_folder()}" in done.stderr and "cannot be written" in done.stderr
    )
    assert Team.open(repo).path("ana").is_relative_to(data_folder())


def test_repos_of_one_name_do_not_share_a_data_folder(repo):
    homes = {add(make_repo(repo / folder / "lib"))[0] for folder in ("a", "b")}
    assert len(homes) == 2


@pytest.mark.parametrize("content", [{"notes.txt": "mine"}, {".git": "gitdir: elsewhere"}, None])
def test_a_folder_of_that_name_with_another_use_is_left_alone(repo, content):
    write(homes_of(repo), content) if content else homes_of(repo).write_text("a file")
    home, note = add(repo)
    assert home.is_relative_to(data_folder()) and "in use for something else" in note


def test_a_users_file_among_the_homes_does_not_move_the_next(team, repo, ana):
    write(homes_of(repo), {"notes.txt": "mine"})
    team.retire("ana")
    assert add(repo, "bob") == (homes_of(repo) / "bob", "")


@pytest.mark.parametrize("is_retired", [False, True])
def test_a_bare_repo_beside_its_namesake_gets_a_folder_of_its_own(team, repo, ana, is_retired):
    if is_retired:  # It could be restored there.
        team.retire("ana")
    git(repo.parent, "clone", "-q", "--bare", "--single-branch", repo, "project.git")
    home, note = add(repo.with_name("project.git"))
    assert home.is_relative_to(data_folder()) and "another repo's homes" in note
    assert add(repo, "bob")[0] == homes_of(repo) / "bob"


def test_a_new_clone_at_the_same_path_does_not_inherit_the_homes(repo, ana):
    write(ana.worktree, {"draft.txt": "idea"})
    homes = {ana.home}
    for _ in range(2):
        shutil.rmtree(repo)
        homes.add(add(make_repo(repo))[0])
    assert len(homes) == 3 and (ana.worktree / "draft.txt").exists()


def test_after_a_rename_the_folder_leads_to_the_repo_whose_homes_it_has(repo, ana):
    renamed = repo.rename(repo.with_name("renamed"))
    add(make_repo(repo))
    with raises(2, "unknown_agent"):
        Team.open(homes_of(repo)).path("ana")
    Team.open(renamed).doctor(fix=True)
    assert Team.open(homes_of(repo)).path("ana") == ana.worktree


def test_a_copy_of_the_repo_alone_is_told_that_the_homes_stay(repo, ana):
    copy = Team.open(shutil.copytree(repo, repo.with_name("copy"), symlinks=True))
    assert "stays with the original" in copy.doctor(fix=True).problems[0].message
    copy.retire("ana", force=True)
    assert Team.open(repo).doctor().problems == ()


def test_two_clones_with_one_committed_folder_do_not_share_it(team, repo):
    configure(repo, 'homes_dir = "../project-agents"')
    git(repo.parent, "clone", "-q", repo, "second")
    assert team.add("ana").home == homes_of(repo) / "ana"
    home, note = add(repo.with_name("second"))
    assert home == repo.with_name("second-agents") / "ana" and "another repo's homes" in note


def test_from_outside_a_repos_own_folder_is_read_from_its_top(repo, tmp_path):
    configure(repo, 'homes_dir = "../homes"')
    desk = tmp_path / "desk/deep"
    desk.mkdir(parents=True)
    Team.open(repo).add("bob")
    cli(desk, "team", "add", "ana", "--repo", repo)
    assert Team.open(desk).path("ana") == tmp_path / "homes/ana/worktree"
    assert [agent.name for agent in Team.open(desk).retire_all()] == ["ana"]
