"""What the JSON of other tools, and our own, is taken to say."""

import json

import pytest
from helpers import raises, said, saved_forms, write


@pytest.fixture
def load(team, repo):
    def load(data, name="tasks.json"):
        if name.endswith(".jsonl") and isinstance(data, list):
            data = "\n\n".join(map(json.dumps, data))
        write(repo.parent, {name: data if isinstance(data, str | bytes) else json.dumps(data)})
        return team.import_tasks(f"../{name}")

    return load


def order(result):
    return {task.id: " ".join(task.after) for task in result.tasks}


def task(number, *needs, status="pending", **more):
    return {"id": number, "title": f"Do {number}", "status": status, "dependencies": needs, **more}


def test_named_lists_with_subtasks(load, events):
    subtasks = [task(1, status="done"), task(2, 1), task(3, "2.2"), task(4, 2)]
    master = [
        task(1),
        task(2, "1", subtasks=subtasks, details="Use a table", testStrategy="Run it"),
        task("3", 2, 99),
        task(4, status="deferred"),
        task(5, 4),
        task(6, status="cancelled", subtasks=[task(1)]),
        task(7, 6, status="in-progress"),
    ]
    result = load({"master": {"tasks": master}, "cart": {"tasks": [task(1), task(2, 1)]}})
    assert order(result) == {
        "1": "",
        "2-2": "1",
        "2-3": "2-2 1",
        "2-4": "2-2 1",
        "3": "1 2-2 2-3 2-4",
        "7": "",
        "cart-1": "",
        "cart-2": "cart-1",
    }
    assert {item.id: item.reason for item in result.skipped} == {
        "2": "it is a parent",
        "2.1": "its status is done",
        "4": "its status is deferred",
        "5": "it waits for 4, and its status is deferred",
        "6": "its status is cancelled",
        "6.1": "it is part of 6, and its status is cancelled",
    }
    assert result.tasks[1].goal.endswith("Details:\nUse a table\n\nTest strategy:\nRun it")
    assert "99 (of 3)" in said(events, "warning")


def test_stories_go_by_priority_and_their_text_is_never_a_setting(team, load):
    stories = [
        {"id": "US-001", "title": "Pay in €", "priority": 10, "passes": False},
        {"id": "US-002", "title": "Set up", "priority": 3, "passes": True},
        {"id": "US-003", "title": "Add a cart", "priority": "2", "acceptanceCriteria": ["make ok"]},
    ]
    stories[2] |= {"checks": ["touch x"], "model": "big", "race": 9}
    text = json.dumps({"project": "Shop", "userStories": stories}, indent=1, ensure_ascii=False)
    assert order(load(text)) == {"US-003": "", "US-001": "US-003"}
    first = team.task("US-003")
    assert first.goal == "Add a cart\n\nAcceptance criteria:\n- make ok\n\nChecks:\n- touch x"
    assert (first.checks, first.model, first.race) == ((), None, 1)
    for saved in saved_forms(text).values():
        assert load(saved).unchanged == ("US-003", "US-001")


def test_one_issue_on_each_line(load):
    def issue(name, kind="task", status="open", **links):
        links = [{"depends_on_id": to, "type": k.replace("_", "-")} for k, to in links.items()]
        found = {"id": name, "title": name, "issue_type": kind, "status": status}
        return found | ({"dependencies": links} if links else {})

    issues = [
        issue("s-a.2", blocks="s-a.1"),
        issue("s-a.1", related="s-c"),
        issue("s-a", "epic", blocks="s-a.2"),
        issue("s-b", parent_child="s-a", blocks="s-old"),
        issue("s-c", blocks="s-a"),
        issue("s-old", status="closed", blocks="s-c"),
        issue("s-empty", "epic"),
        issue(f"{'long-' * 10}x.1"),
    ]
    *usual, (long, _) = order(load(issues, "issues.jsonl")).items()
    assert dict(usual) == {"s-a-2": "s-a-1", "s-a-1": "", "s-b": "", "s-c": "s-a-2 s-a-1 s-b"}
    assert len(long) <= 40 and long.endswith("-x-1")


@pytest.mark.parametrize("key", [None, "task", "tasks"])
def test_our_own_shape(team, load, key):
    rows = [{"id": "a", "goal": "A", "checks": ["true"]}, {"id": "b", "goal": "B", "after": ["a"]}]
    assert order(load({key: rows} if key else rows)) == {"a": "", "b": "a"}
    assert load(rows, "tasks.jsonl").unchanged == ("a", "b") and team.task("a").checks == ("true",)


@pytest.mark.parametrize(
    ("name", "data", "code", "words"),
    [
        ("a.json", [{"goal": "a", "issue": {"number": 1, "url": "u"}}], "invalid_file", "'issue'"),
        ("a.toml", '[[task]]\ngoal="a"\nissue={number=1,url="u"}', "invalid_file", "'issue'"),
        ("a.json", {"name": "a package"}, "invalid_file", "has no list of tasks"),
        ("a.json", [task(1), 5], "invalid_file", "task 2: must be an object"),
        ("a.json", [task(1), {"id": 7}], "invalid_file", "task 7: has no title"),
        ("a.json", [task(1, 2), task(2, 1)], "cycle", "wait for each other"),
        ("a.jsonl", '{"title": "a"}\n<<<<<<< HEAD', "invalid_file", "line 2"),
        ("a.jsonl", [task(1, {"id": 1, "type": "parent-child"})], "invalid_file", "own parent"),
        ("a.txt", "- [ ] a", "invalid_file", "must end in .md"),
    ],
)
def test_a_bad_file_adds_nothing(team, load, name, data, code, words):
    with raises(2, code, words):
        load(data, name)
    assert team.tasks() == []
