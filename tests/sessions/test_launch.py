"""What a launch would run. The tests in `real_runtimes/` show that the runtimes accept it."""

import json
import os
from pathlib import Path

import pytest
from helpers import configure, raises, script, write

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import conversation, launch, messages
from agenthome.sessions.runtimes.base import LaunchMode

PROGRAMS = ("claude", "codex", "gemini", "opencode", "pi")
UNCONFINED = "runtimes.claude-code.confine = false"


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in PROGRAMS:
        script(tmp_path / "bin" / name, "exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def planned(repo, name="ana"):
    context = Context(locate.locate(repo))
    return launch.prepare(context.agent(name), LaunchMode()).command


def claude_permissions(repo, name):
    argv = planned(repo, name).argv
    with open(argv[argv.index("--settings") + 1]) as file:
        return json.load(file)["permissions"]


@pytest.mark.parametrize(
    ("table", "folder", "is_configured"),
    [
        ("start_in = 'home'", "ana", True),
        ("command = ['claude', '--model', 'x']", "ana", False),
        ("command = ['claude', '--model', 'x']\nstart_in = 'worktree'", "worktree", True),
    ],
)
def test_where_a_runtime_starts_and_whether_it_gets_our_flags(
    repo, ana, table, folder, is_configured
):
    configure(repo, f"[runtimes.claude-code]\n{table}")
    command = planned(repo)
    assert (command.cwd.name, "--settings" in command.argv) == (folder, is_configured)


def test_start_in_is_checked(team, repo):
    configure(repo, "[runtimes.mine]\nstart_in = 'home'")
    with raises(2, "invalid_file", "'mine' has no command"):
        team.add("ana", runtime="mine")
    write(repo, {"agenthome.toml": "[runtimes.codex]\nstart_in = 'work'"})
    with raises(2, "invalid_file", "'runtimes.codex.start_in' must be 'worktree' or 'home'"):
        team.add("ana")


def test_unconfined_only_a_lead_may_land_unasked_and_nobody_may_exec(team, repo):
    configure(repo, UNCONFINED)
    team.add_many(["ana", "cora@coordinator"])
    team.assign("ana", "x", checks=["make 2>&1 | grep 'a;b' && (true)"])
    worker, lead = (claude_permissions(repo, name) for name in ("ana", "cora"))
    assert "Bash(agenthome land *)" in set(lead["allow"]) - set(worker["allow"])
    assert {"Bash(make 2>&1)", "Bash(grep 'a;b')", r"Bash(\(true\))"} < set(worker["allow"])
    assert lead["ask"] == [
        f"Bash(agenthome {w} *)" for w in ("exec", "gc", "secret", "submit", "run")
    ]
    assert "defaultMode" not in lead


def test_allow_commands_needs_trust_and_a_command(team, repo, ana):
    configure(repo, "allow_commands = ['curl *']", trust=False)
    write(repo.parent, {"user/.config/agenthome/agenthome.toml": UNCONFINED})
    with raises(3, "untrusted", "allow_commands"):
        planned(repo)
    write(repo, {"agenthome.toml": "allow_commands = ['*']"})
    with raises(2, "invalid_file", "names no command"):
        team.trust()


def test_an_agent_does_not_inherit_its_coordinators_opencode_plugin(team, repo, monkeypatch):
    team.add_many(["ana=opencode", "cora@coordinator=opencode"])
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"plugin": ["mine"]}')
    inherited = planned(repo, "cora").env["OPENCODE_CONFIG_CONTENT"]
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", inherited)
    mine, own = json.loads(planned(repo).env["OPENCODE_CONFIG_CONTENT"])["plugin"]
    assert mine == "mine" and "/ana/" in own


@pytest.mark.parametrize("trust", ["TRUST_FOLDER", "DO_NOT_TRUST"])
def test_gemini_trusts_the_home_only_if_it_trusts_the_checkout(team, repo, tmp_path, trust):
    ana = team.add("ana", runtime="gemini")
    entries = {str(tmp_path): "TRUST_FOLDER", str(repo): trust}
    write(tmp_path, {"user/.gemini/trustedFolders.json": json.dumps(entries)})
    given = planned(repo).env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
    assert bool(given and str(ana.home) in Path(given).read_text()) == (trust == "TRUST_FOLDER")


@pytest.mark.parametrize("runtime", ["gemini", "opencode"])
def test_a_resume_queues_one_reminder_ahead_of_messages(team, repo, runtime):
    team.add("ana", runtime=runtime)
    team.assign("ana", "Add it")
    team.send("ana", "Do not go on")
    context = Context(locate.locate(repo))
    agent = context.agent("ana")
    conversation.remember(agent, "earlier")
    for _ in range(2):
        assert launch.prepare(agent, LaunchMode(resume=True)).prompt is None
    reminder, message = messages.queued(agent)
    assert reminder.text.startswith("You were restarted") and message.text == "Do not go on"
