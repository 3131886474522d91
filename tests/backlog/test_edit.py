import pytest
from helpers import as_agent, cli, cli_json, deliver, raises, said, saved_forms, write

from agenthome.backlog import definition

BACKLOG = """
[[task]]
id = "cart"
goal = "Add a cart, with prices in €"
after = ["catalog"]
outputs = ["worktree/src/cart.py"]
checks = ["pytest -q"]
allow = ["src/"]
race = 2

[[task]]
id = "catalog"
goal = "Add a catalog"

[[task]]
goal = "Write the docs"
"""


@pytest.fixture
def load(team, repo):
    def load(text, **options):
        write(repo.parent, {"backlog.toml": text})
        return team.import_tasks("../backlog.toml", **options)

    return load


def test_importing_again_adds_nothing_twice(team, load):
    assert len(load(BACKLOG, dry_run=True).added) == 3 and team.tasks() == []
    ids, tasks = load(BACKLOG).added, team.tasks()
    assert ids[:2] == ("cart", "catalog") and ids[2].startswith("write-the-docs-")
    assert (tasks[0].state, tasks[0].reason, tasks[0].race) == ("queued", "it waits for catalog", 2)
    for saved in saved_forms(BACKLOG).values():
        assert load(saved).unchanged == ids and team.tasks() == tasks
    assert team.add_task("Write the docs").id == ids[2]
    assert load(BACKLOG.replace("pytest -q", "make")).updated == ("cart",)
    assert [task.checks for task in team.tasks()] == [("make",), (), ()]


@pytest.mark.parametrize(
    ("extra", "code", "words"),
    [
        ('goal = "x"\ncheck = ["y"]', "invalid_file", "Did you mean 'checks'"),
        ('id = "x"', "invalid_file", "task 4: 'goal' is missing"),
        ('goal = " "', "usage", "task 4"),
        ('goal = "x"\nafter = ["kart"]', "unknown_task", "Did you mean 'cart'"),
        ('goal = "x"\nid = "x"\nafter = ["x"]', "cycle", "'x' waits for itself"),
        ('goal = "x"\nid = "Cart"', "duplicate_task", "twice"),
        ('goal = "x"\nid = "../x"', "invalid_name", "cannot be the id"),
        ('goal = "x"\nrace = 0', "usage", "1 to 16"),
        ('goal = "x"\noutputs = ["../x"]', "invalid_output", "task 4"),
        ('goal = "x"\nallow = ["../x"]', "invalid_pattern", "task 4"),
        ('goal = "x"\nprofile = "developr"', "unknown_profile", "developer"),
        pytest.param('goal = "x"\n[[task]]\n' * 10_000, "too_many_tasks", "10,000", id="too many"),
    ],
)
def test_one_bad_task_keeps_them_all_out(team, load, extra, code, words):
    with raises(2, code, words):
        load(f"{BACKLOG}\n[[task]]\n{extra}")
    assert team.tasks() == []


def test_an_import_cannot_close_a_cycle_with_earlier_tasks(load):
    load(BACKLOG)
    with raises(2, "cycle", "cart", "catalog"):
        load('[[task]]\nid = "catalog"\ngoal = "x"\nafter = ["cart"]')


def test_a_full_backlog_in_one_long_chain(team, load, monkeypatch):
    monkeypatch.setattr(definition, "MAX_TASKS", 1200)  # That is beyond Python's recursion limit.
    rows = (f'[[task]]\nid = "t{n + 1}"\ngoal = "x"\nafter = ["t{n}"]' for n in range(1199))
    team.add_task("First", id="t0")
    assert len(load("\n".join(rows)).added) == 1199 and len(team.tasks()) == 1200
    with raises(2, "too_many_tasks"):
        team.add_task("One more")


def test_an_output_that_could_never_be_delivered_gets_a_warning(team, events):
    team.add_task(
        "x", id="a", outputs=["src/a", "worktree/src/b", "worktree/tests/c"], allow=["tests/"]
    )
    assert said(events, "warning").splitlines() == [
        "a: the output worktree/src/a is outside its `allow` paths",
        "a: the output worktree/src/b is outside its `allow` paths",
    ]


def test_drop_and_retry(team, load, events):
    load(BACKLOG)
    assert team.drop_task("catalog").state == "dropped" and "cannot start: cart" in said(
        events, "warning"
    )
    load(BACKLOG)
    assert team.task("cart").reason == "it waits for catalog (dropped)"
    assert team.retry_task("catalog").state == "queued"
    with raises(2, "unknown_task", "Did you mean 'catalog'"):
        team.drop_task("catalogue")
    with raises(3, "task_exists"):
        team.add_task("Another goal", id="cart")


def test_assigned_tasks_are_in_the_same_list(team, repo, ana):
    cli(repo, "task", "add", "--goal", "Later \x1b[31m", "--id", "later")
    deliver(team, "ana", {"a": "a"}, "Now", checks=["echo wrong; false"])
    report = team.verify("ana")
    later, now = cli_json(repo, "task", "list")["tasks"]
    assert (later["state"], now["state"], now["agent"], now["attempts"]) == (
        "queued",
        "failed",
        "ana",
        1,
    )
    assert "wrong" in now["reason"] and team.task(now["id"]).history[0].report == report.path
    assert "Later \\x1b[31m" in cli(repo, "task", "list").stdout
    with raises(2, "not_in_backlog"):
        team.retry_task(now["id"])
    assert team.drop_task(now["id"]).state == "cancelled"


def test_a_worker_cannot_change_the_backlog_and_secrets_stay_out_of_it(team, ana):
    team.set_secret("ana", "TOKEN", "s3cret-value")
    assert team.add_task("Use s3cret-value").goal == "Use [ana's TOKEN]"
    with raises(2, "usage", "secret"):
        team.add_task("x", checks=["curl s3cret-value"])
    for words in ("add --goal x", f"drop {team.tasks()[0].id}"):
        assert (
            "may not change the backlog"
            in as_agent(team, "ana", f"agenthome task {words}", status=3).stderr
        )
