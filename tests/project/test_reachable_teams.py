"""A command never acts on another repo's agent of the same name."""

import pytest
from helpers import (
    as_agent,
    cli,
    cli_json,
    commit,
    configure,
    git,
    listed,
    make_repo,
    need,
    raises,
    sh,
)

from agenthome import Team


@pytest.fixture
def other(tmp_path):
    return make_repo(tmp_path / "other")


@pytest.fixture
def desk(tmp_path, repo, other):
    """A folder from which each of two repos has got an ana."""
    desk = tmp_path / "desk"
    desk.mkdir()
    cli(desk, "team", "add", "ana", "--repo", repo)
    cli(desk, "team", "add", "ana", "--repo", other, "--home", "other-ana")
    return desk


def test_a_name_that_two_repos_have_is_refused(desk, repo, other):
    for folder in (repo, other):
        commit(Team.open(folder).path("ana"), {"new.txt": "new\n"})
    for command in (
        *("land ana", "land ana ana", "diff ana", "sync ana", "review approve ana"),
        *("team retire ana --force", "team path ana", "team down ana", "lease reset ana"),
        *("task assign ana --goal x", "task wait ana", "secret list ana", "submit ana"),
    ):
        refused = cli(desk, *command.split(), status=2).stderr
        assert "several teams" in refused and str(repo) in refused and str(other) in refused
    cli(desk, "-C", other, "land", "ana")
    assert (other / "new.txt").exists() and not (repo / "new.txt").exists()


@pytest.mark.parametrize(
    ("command", "done", "failed"),
    [("team up --dry-run", "agents", "not_started"), ("sync --all", "synced", "failed")],
)
def test_a_batch_reports_on_both_agents_of_one_name(desk, repo, other, command, done, failed):
    def outcome():
        answer = cli_json(desk, *command.split(), status=3)
        return len(answer[done]), [failure["code"] for failure in answer[failed]]

    need("tmux")
    for folder in (repo, other):
        configure(folder, "runtimes.claude-code.command = ['true']")
    sh(Team.open(other).path("ana"), "git switch -c side")
    assert outcome() == (1, ["off_branch"])
    sh(Team.open(repo).path("ana"), "git switch -c side")
    assert outcome() == (0, ["off_branch", "off_branch"])


def test_restoring_counts_the_retired_and_other_commands_mean_the_live_one(desk, repo, other):
    team = Team.open(desk)
    Team.open(other).retire("ana")
    assert team.path("ana") == Team.open(repo).path("ana")
    with raises(2, "ambiguous"):
        team.restore("ana")
    team.retire("ana")
    with raises(2, "ambiguous"):
        team.restore("ana")


def test_each_name_of_a_batch_is_looked_up(desk, repo, other):
    cli(desk, "team", "add", "bob", "--repo", repo)
    cli(desk, "team", "add", "cora", "--repo", other)
    with raises(2, "ambiguous"):
        Team.open(desk).land_many(["bob", "ana"])
    with raises(2, "several_repos"):
        Team.open(desk).land_many(["bob", "cora"])


def test_an_agent_in_its_namesakes_worktree_does_not_speak_for_it(team, ana, other):
    theirs = Team.open(other)
    theirs.add("ana")
    for each in (team, theirs):
        each.assign("ana", "Work")
    for command in ("task done", "task block --reason why", "whoami"):
        script = f"cd {theirs.path('ana')}; agenthome {command}"
        assert "of another team" in as_agent(team, "ana", script, status=2).stderr
    assert listed(theirs, "ana").task == listed(team, "ana").task == "assigned"


def test_a_lead_in_another_repos_checkout_must_say_which_ana_it_means(team, ana, other):
    team.add("cora", "coordinator")
    commit(Team.open(other).add("ana").worktree, {"new.txt": "new\n"})
    before = git(other, "rev-parse", "main")
    assert (
        "several teams"
        in as_agent(team, "cora", f"cd {other}; agenthome land ana", status=2).stderr
    )
    assert git(other, "rev-parse", "main") == before
    as_agent(team, "cora", f"agenthome -C {other} land ana")
    assert (other / "new.txt").exists()
