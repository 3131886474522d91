"""A run finds out the evidence, and a race prefers proven work."""

import pytest
from helpers import commit, git
from runs import starts

PROVEN = "save tests/test_a.sh 'test -e a'; work a"
TESTED = "save tests/test_a.sh true; work a"
BROKEN = "save tests/test_a.sh false; work a"


@pytest.fixture
def checked(workers, repo, tmp_path):
    """Sets up a project whose check logs the tree that it runs on. Returns a reader of that log."""

    def set_up(settings=""):
        commit(repo, {"tests/test_app.sh": "true\n"})
        log = f"git rev-parse HEAD: >> {tmp_path}/checked"
        check = f"{log}; for t in tests/test_*.sh; do sh $t || exit; done"
        workers(f"land.check = '{check}'\n{settings}")
        return lambda: (tmp_path / "checked").read_text().split()

    return set_up


def race(team, first, second):
    """Both have signalled by the time that either exits."""
    one = f"{first}; touch $LOG/one; wait_for two"
    two = f"wait_for one; {second}; touch $LOG/two"
    goal = f"*: case $AGENTHOME_NAME in *_2) {two} ;; *) {one} ;; esac"
    team.add_task(f"{goal}\nreview*: agenthome review approve run-a-1_2", id="a", race=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "winner", "evidence", "runs"),
    [
        (TESTED, PROVEN, "run-a-1_2", "proven", 5),
        (PROVEN, PROVEN, "run-a-1", "proven", 3),
        (TESTED, TESTED, "run-a-1", "tested", 3),
        (BROKEN, TESTED, "run-a-1_2", "tested", 4),
    ],
)
def test_the_best_of_the_ready_wins(checked, team, repo, first, second, winner, evidence, runs):
    trees = checked()
    race(team, first, second)
    assert team.run().ok and (repo / "a").read_text() == f"{winner}\n"
    task = team.task("a")
    assert (task.evidence, task.commit) == (evidence, git(repo, "rev-parse", "main"))
    assert [a.reason.startswith(winner) for a in task.history if a.agent != winner] == [True]
    assert len(set(trees())) == runs and team.agents() == []
    assert len(trees()) == runs + (first == BROKEN)  # Only a failed check is run again.


@pytest.mark.slow
def test_only_the_winner_is_reviewed(checked, team, tmp_path):
    checked("land.review = true")
    race(team, TESTED, PROVEN)
    assert team.run().ok and team.task("a").evidence == "proven"
    assert starts(tmp_path / "log")[2:] == ["run-a-1-review"]


@pytest.mark.slow
def test_unproven_work_uses_up_an_attempt(checked, team, tmp_path):
    checked("land.prove = true")
    team.add_task(f"1: {TESTED}\n2: {PROVEN}", id="a")
    assert team.run().ok and (team.task("a").attempts, team.task("a").evidence) == (2, "proven")
    assert "needs a test that fails without it" in (tmp_path / "log/run-a-1.md").read_text()


@pytest.mark.slow
def test_the_evidence_follows_a_pull_request(checked, team, repo, request):
    trees = checked()
    project = request.getfixturevalue("project")
    race(team, TESTED, PROVEN)
    team.run(submit=True)
    task = team.task("a")
    assert (task.state, task.evidence, task.commit, len(trees())) == (
        "submitted",
        "proven",
        None,
        5,
    )
    assert "Evidence: **proven**" in project.pull(1)["body"]
    project.merge(1, "squash")
    team.pull()
    task = team.task("a")
    assert (task.evidence, task.commit) == ("proven", git(repo, "rev-parse", "main"))
    assert git(repo, "notes", "--ref=agenthome", "show", "main").startswith("Evidence: proven")
