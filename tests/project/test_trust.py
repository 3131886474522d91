import pytest
from helpers import (
    cli,
    cli_json,
    configure,
    git,
    make_repo,
    raises,
    write,
)

from agenthome import Team


@pytest.mark.parametrize(
    "setting",
    ["[hooks]\nsetup = 'true'", "runtime = 'x'\n[runtimes.x]\ncommand = ['true']"],
)
def test_nothing_is_made_until_the_content_is_trusted(team, repo, setting):
    configure(repo, setting, trust=False)
    assert "agenthome trust" in cli(repo, "team", "add", "ana", status=3).stderr
    assert not (repo.parent / "project-agents").exists()
    assert not cli_json(repo, "trust", "--dry-run")["trusted"]
    assert "true" in cli(repo, "trust").stdout
    digest = cli_json(repo, "trust")["digest"]
    configure(repo, f"# A comment is no change.\nspares = 0\n{setting}", trust=False)
    ana = team.add("ana")
    configure(repo, setting.replace("true", "false"), trust=False)
    cli(repo, "trust", "--expect", digest, status=3)
    assert "only a person" in cli(ana.home, "trust", status=3).stderr
    with raises(3, "untrusted"):
        team.add("bob")


def test_a_clone_is_not_trusted_and_the_users_own_settings_need_no_trust(repo, tmp_path):
    configure(repo, "pass_env = ['A']")
    git(tmp_path, "clone", repo, "clone")
    clone = Team.open(tmp_path / "clone")
    clone.add("ana")
    with raises(3, "untrusted", "pass_env"):
        clone.command("ana", ["true"])
    write(tmp_path, {"user/.config/agenthome/agenthome.toml": "[hooks]\nsetup = 'touch ran'"})
    assert (Team.open(make_repo(tmp_path / "plain")).add("ana").worktree / "ran").exists()
