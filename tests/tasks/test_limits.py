"""How large a goal and TASK.md may be."""

import json
import tracemalloc
from contextlib import contextmanager

import pytest
from helpers import assert_only, brief, cli, deliver, raises, sh, write

from agenthome import Team
from agenthome.results.tasks import Finding
from agenthome.tasks import feedback

LARGEST = "é" * 50_000
TOO_LARGE = LARGEST + "x"
HUGE = "word " * 1_400_000 + "end"


def size_of_brief(agent):
    return (agent.home / "TASK.md").stat().st_size


@contextmanager
def using_at_most(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


def store_goal(repo, task_id, goal):
    """As an earlier release did, which had no limit."""
    path = repo / f".git/agenthome/tasks/{task_id.lower()}.json"
    task = json.loads(path.read_text())
    task["spec"]["goal"] = goal
    path.write_text(json.dumps(task))


def test_the_largest_goal_is_taken_whole(team, repo, ana):
    cli(repo, "task", "assign", "ana", "--goal", "-", input=LARGEST + "\n")
    assert LARGEST in brief(ana) and team.add_task(LARGEST).goal == LARGEST


@pytest.mark.parametrize("command", ["new", "task add", "task assign ana"])
def test_a_larger_goal_is_refused_however_it_is_given(team, repo, ana, tmp_path, command):
    write(tmp_path, {"large": TOO_LARGE, "huge": HUGE})
    words, option = command.split(), [] if command == "new" else ["--goal"]
    refusals = [
        cli(repo, *words, *option, TOO_LARGE, status=2),
        cli(repo, *words, "--goal-file", tmp_path / "large", status=2),
        cli(repo, *words, "--goal-file", tmp_path / "huge", status=2),
        sh(repo, f"yes | agenthome {' '.join([*words, *option])} -", status=2, timeout=60),
    ]
    for refusal in refusals:
        assert "goal is larger than 100 kB" in refusal.stderr and "Shorten it" in refusal.stderr
    assert team.tasks() == [] and not (ana.home / "TASK.md").exists()
    assert_only(repo, "ana")


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.toml", f'[[task]]\ngoal = "a"\n[[task]]\ngoal = "{TOO_LARGE}"', "task 2"),
        ("a.json", json.dumps([{"goal": "a"}, {"goal": TOO_LARGE}]), "task 2"),
        ("a.jsonl", json.dumps({"id": 1, "title": "Large", "description": LARGEST}), "'Large'"),
        ("a.md", f"- [ ] Small\n- [ ] Large\n\n  {LARGEST}", "'Large'"),
        ("a.md", f"- [ ] Parent\n\n  {LARGEST}\n\n  - [ ] Child", "parents' text"),
    ],
    ids=["toml", "json", "jsonl", "markdown", "parent"],
)
def test_an_import_names_the_task_that_is_too_large(team, tmp_path, name, text, place):
    write(tmp_path, {name: text})
    with raises(2, "usage", "100 kB", place):
        team.import_tasks(tmp_path / name)
    assert team.tasks() == []


def test_a_huge_goal_in_toml_is_refused_in_little_memory(team, tmp_path):
    write(tmp_path, {"a.toml": f'[[task]]\ngoal = """{HUGE[:1_000_000]}"""'})
    with using_at_most(20_000_000), raises(2, "usage", "100 kB"):
        team.import_tasks(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"checks": [TOO_LARGE]}, "a check is larger than 100 kB"),
        ({"checks": [":"] * 100_000}, "1 MB"),
        ({"outputs": ["o" * 200] * 5000}, "1 MB"),
        ({"allow": [HUGE]}, "1 MB"),
    ],
)
def test_checks_and_paths_must_fit_the_brief(team, repo, ana, task, words):
    for way_in in (team.new, team.add_task, lambda goal, **task: team.assign("ana", goal, **task)):
        with raises(2, "usage", words):
            way_in("Small", **task)
    assert team.tasks() == []
    assert_only(repo, "ana")


def test_a_long_note_is_refused_and_signals_nothing(team, ana):
    task = team.assign("ana", "Small")
    with raises(2, "usage", "10,000 characters", "reports/"):
        Team.open(ana.home).done("x" * 10_001)
    assert team.task(task.id).state == "assigned"


def test_findings_never_grow_the_brief_past_its_limit(team, ana):
    deliver(team, "ana", {"a": "a"}, LARGEST)
    agent = team._teams().here.agent("ana")
    for large in ([HUGE], ["é" * 5000] * 300):
        findings = [Finding("review", False, "see this", text) for text in ("short", *large)]
        feedback.fail(agent, findings)
        assert size_of_brief(ana) <= 1_000_000
        assert all(text in brief(ana) for text in (LARGEST, "short", "TASK-failure-in-full.md"))
        assert large[-1] in (ana.home / "scratch/TASK-failure-in-full.md").read_text()
    deliver(team, "ana", {"a": "b"})
    assert team.verify("ana").ok and "left out" not in brief(ana)


def test_work_goes_back_though_the_agent_has_filled_its_brief(team, ana):
    deliver(team, "ana", {"a": "a"}, "Small")
    write(ana.home, {"TASK.md": HUGE})
    team.reject("ana", "It is wrong")
    assert brief(ana).startswith(HUGE) and "TASK-failure-in-full.md" in brief(ana)
    assert "It is wrong" in (ana.home / "scratch/TASK-failure-in-full.md").read_text()


def test_a_larger_goal_from_an_earlier_release_opens_whole_and_lists_cheaply(team, repo):
    store_goal(repo, team.add_task("Small", id="old").id, HUGE)
    assert team.task("old").goal == HUGE and HUGE in cli(repo, "task", "show", "old").stdout
    with using_at_most(5 * len(HUGE)):
        assert "word word" in cli(repo, "task", "list").stdout


def test_a_reviewer_can_read_all_of_such_a_goal(team, repo, ana):
    deliver(team, "ana", {"a": "a"}, "Small")
    store_goal(repo, team.tasks()[0].id, HUGE)
    bob = team.add("bob")
    team.request_review("ana", by="bob")
    assert size_of_brief(bob) <= 1_000_000
    assert "agenthome review approve ana" in brief(bob) and "TASK-in-full.md" in brief(bob)
    assert HUGE in (bob.home / "scratch/TASK-in-full.md").read_text()
