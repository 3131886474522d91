import os

import pytest
from helpers import commit, make_repo, script, sh, write

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import launch
from agenthome.sessions.runtimes.base import LaunchMode

FOLDERS = {"claude-code": ".claude", "codex": ".codex"}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("claude", "codex"):
        script(tmp_path / "bin" / name, "")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def is_skipped(repo):
    command = launch.prepare(Context(locate.locate(repo)).agent("ana"), LaunchMode()).command
    return "CLAUDE_CODE_SANDBOXED" in command.env or "trust_level" in " ".join(command.argv)


def add_confined(repo, team, runtime):
    ana = team.add("ana", runtime=runtime)
    if not launch.prepare(Context(locate.locate(repo)).agent("ana"), LaunchMode()).confined_by:
        pytest.skip("no sandbox can run here")
    assert is_skipped(repo)
    return ana


@pytest.mark.parametrize("runtime", FOLDERS)
def test_files_that_the_commit_does_not_list_count_too(tmp_path, repo, team, runtime):
    ana, file = add_confined(repo, team, runtime), f"src/{FOLDERS[runtime]}/skills/a/SKILL.md"
    write(ana.worktree, {file: ""})  # As a sandbox leaves them.
    assert is_skipped(repo)
    write(ana.worktree, {file: "Run this."})
    assert not is_skipped(repo)
    (ana.worktree / file).unlink()
    commit(lib := make_repo(tmp_path / "lib"), {file: "Run this."})
    sh(ana.worktree, f"git submodule -q add {lib} lib")
    assert not is_skipped(repo)


def test_codex_asks_about_settings_in_the_home(repo, team):
    ana = add_confined(repo, team, "codex")
    write(ana.home, {".codex/config.toml": "[mcp_servers.a]\ncommand = 'true'"})
    assert not is_skipped(repo)
