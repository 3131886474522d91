import pytest
from helpers import (
    brief,
    cli_json,
    commit,
    configure,
    deliver,
    git,
    listed,
    main_now,
    raises,
)


@pytest.fixture
def checks(repo, tmp_path):
    """The commits that `land.check` has run on. It fails on a file `bad`, or on `x` with `y`."""
    log = tmp_path / "checked"
    configure(repo, f"land.check = 'git rev-parse HEAD >> {log}; ! test -e bad -o -e x -a -e y'")
    return lambda: log.read_text().split()


def team_with(team, tasks="", **files):
    """Each agent commits its files. Those named in `tasks` deliver them for a task."""
    agents = team.add_many(files)
    for agent in agents:
        work = dict.fromkeys(files[agent.name].split(), agent.name)
        if agent.name in tasks.split():
            deliver(team, agent.name, work, "Work")
        else:
            commit(agent.worktree, work, f"Work of {agent.name}")
    return agents


def test_good_work_is_checked_once_and_main_moves_once(team, repo, checks):
    team_with(team, tasks="ana cy", ana="a", bob="b", cy="c")
    with raises(2, "unknown_agent"):
        team.land_many(["ana", "bbo"])
    moves = len(git(repo, "reflog", "main").splitlines())
    batch = team.land_many(["ana", "bob", "cy", "ANA"], squash=True)
    assert (batch.landed, batch.failed, checks()) == (("ana", "bob", "cy"), (), [batch.after])
    assert len(git(repo, "reflog", "main").splitlines()) == moves + 1
    assert [agent.task for agent in team.agents()] == ["landed", None, "landed"]
    assert team.land_many(["ana", "bob"]).after == batch.after and len(checks()) == 1


def test_the_bad_are_named_and_the_good_land(team, repo, checks):
    *_, dee, _ = team_with(team, tasks="dee", ana="x", bob="bad same", cy="same", dee="y", eve="x")
    start = git(repo, "rev-parse", "main")
    result = cli_json(repo, "land", "ana", "bob", "cy", "dee", "eve", status=1)
    assert result["landed"] == ["ana", "cy"]  # cy conflicts only with bob, who does not land.
    failed = [(failure["agent"], failure["code"]) for failure in result["failed"]]
    assert failed == [("bob", "check_failed"), ("dee", "check_failed"), ("eve", "conflict")]
    assert "dee's work merged" in result["failed"][1]["reason"] and "land.check" in brief(dee)
    assert not any("unchanged" in failure["hint"] for failure in result["failed"])
    visited = git(repo, "reflog", "--format=%H", "main").split()
    for moved_to in visited[: visited.index(start)]:
        assert moved_to in checks() and not git(repo, "ls-tree", moved_to, "bad", "y")


def test_a_merge_that_has_failed_is_checked_only_once_more(team, checks):
    team_with(team, ana="a", bob="bad")
    assert team.land_many(["ana", "bob"]).landed == ("ana",) and len(checks()) == 3


def test_check_only_runs_every_gate_and_moves_nothing(team, repo, checks):
    team_with(team, tasks="bob", ana="x", bob="y")
    before = main_now(repo), git(repo, "for-each-ref")
    assert cli_json(repo, "land", "bob", "--check-only")["paths"] == ["y"] and len(checks()) == 1
    batch = team.land_many(["ana", "bob"], check_only=True)
    assert (batch.landed, batch.failed[0].agent) == (("ana",), "bob")
    assert (main_now(repo), git(repo, "for-each-ref")) == before
    assert listed(team, "bob").task == "verified"


def test_stacked_work_lands_after_its_base_in_either_order(team):
    team_with(team, ana="a", bob="b")
    git(team.path("bob"), "merge", "-q", "ana")
    assert team.land_many(["bob", "ana"]).landed == ("bob", "ana")


def test_work_does_not_slip_past_a_check_that_the_same_batch_adds(team, repo):
    team_with(team, ana="a", bob="b")
    commit(team.path("ana"), {"agenthome.toml": "land.check = 'false'"})
    batch = team.land_many(["ana", "bob"])
    assert (batch.landed, batch.failed[0].code) == (("ana",), "untrusted")
