import shutil

from helpers import cli, cli_json, configure, make_repo, raises, sh

from agenthome import Team


def test_commands_work_in_the_homes_folder_even_when_it_is_empty(team, repo, tmp_path):
    configure(repo, "homes_dir = '../homes'")
    team.add("ana")
    homes = tmp_path / "homes"
    cli(homes, "team", "retire", "ana")
    assert cli_json(homes, "team", "add", "bob")["agents"][0]["worktree"] == f"{homes}/bob/worktree"
    (homes / "notes").mkdir()
    assert [agent.name for agent in Team.open(homes / "notes").agents()] == ["bob"]


def test_a_folder_that_two_repos_share_is_not_guessed_at(team, repo, tmp_path):
    other = make_repo(tmp_path / "other")
    for project, name in ((repo, "ana"), (other, "bob")):
        configure(project, "homes_dir = '../homes'")
        Team.open(project).add(name)
    with raises(2, "several_repos"):
        Team.open(tmp_path / "homes")
    assert Team.open(tmp_path / "homes/bob").whoami().name == "bob"


def test_whoami_in_work_main_and_in_a_copy(team, tmp_path):
    cora = team.add("cora", "coordinator")
    assert sh(cora.home, "cd work-main; agenthome whoami").stdout.startswith("cora (coordinator)")
    shutil.copytree(cora.home, tmp_path / "copy", symlinks=True)
    assert "moved or copied" in cli(tmp_path / "copy", "whoami", status=3).stderr
