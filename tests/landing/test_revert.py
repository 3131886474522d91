"""`revert`, and landing the work again once it is fixed."""

import pytest
import scripted_worker
from helpers import (
    as_agent,
    brief,
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    deliver,
    git,
    listed,
    main_now,
    need,
    raises,
    said,
    script,
    sh,
    write,
)

STRATEGIES = ["merge", "rebase", "squash"]


def has(folder, *names):
    return [name for name in names if (folder / name).exists()]


def land_two_commits(team, repo, name="ana", **options):
    task = team.assign(name, "Add a and b")
    commit(team.path(name), {"a": "bad"})
    deliver(team, name, {"b": "x"})
    commit(repo, {"other": "x"})
    team.land(name, **options)
    return task.id


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("catch_up", ["true", "git merge --no-edit main", "git rebase main"])
def test_reverted_work_is_fixed_and_lands_whole(team, repo, ana, strategy, catch_up):
    task = land_two_commits(team, repo, strategy=strategy)
    before = commit(repo, {"later": "x"})
    result = cli_json(repo, "revert", "ana", "--reason", "It breaks `$(x)`")
    assert (result["task"], result["before"], result["paths"]) == (task, before, ["a", "b"])
    assert has(repo, "a", "b", "other", "later") == ["other", "later"]
    assert git(repo, "log", "-1", "--format=%P %s") == f'{before} Revert "Add a and b"'
    assert team.task(task).state == "failed" and "It breaks `$(x)`" in team.task(task).reason
    assert "Add a and b" in brief(ana) and "It breaks `$(x)`" in brief(ana)
    assert team.wait("ana", timeout=0).pending == ("ana",)
    assert team.revert(task).paths == () and git(repo, "rev-parse", "main") == result["after"]

    commit(repo, {"latest": "x"})
    sh(ana.worktree, catch_up)
    deliver(team, "ana", {"a": "good"})
    assert team.land("ana", strategy=strategy).paths == ("a", "b")
    assert (repo / "a").read_text() == "good" and team.task(task).state == "landed"
    assert team.revert(task).paths == ("a", "b")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_member_of_a_batch_is_reverted_after_it_has_retired(team, repo, strategy):
    names = ["ana", "bob", "cy"]
    for agent in team.add_many(names):
        deliver(team, agent.name, {agent.name: "x"}, f"Add {agent.name}")
    configure(repo, "land.check = 'test -e README.md'")
    team.land_many(names, strategy=strategy, retire=True)
    shown = cli(repo, "revert", "bob", "--reason", "Too slow").stdout
    assert has(repo, *names) == ["ana", "cy"] and "(tested)" in shown and "restore bob" in shown
    (task,) = (task for task in team.tasks() if task.state != "landed")
    assert task.state == "failed" and "Too slow" in task.reason
    assert f"1 open task: {task.id}" in cli(repo, "status").stdout
    cli(repo, "land", "bob", status=2)
    assert "Too slow" in brief(team.restore("bob"))
    deliver(team, "bob", {"fix": "x"})
    assert team.land("bob", strategy=strategy).paths == ("bob", "fix")


def test_a_teammate_that_had_the_work_does_not_bring_it_back(team, repo, ana):
    bob = team.add("bob")
    land_two_commits(team, repo)
    commit(bob.worktree, {"bobs": "x"})
    team.sync("bob")
    team.revert("ana")
    assert team.land("bob").paths == ("bobs",)


def test_an_agent_with_no_task_keeps_its_newer_work_too(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    team.land("ana", squash=True)
    commit(ana.worktree, {"newer": "x"})
    write(ana.worktree, {"a": "uncommitted"})
    assert team.revert("ana").goes_to == "agent"
    assert team.land("ana", commit=True).paths == ("a", "newer")


def test_a_new_agent_on_the_kept_branch_lands_all_of_it(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    team.land("ana")
    commit(ana.worktree, {"fix": "x"})
    team.retire("ana")
    team.revert("ana")
    team.add("bob", branch="ana", reuse_branch=True)
    assert team.land("bob").paths == ("a", "fix")


def test_work_that_cannot_be_put_back_at_once_does_not_land_in_part(team, repo, ana, events):
    land_two_commits(team, repo)
    commit(ana.worktree, {"README.md": "ana's"})
    commit(repo, {"README.md": "main's"})
    team.revert("ana")
    assert "not back on its branch" in said(events, "warning")
    with raises(1, "conflict", "not back on its branch"):
        team.land("ana")
    command = brief(ana).partition("first run ")[2].split("`")[1]
    sh(ana.worktree, f"{command} || echo \"main's and ana's\" > README.md; git commit -qam Merge")
    assert team.land("ana").paths == ("README.md", "a", "b")


def test_later_work_that_conflicts_is_named_and_nothing_changes(team, repo, ana):
    land_two_commits(team, repo)
    team.add("bob")
    deliver(team, "bob", {"a": "bob's"}, "Build on a")
    team.land("bob")
    commit(repo, {"b": "mine"}, "My own change")
    before = main_now(repo)
    with raises(1, "conflict", "bob's land", "Build on a", "My own change"):
        team.revert("ana")
    assert main_now(repo) == before and listed(team, "ana").task == "landed"


def test_a_revert_goes_through_the_check_and_keeps_my_edits(team, repo, ana):
    land_two_commits(team, repo)
    configure(repo, "land.check = 'test -e a'")
    write(repo, {"b": "my edit"})
    before = main_now(repo)
    with raises(3, "overlap"):
        team.revert("ana")
    assert main_now(repo) == before
    git(repo, "checkout", "b")
    with raises(1, "check_failed", "taken off main"):
        team.revert("ana")
    assert team.revert("ana", dry_run=True).paths == ("a", "b") and has(repo, "a")
    cli(ana.worktree, "revert", "ana", "--no-check", status=3)
    assert team.revert("ana", no_check=True).evidence == "untested" and not has(repo, "a")


def test_a_name_means_the_latest_land_however_often_it_is_run(team, repo, ana):
    commit(ana.worktree, {"first": "x"})
    first = team.land("ana").after
    commit(ana.worktree, {"second": "x"})
    team.land("ana")
    assert [team.revert("ANA").paths for _ in range(2)] == [("second",), ()]
    assert team.revert(first[:7]).paths == ("first",)
    with raises(2, "nothing_landed", "Did you mean 'ana'"):
        team.revert("anna")


def test_work_that_was_reverted_by_hand_still_comes_back(team, repo, ana):
    land_two_commits(team, repo)
    git(repo, "revert", "--no-edit", "-m", "1", "HEAD")
    assert team.revert("ana").paths == ()
    deliver(team, "ana", {"a": "good"})
    assert team.land("ana").paths == ("a", "b")


def test_a_land_is_found_after_main_was_rebased(team, repo, ana, origin, elsewhere):
    land_two_commits(team, repo)
    commit(elsewhere, {"theirs": "x"})
    git(elsewhere, "push", "-q")
    git(repo, "pull", "-q", "--rebase")
    assert team.revert("ana").paths == ("a", "b")
    deliver(team, "ana", {"a": "good"})
    assert team.land("ana").paths == ("a", "b")


def test_the_remotes_commits_that_came_along_stay(team, repo, origin, elsewhere):
    commit(elsewhere, {"theirs": "x"})
    sh(elsewhere, f"git push -q; git -C {repo} fetch -q")
    commit(team.add("ana", base="origin/main").worktree, {"a": "x"})
    assert team.land("ana").paths == ("a", "theirs") and team.revert("ana").paths == ("a",)
    assert team.land("ana").paths == ("a",)


@pytest.mark.parametrize("command", ["sync ana", "revert ana", "doctor --fix"])
def test_a_revert_that_is_killed_once_main_has_moved_is_finished(team, repo, ana, command):
    need("ps")
    task = land_two_commits(team, repo)
    hook = script(repo / ".git/hooks/post-merge", "kill -9 $(ps -o ppid= -p $PPID)")
    cli_process(repo, "revert", "ana", "--reason", "Bad", status=-9)
    hook.unlink()
    assert not has(repo, "a") and team.task(task).state == "landed"
    assert [problem.code for problem in team.doctor().problems] == ["unfinished_revert"]
    cli(repo, *command.split())
    assert has(ana.worktree, "a") and "Bad" in team.task(task).reason


def test_the_task_of_a_busy_agent_goes_to_a_worker_who_must_fix_it(team, repo, ana, tmp_path):
    need("tmux")
    log = scripted_worker.install(repo, tmp_path, "land.strategy = 'squash'")
    task = team.assign("ana", "Add a\n2: lie\n3: work fix").id
    deliver(team, "ana", {"a": "x"})
    team.land("ana")
    team.assign("ana", "Something else")
    assert team.revert(task, reason="Wrong price").goes_to == "backlog"
    assert team.task(task).state == "queued" and "Wrong price" in team.task(task).reason
    assert team.run().ok and has(repo, "a", "fix") == ["a", "fix"]
    assert "just as it was" in team.task(task).history[1].failures[0]
    assert "Wrong price" in (log / f"run-{task}-2.md").read_text()
    assert listed(team, "ana").task == "assigned" and not git(repo, "rev-list", "--merges", "main")


def test_a_revert_is_submitted_to_a_remote_on_no_forge(team, repo, ana, origin, elsewhere):
    def squash(branch):
        sh(elsewhere, f"git pull -q; git merge --squash origin/{branch}; git commit -m x; git push")
        team.pull()

    deliver(team, "ana", {"a": "bad", "b": "x"}, "Add a and b")
    squash(team.submit("ana").branch)
    branches = {team.revert("ana", submit=True, reason=why).remote_branch for why in "xy"}
    assert has(repo, "a") and listed(team, "ana").task == "landed"
    squash(*branches)
    assert not has(repo, "a") and listed(team, "ana").task == "failed"
    deliver(team, "ana", {"a": "good"})
    squash(team.submit("ana").branch)
    assert has(repo, "a", "b") == ["a", "b"] and listed(team, "ana").task == "landed"


@pytest.mark.slow
@pytest.mark.parametrize("style", STRATEGIES)
def test_a_pull_request_on_a_protected_main_is_reverted(project, team, repo, ana, tmp_path, style):
    team.assign("ana", "Add a and b")
    commit(ana.worktree, {"a": "bad"})
    deliver(team, "ana", {"b": "x"})
    team.submit("ana")
    project.change_main(tmp_path / "theirs", {"other": "x"})
    project.merge(1, style)
    team.pull()
    for _ in range(2):
        assert team.revert("ana", submit=True, reason="Closes #1").pull_request.number == 2
    assert project.pull(2)["title"] == 'Revert "Add a and b"'
    project.merge(2, style)
    team.pull()
    assert has(repo, "a", "b", "other") == ["other"] and "Closes #1" in brief(ana)
    deliver(team, "ana", {"a": "good"})
    project.merge(team.submit("ana").pull_request.number, style)
    team.pull()
    assert has(repo, "a", "b") == ["a", "b"] and listed(team, "ana").task == "landed"


def test_a_task_that_was_reverted_on_another_branch_lands_there_again(team, repo, tmp_path):
    need("tmux")
    scripted_worker.install(repo, tmp_path)
    sh(
        repo,
        "git switch -qc release; echo 1 > VERSION; git add .; git commit -qm 1; git switch main",
    )
    main = git(repo, "rev-parse", "main")
    team.add("ana", base="release")
    deliver(team, "ana", {"a": "x"}, "Add a\n*: work fix")
    team.land("ana")
    team.assign("ana", "Something else")
    assert team.revert("ana").goes_to == "backlog" and team.run().ok
    assert git(repo, "diff", "--name-only", "main", "release").split() == ["VERSION", "a", "fix"]
    assert git(repo, "rev-parse", "main") == main


def test_a_revert_excuses_no_other_undoing(team, repo, ana):
    land_two_commits(team, repo)
    commit(repo, {"README.md": "a teammate's change\n"})
    team.revert("ana")
    git(ana.worktree, "checkout", ana.base, "--", "README.md")
    deliver(team, "ana", {"a": "good"})
    with raises(1, "undoes_work", "README.md"):
        team.land("ana")


def test_a_name_never_reaches_past_the_work_that_is_meant(team, repo, ana):
    land_two_commits(team, repo)
    deliver(team, "ana", {"later": "x"}, "Add more")
    team.verify("ana")
    git(repo, "merge", "--no-edit", "ana")
    with raises(2, "ambiguous", "merged by hand"):
        team.revert("ana")
    team.retire("ana")
    team.add("ana")
    with raises(2, "ambiguous", "an earlier agent") as caught:
        team.revert("ana")
    assert team.revert(caught.value.hint.split()[-1].strip("`.")).paths == ("a", "b")


def test_work_that_was_put_back_by_hand_is_reverted_again(team, repo, ana):
    land_two_commits(team, repo)
    team.revert("ana")
    git(repo, "revert", "--no-edit", "HEAD")
    assert team.revert("ana").paths == ("a", "b")


def test_tasks_that_landed_together_are_all_named(team, repo, ana):
    deliver(team, "ana", {"a": "x"}, "One")
    team.verify("ana")
    deliver(team, "ana", {"b": "x"}, "Two")
    team.land("ana")
    one, two = (task.id for task in team.tasks())
    assert f"open again: {one}, {two}" in cli(repo, "revert", one).stdout
    assert team.revert(one).task == one
    deliver(team, "ana", {"a": "good"})
    assert team.land("ana").paths == ("a", "b")
    assert [task.state for task in team.tasks()] == ["landed", "landed"]


def test_work_that_goes_to_nobody_says_how_to_get_it_back(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    team.land("ana")
    team.assign("ana", "Something else")
    shown = cli(repo, "revert", "ana").stdout
    assert f"git revert {git(repo, 'rev-parse', 'main')[:10]}" in shown


def test_a_land_is_found_on_main_after_its_branch_was_merged(team, repo):
    git(repo, "branch", "topic")
    commit(team.add("ana", base="topic").worktree, {"a": "x"})
    team.land("ana")
    sh(repo, "git merge topic; git branch -d topic")
    assert team.revert("ana").branch == "main" and not has(repo, "a")


def test_work_lands_again_after_what_built_on_it_was_reverted_too(team, repo, ana):
    commit(ana.worktree, {"src/app.py": "one\nana's line\nthree\n"})
    team.land("ana")
    commit(team.add("bob").worktree, {"src/app.py": "one\nbob's line\nthree\n"})
    team.land("bob")
    team.revert("bob")
    team.revert("ana")
    commit(ana.worktree, {"fix": "x"})
    assert team.land("ana").paths == ("fix", "src/app.py")


def test_a_rename_lands_again_with_the_edit_that_came_after_it(team, repo, ana):
    text = "".join(f"line {number}\n" for number in range(20))
    commit(repo, {"old": text})
    team.sync("ana")
    sh(ana.worktree, "git mv old new; git commit -qm Rename")
    team.land("ana")
    commit(repo, {"new": text + "a later edit\n"})
    team.revert("ana")
    commit(ana.worktree, {"fix": "x"})
    team.land("ana")
    assert (repo / "new").read_text().endswith("a later edit\n") and not has(repo, "old")


def test_a_squash_of_the_fix_keeps_the_first_authors(team, repo, ana):
    task = team.assign("ana", "Add a").id
    write(ana.worktree, {"a": "x"})
    sh(ana.worktree, "git add a; git commit -qm A --author='Zoe <z@example.com>'")
    first = team.land("ana", squash=True).after
    team.revert("ana")
    as_agent(team, "ana", "echo fixed > a; git commit -qam 'fix: a'")
    team.land("ana", squash=True)
    assert git(repo, "log", "-1", "--format=%B") == (
        f"Add a\n\nfix: a\n\nTask: {task}\nReapplies: {first}\nCo-authored-by: Zoe <z@example.com>"
    )


def test_each_worker_of_a_race_gets_the_work_as_its_own(team, repo, tmp_path):
    need("tmux")
    scripted_worker.install(repo, tmp_path, "land.strategy = 'squash'")
    team.add_task("Add a\n1: work a\n*: work fix", id="cart", race=2)
    assert team.run().ok
    team.revert("cart")
    assert team.run().ok and has(repo, "a", "fix") == ["a", "fix"]
    assert team.task("cart").attempts == 2


def test_a_revert_says_which_other_branch_has_the_work(team, repo, events):
    git(repo, "branch", "release")
    commit(repo, {"other": "x"})
    commit(team.add("ana", base="release").worktree, {"a": "x"})
    first = team.land("ana").after
    team.land("ana", into="main")
    assert team.revert("ana").branch == "main"
    assert f"release has this work too. `agenthome revert {first[:10]}`" in said(events, "note")


def test_a_revert_on_a_branch_that_was_merged_says_so_and_follows_it(team, repo, events):
    git(repo, "branch", "release")
    team.add("ana", base="release")
    deliver(team, "ana", {"a": "x"}, "Add a")
    team.land("ana", retire=True)
    git(repo, "merge", "release")
    team.revert("ana")
    assert "main has this work too" in said(events, "note")
    sh(repo, "git merge release; git branch -d release")
    team.restore("ana")
    deliver(team, "ana", {"fix": "x"})
    assert team.land("ana", into="main").paths == ("a", "fix")


def test_a_commit_whose_work_has_landed_again_is_not_called_reverted(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    first = team.land("ana").after
    team.revert("ana")
    second = team.land("ana").after
    with raises(2, "ambiguous", f"agenthome revert {second[:10]}"):
        team.revert(first)
