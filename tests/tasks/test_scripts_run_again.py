from concurrent.futures import ThreadPoolExecutor

from helpers import cli_json, deliver, git, raises, said, write

from agenthome import Team


def test_the_same_assignment_is_one_task_until_it_is_over(repo, team, ana):
    def assign(_=None):
        return cli_json(repo, "task", "assign", "ana", "--goal", "Do it", "--output", "a.txt")

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(assign, range(3))
    write(ana.worktree, {"a.txt": "half done"})
    assert [*others, assign()] == [first] * 3
    with raises(3, "task_open"):
        team.assign("ana", "Do it")
    deliver(team, "ana", {"a.txt": "a"})
    assert team.verify("ana").ok and assign() == first and len(team.tasks()) == 1
    team.land("ana")
    assert assign()["task"] != first["task"]


def test_an_adopted_agents_first_task_takes_over_its_changes(tmp_path, repo, team):
    git(repo, "worktree", "add", "-q", tmp_path / "ana")
    write(tmp_path / "ana", {"a.txt": "begun"})
    team.adopt(tmp_path / "ana")
    assert team.assign("ana", "Finish it").state == "assigned"
    team.cancel("ana")
    with raises(3, "uncommitted", "a.txt"):
        team.assign("ana", "Do something else")


def test_a_verified_report_can_be_asked_for_again(team, ana):
    first = team.assign("ana", "Audit it", outputs=["reports/audit.md"])
    write(ana.home, {"reports/audit.md": "Fine."})
    Team.open(ana.home).done()
    assert team.verify("ana").ok
    assert team.assign("ana", "Audit it", outputs=["reports/audit.md"]).id != first.id


def test_waiting_for_any_passes_over_work_that_has_landed(team):
    both = [agent.name for agent in team.add_many(["ana", "bob"])]
    team.assign("bob", "Add b")
    deliver(team, "ana", {"a.txt": "a"}, "Add a")
    team.land("ana")
    waited = team.wait(both, any=True, timeout=0)
    assert (waited.ok, waited.delivered, waited.pending) == (False, (), ("bob",))
    team.retire("ana")
    deliver(team, "bob", {"b.txt": "b"})
    assert team.wait(both, any=True).delivered == ("bob",)
    team.land("bob")
    assert team.wait(both).delivered == ("ana", "bob")
    with raises(2, "no_task", "has landed"):
        team.wait(both, any=True)
    with raises(2, "unknown_agent"):
        team.wait(["cy"])


def test_an_output_is_in_the_worktree_unless_it_names_a_folder_of_the_home(team, ana, events):
    meant = {
        "src/x.py": "worktree/src/x.py",
        "./new.txt": "worktree/new.txt",
        "worktree/b.py": "worktree/b.py",
        "reports/a.md": "reports/a.md",
        "scratch/b": "scratch/b",
        f"{ana.home}/notes.md": "notes.md",
        f"{ana.worktree}/reports/c.md": "worktree/reports/c.md",
    }
    assert team.assign("ana", "Do it", outputs=meant).outputs == tuple(meant.values())
    assert team.add_task("Do it", outputs=["src/x.py"]).outputs == ("worktree/src/x.py",)
    assert said(events, "warning") == ""
