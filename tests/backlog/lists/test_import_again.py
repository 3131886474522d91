"""A list that changes between imports, and lists that share their ids."""

import pytest
import scripted_worker
from helpers import need, said, write
from runs import starts


@pytest.fixture
def load(team, repo):
    def load(*lines, name="plan/tasks.md"):
        boxes = (f"- {line}" if line.startswith("[") else f"- [ ] {line}" for line in lines)
        write(repo.parent, {name: "\n".join(boxes)})
        return team.import_tasks(f"../{name}")

    return load


def queue(team):
    queued = (task for task in team.tasks() if task.state == "queued")
    return [(task.id, task.goal.partition("\n")[0], *task.after) for task in queued]


def test_a_ticked_item_satisfies_a_task_that_was_added_after_it(team, load):
    load("1.1 Cart", "1.2 Search")
    team.add_task("Mine", id="mine", after=["1-1"])
    load("[x] 1.1 Cart", "1.2 Search")
    assert team.task("1.1").state == "closed" and team.task("mine").waits_for == ()


def test_ticking_removing_and_bringing_back(team, load):
    load("T001 Cart", "T002 Search", "T003 Login", "T004 Pay")
    result = load("T001 Cart", "[x] T002 Search", "T004 Pay")
    assert (result.added, result.updated) == ((), ("T004",))
    assert (result.closed, result.dropped) == (("T002",), ("T003",))
    assert queue(team) == [("T001", "Cart"), ("T004", "Pay", "T001")]
    team.drop_task("T001")
    assert load("T001 Cart", "T002 Search", "T003 Login", "T004 Pay").added == ()
    assert [task.state for task in team.tasks()] == ["dropped", "queued", "queued", "queued"]
    team.drop_task("T002")
    assert load("T001 Cart", "T002 Search", "T003 Login", "T004 Pay").updated == ()


def test_items_that_are_inserted_renumbered_or_swapped(team, load):
    load("1. Cart", "2. Pay")
    assert load("1. Cart", "2. Search", "3. Pay").added == ("2_2",)
    assert queue(team) == [("1", "Cart"), ("2_2", "Search", "1"), ("2", "Pay", "2_2")]
    assert load("1. Pay", "2. Search by name", "3. Cart").added == ()
    assert queue(team) == [("2", "Pay"), ("2_2", "Search by name", "2"), ("1", "Cart", "2_2")]


def test_items_with_no_ids(team, load):
    load("Add a cart", "Test it", "Add a serch box", "Test it")
    result = load("Log in", "[x] Add a cart", "Test it", "Add a search box", "Test it")
    assert (result.added, result.closed) == (("log-in",), ("add-a-cart",))
    assert [row[1] for row in queue(team)] == ["Log in", "Test it", "Add a search box", "Test it"]


@pytest.mark.parametrize("label", ["", "1. "])
def test_a_new_item_is_not_taken_for_a_finished_one(team, load, label):
    (login,) = load(f"{label}Add a login page").added
    team.close_task(login)
    assert load(f"{label}add a login page.").added == ()
    load(f"{label}Add a logout page")
    assert [row[1] for row in queue(team)] == ["Add a logout page"]
    assert "login" in team.task(login).goal


def test_lists_with_the_same_ids_stay_apart(team, repo, load, events):
    cart, search = (("T001 Set up", "T002 Test", f"T003 {last}") for last in ("Cart", "Search"))
    load(*cart)
    before = team.tasks()
    assert load(*search, name="search/tasks.md").added == tuple(f"search-T00{n}" for n in "123")
    assert team.tasks()[:3] == before and "start with search-" in said(events, "note")
    assert team.task("search-T002").after == ("search-T001",)
    assert load(*cart, name="copy.md").unchanged == ("T001", "T002", "T003")
    (repo.parent / "search/tasks.md").unlink()
    assert load(*search, "T004 Index", name="moved.md").added == ("search-T004",)


def test_a_new_plan_in_the_same_file(team, load):
    load("US-001 Add a cart", "US-002 Take payments")
    assert load("US-001 Log each retry", "US-002 Write a guide").added == (
        "plan-US-001",
        "plan-US-002",
    )
    assert load("US-001 Add a cart", "US-002 Take payments").unchanged == ("US-001", "US-002")
    assert len(queue(team)) == 4


def test_what_was_added_to_a_task_stays(team, repo, load):
    team.add_task("First", id="first")
    load("T001 Cart")
    write(repo, {"more.toml": '[[task]]\nid="T001"\ngoal="Cart"\nchecks=["make"]\nafter=["first"]'})
    team.import_tasks("more.toml")
    load("T001 A big cart")
    assert queue(team)[1] == ("T001", "A big cart", "first") and team.task("T001").checks == (
        "make",
    )


def test_an_import_that_was_cut_off_is_finished(team, repo, load):
    load("T001 Cart", "T002 Pay")
    (repo / ".git/agenthome/tasks/t002.json").unlink()
    assert load("T001 Cart", "T002 Pay").added == ("T002",)


def test_a_secret_in_a_title_is_not_stored(team, repo, ana, load):
    team.set_secret("ana", "KEY", "hunter2hunter2")
    assert load("Use hunter2hunter2").added
    assert (
        "hunter2" not in str(team.tasks()) + (repo / ".git/agenthome/task-lists.json").read_text()
    )


def test_a_list_that_changes_after_a_run(team, repo, tmp_path, load, events):
    need("tmux")
    log = scripted_worker.install(repo, tmp_path)
    cart, pay, first, last = (f"{n}\n  *: work {n}.txt" for n in ("Cart", "Pay", "Start", "Ship"))
    load(f"1.1 {cart}", f"1.2 {pay}")
    team.run()
    assert starts(log) == ["run-1-1-1", "run-1-2-1"]
    assert load(f"[x] 1.1 {cart}", f"1.2 {pay}").unchanged == ("1-2",)
    assert load(f"1.1 {first}", f"[x] 1.2 {cart}", f"1.3 {pay}", f"1.4 {last}").added == (
        "1-1_2",
        "1-4",
    )
    assert queue(team) == [("1-1_2", "Start"), ("1-4", "Ship", "1-1_2", "1-2")]
    assert "not changed" not in said(events, "warning")
    assert load("1.3 Pay by card\n  *: lie", "1.2 Something else").added == ("1-2_2",)
    assert "not changed, since work has begun or is done: 1-2" in said(events, "warning")
