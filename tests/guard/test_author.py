"""An agent is the author of the commits that it makes, and a person of theirs."""

import shutil
import sys

import pytest
from helpers import as_agent, configure, git, make_repo, sh, shell_of, unpack_sample, write

from agenthome import Team

COMMIT = "git commit -q --allow-empty -m x && git log -1 --format='%an <%ae>'"
LEAD, ANA = "Lead <lead@example.com>\n", "ana <ana@agenthome.invalid>\n"


@pytest.mark.parametrize(
    ("profile", "settings"),
    [("developer", ""), ("coordinator", ""), ("developer", "guard = false")],
)
def test_the_author_is_whoever_runs_git(team, repo, tmp_path, profile, settings):
    git(repo, "submodule", "add", make_repo(tmp_path / "dependency"), "dep")
    configure(repo, settings)
    ana = team.add("ana", profile)
    as_ana = shell_of(team, "ana")
    for folder in (".", "dep"):
        assert sh(ana.worktree / folder, COMMIT).stdout == LEAD
        assert as_ana(f"cd {folder}; {COMMIT}").stdout == ANA
    assert as_ana(f"{shutil.which('git')} {COMMIT.removeprefix('git')}").stdout == ANA
    in_a_test = "git init -q made; cd made; git config user.name Test"
    assert as_ana(f"{in_a_test}; {COMMIT}").stdout == "Test <lead@example.com>\n"


def test_a_coordinator_commits_in_work_main_as_its_lead(team):
    cora = team.add("cora", "coordinator")
    assert as_agent(team, "cora", f"cd {cora.work_main}; {COMMIT}").stdout == LEAD


def test_the_author_and_the_guard_outlast_a_tool_that_drops_their_variable(team, repo, ana):
    as_ana = shell_of(team, "ana")
    for drop in ("unset GIT_CONFIG_PARAMETERS", """GIT_CONFIG_PARAMETERS="'a.b=c'" """):
        assert as_ana(f"{drop}; {COMMIT}").stdout == ANA
        assert "may not" in as_ana(f"{drop}; cd {repo}; {COMMIT}", status=1).stderr


def test_after_a_restore(team, ana):
    team.retire("ana")
    team.restore("ana")
    assert (sh(ana.worktree, COMMIT).stdout, as_agent(team, "ana", COMMIT).stdout) == (LEAD, ANA)


@pytest.mark.parametrize(
    "update",
    [
        lambda team: team.doctor(fix=True),
        Team.refresh,
        lambda team: team.open_command("ana", shell=True),
    ],
    ids=["doctor", "refresh", "open"],
)
def test_a_home_from_an_earlier_release(tmp_path, update):
    repo = unpack_sample("format-2/project.tar.gz", tmp_path)
    write(repo, {".git/agenthome/python": f"{sys.executable}\n"})
    team = Team.open(repo)
    team.trust()
    assert sh(team.path("ana"), COMMIT).stdout == ANA
    update(team)
    assert sh(team.path("ana"), COMMIT).stdout == LEAD
    assert as_agent(team, "ana", COMMIT).stdout == ANA
