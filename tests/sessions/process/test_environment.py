import json
import os

import pytest
from helpers import (
    as_agent,
    cli,
    commit,
    configure,
    need,
    said,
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


def test_toolchain_locations_pass_and_held_back_keys_are_named(team, repo, events, monkeypatch):
    need("tmux")
    for name in ("JAVA_HOME", "CARGO_TARGET_DIR", "ACME_API_KEY", "OWN_TOKEN", "KEYBOARD"):
        monkeypatch.setenv(name, "a-value")
    team.add_many(["ana=shell", "bob=shell"])
    assert team.command("ana", ["true"]).env.keys() & {"JAVA_HOME", "CARGO_TARGET_DIR"} == {
        "JAVA_HOME"
    }
    configure(repo, "pass_env = ['OWN_*']")
    team.up(dry_run=True)
    assert said(events, "note") == (
        "not passed to ana, bob: ACME_API_KEY. List any that an agent needs in `pass_env`"
    )


@pytest.mark.slow
def test_each_agent_has_its_own_compose_project_and_an_older_one_keeps_its_name(team, repo):
    need("docker-compose")
    commit(repo, {"compose.yaml": "services:\n  db:\n    image: postgres\n"})
    older, *_ = team.add_many(["older", "Ana_1", "bob"])
    (older.home / ".agenthome/compose.json").unlink()

    def project(name):
        return json.loads(as_agent(team, name, "docker-compose config --format json").stdout)[
            "name"
        ]

    names = [project(name) for name in ("older", "Ana_1", "bob")]
    assert names[0] == "worktree" and len(set(names)) == 3
    team.retire("bob")
    team.restore("bob")
    assert project("bob") == names[2]
