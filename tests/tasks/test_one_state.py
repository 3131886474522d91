"""Every view gives a task the same id and the same state, whatever is done to it."""

import random
from contextlib import closing, suppress

import pytest
from helpers import (
    brief,
    cli_json,
    commit,
    deliver,
    git,
    listed,
    raises,
    sh,
    signal,
    slow_except,
    write,
)

from agenthome import AgenthomeError, Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import reviews
from agenthome.util.text import now

# The states that the last event about a task allows. Any judged work may have become stale.
AFTER_EVENT = {
    "assigned": {"assigned"},
    "blocked": {"blocked"},
    "delivered": {"delivered"},
    "verified": {"verified", "stale", "blocked"},
    "failed": {"failed", "stale", "assigned", "blocked"},
    "submitted": {"submitted", "stale", "blocked"},
    "landed": {"landed"},
    "cancelled": {"cancelled"},
}


def commands(team, repo, ana):
    def work():
        commit(ana.worktree, {"src/out.py": git(ana.worktree, "rev-parse", "HEAD")})

    return {
        "work": (4, work),
        "done": (5, lambda: signal(ana)),
        "block": (1, lambda: Team.open(ana.home).block("Which?")),
        "send": (1, lambda: team.send("ana", "This one")),
        "verify": (4, lambda: team.verify("ana")),
        "reject": (2, lambda: team.reject("ana", "No")),
        "approve": (2, lambda: team.approve("ana")),
        "submit": (1, lambda: team.submit("ana")),
        "land": (1, lambda: team.land("ana")),
        "merge": (1, lambda: git(repo, "merge", "--ff-only", "ana")),
        "cancel": (0.3, lambda: team.cancel("ana")),
        "move": (0.5, lambda: (team.retire("ana", force=True), team.restore("ana"))),
    }


def assert_views_agree(team, repo, task_id, done):
    (task,) = team.tasks()
    shown = cli_json(repo, "task", "show", task_id)
    assert (task.id, shown["id"]) == (task_id, task_id)
    states = {task.state, shown["state"], task.history[0].state}
    assert states | {listed(team, "ana").task or "cancelled"} == {task.state}, done
    events = [event for event in team.events() if event.task]
    assert {event.task for event in events} == {task_id}
    if not {"approve", "send", "merge"} & set(done):  # These log no event of the task.
        assert task.state in AFTER_EVENT[events[-1].kind], done
    return task.state


@pytest.mark.parametrize("seed", slow_except(range(4), 0, 1))
def test_every_view_agrees_after_any_command(team, repo, origin, ana, seed):
    chance, choices, done = random.Random(seed), commands(team, repo, ana), []
    task_id = team.assign("ana", "Write it", outputs=["worktree/src/out.py"]).id
    weights = [weight for weight, _ in choices.values()]
    for name in chance.choices(list(choices), weights, k=20):
        with suppress(AgenthomeError):
            choices[name][1]()
        done.append(name)
        state = assert_views_agree(team, repo, task_id, done)
    with closing(team.watch()) as overviews:
        overview = next(overview for overview in overviews if overview.tasks)
    assert {overview.tasks[0].state, overview.agents[0].task or "cancelled"} == {state}


@pytest.mark.parametrize("before", ["delivered", "verified"])
def test_an_approval_takes_back_a_rejection(team, ana, before):
    deliver(team, "ana", {"src/a.py": "1"}, "Write it")
    if before == "verified":
        team.verify("ana")
    team.reject("ana", "No")
    assert listed(team, "ana").task == "failed" and "last delivery failed" in brief(ana)
    team.approve("ana")
    assert listed(team, "ana").task == before and "last delivery failed" not in brief(ana)


def test_an_approval_does_not_take_back_a_failed_check(team, ana):
    deliver(team, "ana", {"src/a.py": "1"}, "Write it", checks=["false"])
    team.verify("ana")
    team.reject("ana", "No")
    team.approve("ana")
    assert listed(team, "ana").task == "failed" and "last delivery failed" in brief(ana)


def test_an_approval_that_a_confined_reviewer_left_takes_back_its_rejection(team, repo, ana):
    tip, rex = deliver(team, "ana", {"src/a.py": "1"}, "one"), team.add("rex")
    reviewer, author = map(Context(locate.locate(repo)).agent, (rex.name, ana.name))
    team.verify("ana")
    reviews.leave_for_lead(reviewer, author.id, reviews.Decision(now(), tip, "rex", False, "No"))
    with raises(1, "rejected"):
        team.land("ana")
    assert listed(team, "ana").task == "failed"
    reviews.leave_for_lead(reviewer, author.id, reviews.Decision(now(), tip, "rex", True, ""))
    assert listed(team, "ana").task == states(team)["one"] == "verified"
    assert team.wait(["ana"], timeout=0).ok
    team.assign("ana", "two")
    assert states(team) == {"one": "verified", "two": "assigned"}


def test_a_task_keeps_its_state_when_its_agent_retires(team, ana):
    deliver(team, "ana", {"src/a.py": "1"}, "one")
    team.retire("ana", force=True)
    assert [(task.state, task.reason) for task in team.tasks()] == [
        ("delivered", "ana has retired")
    ]


@pytest.fixture
def first(team, ana):
    """The id of a verified task that has not landed."""
    deliver(team, "ana", {"src/one.py": "good"}, "one", checks=["grep -q good src/one.py"])
    return team.verify("ana").task


def states(team):
    return {task.goal: task.state for task in team.tasks()}


@pytest.mark.parametrize("squash", [False, True])
def test_unlanded_tasks_land_together(team, ana, first, squash):
    deliver(team, "ana", {"src/two.py": "2"}, "two")
    assert "grep -q good" in brief(ana) and states(team) == {"one": "verified", "two": "delivered"}
    team.land("ana", squash=squash)
    assert states(team) == {"one": "landed", "two": "landed"}
    landed = [event.task for event in team.events() if event.kind == "landed"]
    assert landed == [task.id for task in team.tasks()]


@pytest.mark.parametrize("merge", ["merge ana", "merge --squash ana; git commit -m squashed"])
def test_verified_work_that_is_merged_by_hand_has_landed(team, repo, ana, first, merge):
    sh(repo, f"git {merge}")
    commit(ana.worktree, {"src/later.py": "x"})
    assert listed(team, "ana").task == team.task(first).state == "landed"
    assert not team.cancel("ana") and not (ana.home / "TASK.md").exists()
    with raises(3, "task_done", "already landed"):
        team.drop_task(first)
    assert [event.task for event in team.events() if event.kind == "landed"] == [first]


@pytest.mark.parametrize("is_judged", [False, True])
def test_a_merge_by_hand_does_not_excuse_a_later_delivery(team, repo, ana, first, is_judged):
    good = git(ana.worktree, "rev-parse", "HEAD")
    commit(ana.worktree, {"src/one.py": "broken"})
    signal(ana)
    if is_judged:
        team.verify("ana")
    git(repo, "merge", "--ff-only", good)
    assert team.task(first).state == ("failed" if is_judged else "delivered")
    assert not team.verify("ana").ok
    with raises(1, "task_failed", "grep -q good"):
        team.land("ana")


def test_an_agents_name_in_place_of_an_id_gets_the_id_as_a_hint(team, first):
    with pytest.raises(AgenthomeError) as raised:
        team.task("ana")
    assert first in raised.value.hint


def test_later_work_must_keep_an_earlier_tasks_outputs(team, ana):
    deliver(team, "ana", {"src/one.py": "1"}, "one", outputs=["worktree/src/one.py"])
    team.verify("ana")
    team.assign("ana", "two")
    sh(ana.worktree, "git mv src/one.py src/two.py; git commit -m two")
    assert "its output worktree/src/one.py is gone" in signal(ana).missing[0]
    with raises(1, "task_failed", "agenthome task drop"):
        team.land("ana")


def test_later_work_must_pass_an_earlier_tasks_checks_until_that_is_dropped(team, first):
    deliver(team, "ana", {"src/one.py": "broken"}, "two")
    with raises(1, "task_failed", f"agenthome task drop {first}"):
        team.land("ana")
    team.drop_task(first)
    team.land("ana")
    assert states(team) == {"one": "cancelled", "two": "landed"}


def test_cancelling_the_later_task_leaves_the_earlier_one_in_force(team, ana, first):
    deliver(team, "ana", {"src/one.py": "broken"}, "two")
    team.cancel("ana")
    assert (listed(team, "ana").goal, listed(team, "ana").task) == ("one", "stale")
    with raises(1, "task_failed", "grep -q good"):
        team.land("ana")


def test_an_earlier_task_whose_commits_are_gone_is_not_called_landed(team, ana):
    deliver(team, "ana", {"src/one.py": "1"}, "one")
    team.verify("ana")
    team.assign("ana", "two")
    git(ana.worktree, "reset", "--hard", "main")
    deliver(team, "ana", {"src/two.py": "2"})
    team.land("ana")
    assert states(team) == {"one": "cancelled", "two": "landed"}


def test_a_reset_leaves_an_earlier_task_that_was_merged_by_hand(team, repo, first):
    team.assign("ana", "two")
    git(repo, "merge", "ana")
    team.reset_lease("ana")
    assert states(team) == {"one": "landed", "two": "assigned"}


def test_a_reset_cancels_the_earlier_tasks(team, first):
    team.assign("ana", "two")
    team.reset_lease("ana")
    assert states(team) == {"one": "cancelled", "two": "assigned"}


def test_a_task_that_only_wrote_a_report_ends_when_its_agent_goes_on(team, ana):
    team.assign("ana", "one", checks=["test ! -e src/two.py"])
    write(ana.home, {"reports/a.md": "found"})
    signal(ana)
    team.verify("ana")
    deliver(team, "ana", {"src/two.py": "2"}, "two")
    team.land("ana")
    assert states(team) == {"one": "verified", "two": "landed"}


def test_tasks_that_are_submitted_together_land_together(team, origin, first):
    deliver(team, "ana", {"src/two.py": "2"}, "two")
    branch = team.submit("ana").branch
    team.assign("ana", "three")
    assert states(team) == {"one": "submitted", "two": "submitted", "three": "assigned"}
    git(origin, "branch", "--force", "main", branch)
    team.pull()
    assert states(team) == {"one": "landed", "two": "landed", "three": "assigned"}
