import os
import sys

import pytest
from helpers import (
    cli_process,
    run,
    sh,
    slow_except,
)

import agenthome


def test_path_version_and_completion(repo, ana, tmp_path):
    assert cli_process(tmp_path, "-C", repo, "team", "path", "ANA").stdout == f"{ana.worktree}\n"
    assert cli_process(repo, "team", "path", "ana", "--home").stdout == f"{ana.home}\n"
    assert cli_process(repo, "--version").stdout == f"agenthome {agenthome.__version__}\n"
    for typed, offered in (("te", "team"), ("team retire a", "ana"), ("lan", "land")):
        words = {"COMP_WORDS": f"agenthome {typed}", "COMP_CWORD": str(len(typed.split()))}
        env = {**os.environ, **words, "_AGENTHOME_COMPLETE": "complete_bash"}
        assert cli_process(repo, env=env).stdout.split() == [offered]


def test_team_path_imports_nothing_heavy(repo, ana):
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome", "team", "path", "ana")
    imported = {line.split("|")[-1].strip() for line in run(repo, *argv).stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"git", "rich", "filelock", "yaml", "psutil", "tomlkit"}


def test_no_other_command_imports_a_front_end(repo, ana):
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome", "whoami")
    imported = {line.split("|")[-1].strip() for line in run(ana.home, *argv).stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"textual", "mcp", "asyncio"}


@pytest.mark.git_facing
@pytest.mark.parametrize("closed", slow_except([">&-", ">&- 2>&-", "<&- >&- 2>&-"], "<&- >&- 2>&-"))
def test_a_command_finishes_with_its_streams_closed(team, repo, closed):
    assert (
        sh(repo, f"agenthome team add ana {closed}; agenthome team path ana {closed}").stderr == ""
    )
    assert [agent.state for agent in team.agents()] == ["ready"]
