import os

from helpers import (
    cli,
    configure,
)


def test_the_environment_is_an_allow_list(team, repo, ana, monkeypatch):
    configure(repo, "pass_env = ['DATABASE_URL']")
    passed = ("DATABASE_URL", "HTTPS_PROXY", "SSH_AUTH_SOCK", "ANTHROPIC_API_KEY")
    held_back = (
        "AWS_SECRET_ACCESS_KEY",
        "VIRTUAL_ENV",
        "OPENAI_API_KEY",
        "GIT_DIR",
        "AGENTHOME_MAIN",
    )
    for name in passed + held_back:
        monkeypatch.setenv(name, "value")
    env = dict(
        line.split("=", 1) for line in cli(repo, "exec", "ana", "--", "env").stdout.splitlines()
    )
    assert [name for name in passed + held_back if name in env] == list(passed)
    assert (env["AGENTHOME_NAME"], env["AGENTHOME_BRANCH"]) == ("ana", "ana")
    assert (env["AGENTHOME_HOME"], env["AGENTHOME_WORKTREE"]) == (str(ana.home), env["PWD"])
    assert env["AGENTHOME_PORT"] == str(ana.port) and env["HOME"] == os.environ["HOME"]
    assert not any(os.path.exists(f"{folder}/../pyvenv.cfg") for folder in env["PATH"].split(":"))
    team.add("cora", "coordinator")
    assert team.command("cora", ["env"]).env["AGENTHOME_MAIN"] == str(repo)
    assert cli(repo, "exec", "ana", "--", "agenthome", "whoami").stdout.startswith("ana")
