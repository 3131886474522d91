"""How work joins main under each strategy, and which branch it goes to."""

import pytest
from helpers import (
    brief,
    cli,
    cli_json,
    commit,
    configure,
    deliver,
    git,
    listed,
    raises,
    said,
    sh,
    write,
)

from agenthome.project import locate, strategy
from agenthome.project.context import Context

STRATEGIES = ["merge", "rebase", "squash"]


def line(repo, since, branch="main"):
    """The subjects on the first-parent line, oldest first."""
    log = ("log", "--first-parent", "--reverse", "--format=%s")
    return git(repo, *log, f"{since}..{branch}").splitlines()


def files(repo, branch):
    return set(git(repo, "ls-tree", "--name-only", branch).split())


@pytest.mark.parametrize(
    ("chosen", "subjects", "merges"),
    [("merge", ["Add two"], "1"), ("rebase", ["a", "b"], "0"), ("squash", ["Add two"], "0")],
)
def test_the_checked_commit_lands(team, repo, ana, tmp_path, chosen, subjects, merges):
    check = f"git rev-parse HEAD > {tmp_path}/checked"
    configure(repo, f"[land]\nstrategy = '{chosen}'\ncheck = '{check}'")
    task = team.assign("ana", "Add two")
    commit(ana.worktree, {"a": "x"}, "a")
    commit(ana.worktree, {"b": "x"}, "b")
    landed = team.land("ana")
    assert landed.after == git(repo, "rev-parse", "main") == (tmp_path / "checked").read_text()[:-1]
    assert line(repo, landed.before) == subjects
    assert git(repo, "rev-list", "--merges", "--count", "main") == merges
    assert git(repo, "log", "-1", "--format=%(trailers:key=Task,valueonly)") == task.id
    assert (listed(team, "ana").task, listed(team, "ana").ahead) == ("landed", 0)


@pytest.mark.parametrize("chosen", STRATEGIES)
def test_main_stays_on_its_first_parent_line(team, repo, ana, chosen):
    commit(ana.worktree, {"a": "x"})
    main = commit(repo, {"other": "x"})
    git(ana.worktree, "merge", "--no-edit", "main")
    team.land("ana", strategy=chosen)
    assert git(repo, "rev-parse", "main^") == main


def test_one_commit_is_fast_forwarded_unless_git_or_a_message_asks_for_a_merge(team, repo, ana):
    assert commit(ana.worktree, {"a": "x"}) == team.land("ana").after
    assert commit(ana.worktree, {"b": "x"}) == team.land("ana", strategy="rebase").after
    tip = commit(ana.worktree, {"c": "x"})
    team.land("ana", message="Add $(c)")
    assert git(repo, "log", "-1", "--format=%s %P").split()[::3] == ["Add", tip]
    team.sync("ana")
    commit(ana.worktree, {"unchecked": "x"})
    tip = commit(ana.worktree, {"checked": "x"})
    team.land("ana")
    assert git(repo, "rev-parse", "main^2") == tip
    team.sync("ana")
    git(repo, "config", "merge.ff", "false")
    tip = commit(ana.worktree, {"d": "x"})
    team.land("ana")
    assert git(repo, "rev-parse", "main^2") == tip


def test_a_rebase_keeps_authors_and_dates_and_drops_what_main_has(team, repo, ana):
    git(repo, "config", "merge.ff", "only")
    commit(ana.worktree, {"a": "x"}, "a")
    commit(ana.worktree, {"same": "x"}, "same")
    write(ana.worktree, {"b": "x"})
    sh(ana.worktree, "git add b; git commit -qm b --author='Bö <b@x.y>' --date='2001-02-03 +0530'")
    before = git(repo, "log", "-1", "--format=%an %ae %ai", "ana")
    main = commit(repo, {"same": "x", "other": "x"})
    team.land("ana")
    assert line(repo, main) == ["a", "b"]
    assert git(repo, "log", "-1", "--format=%an %ae %ai") == before


def test_a_rebase_keeps_what_the_agent_did_in_its_merges(team, repo, ana, events):
    commit(ana.worktree, {"first": "x"}, "first")
    commit(ana.worktree, {"README.md": "ana"}, "mine")
    commit(ana.worktree, {"last": "x"}, "last")
    main = commit(repo, {"README.md": "main"})
    sh(ana.worktree, "git merge main || echo ana and main > README.md; git commit -qam Merge")
    team.land("ana", strategy="rebase")
    assert line(repo, main) == ["first", "mine"] and "become one" in said(events, "note")
    assert (repo / "README.md").read_text() == "ana and main\n" and (repo / "last").exists()

    commit(ana.worktree, {"b": "x"}, "b")
    main = commit(repo, {"other": "x"})
    sh(ana.worktree, "git merge --no-commit main; echo x > fixup; git add .; git commit -qm Merge")
    team.land("ana", strategy="rebase")
    assert line(repo, main) == ["b"] and (repo / "fixup").exists()


def test_sync_rebases_and_keeps_uncommitted_edits(team, repo, ana):
    configure(repo, "land.strategy = 'rebase'", trust=False)
    commit(ana.worktree, {"a": "x"}, "a")
    write(ana.worktree, {"src/app.py": "uncommitted"})
    assert team.sync("ana").paths == ("agenthome.toml",)
    assert git(repo, "rev-parse", "ana^") == git(repo, "rev-parse", "main")
    assert git(ana.worktree, "status", "--porcelain") == "M src/app.py"
    commit(repo, {"a": "main's"})
    with raises(1, "conflict", "git rebase main"):
        team.sync("ana")


@pytest.mark.parametrize("chosen", ["rebase", "squash"])
def test_the_remotes_commits_are_never_copied(team, repo, origin, elsewhere, chosen):
    theirs = commit(elsewhere, {"theirs": "x"})
    sh(elsewhere, f"git push -q; git -C {repo} fetch -q")
    ana = team.add("ana", base="origin/main")
    commit(ana.worktree, {"a": "x"})
    assert ana.lands_on is None
    with raises(3, "main_behind", "agenthome pull"):
        team.land("ana", strategy=chosen, message="Add a")
    team.pull()
    team.land("ana", strategy=chosen, message="Add a")
    assert git(repo, "rev-parse", "main^") == theirs


def test_a_fork_does_not_squash_the_commits_of_its_upstream(team, repo, origin, tmp_path):
    sh(tmp_path, f"git clone -q {origin} source; git -C {repo} remote add upstream $PWD/source")
    commit(tmp_path / "source", {"theirs": "x"})
    git(repo, "fetch", "-q", "upstream")
    commit(team.add("ana", base="upstream/main").worktree, {"a": "x"})
    with raises(3, "main_behind", "upstream/main", "--strategy merge"):
        team.land("ana", squash=True)
    team.land("ana", strategy="merge")
    assert team.revert("ana").paths == ("a", "theirs")


@pytest.mark.parametrize("catch_up", ["merge --no-edit", "rebase"])
def test_the_remotes_main_keeps_its_first_parent_line(team, repo, ana, origin, elsewhere, catch_up):
    theirs = commit(elsewhere, {"theirs": "x"})
    sh(elsewhere, f"git push -q; git -C {repo} fetch -q")
    commit(ana.worktree, {"a": "x"})
    commit(ana.worktree, {"b": "x"})
    sh(ana.worktree, f"git {catch_up} origin/main")
    team.land("ana")
    assert git(repo, "rev-parse", "main^") == theirs
    assert team.revert("ana").paths == ("a", "b")


def test_options_that_do_not_fit(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    commit(ana.worktree, {"b": "x"})
    for flags in (
        ["--strategy", "octopus"],
        ["--strategy", "rebase", "--squash"],
        ["--strategy", "rebase", "-m", "Two commits"],
        ["-m", " "],
        ["--retire", "--keep"],
        ["--timeout", "1"],
        ["--into", "nowhere"],
    ):
        cli(repo, "land", "ana", *flags, status=2)
    cli(repo, "land", "ana", "--into", "ana", status=3)
    assert git(repo, "rev-parse", "main") == ana.base


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("c one", None),
        ("c one; c two; c three", "rebase"),
        ("c 'One (#1)'; c two; c 'Three (#3)'", "squash"),
        ("c one; git switch -qc x; c two; git switch -q main; git merge --no-ff x -m m", "merge"),
    ],
)
def test_the_strategy_is_read_from_the_history(repo, script, expected):
    sh(repo, f'c() {{ git commit -q --allow-empty -m "$1"; }}; {script}')
    choice = strategy.from_history(Context(locate.locate(repo)))
    assert (choice and choice.value) == expected


@pytest.fixture
def release(repo):
    """A branch and main that each have a commit of their own. Returns main's tip."""
    git(repo, "switch", "-qc", "release")
    commit(repo, {"VERSION": "1"})
    git(repo, "switch", "-q", "main")
    return commit(repo, {"next": "x"})


@pytest.mark.parametrize("chosen", STRATEGIES)
def test_work_lands_syncs_and_is_reverted_where_it_started(team, repo, release, tmp_path, chosen):
    configure(repo, f"[land]\nstrategy = '{chosen}'\ncheck = 'test -e VERSION'")
    main = git(repo, "rev-parse", "main")
    team.add("ana", base="release")
    deliver(team, "ana", {"fix": "x"}, "Fix it", allow=["fix"])
    git(repo, "worktree", "add", "-q", tmp_path / "release", "release")
    commit(tmp_path / "release", {"VERSION": "2"})
    assert team.sync("ana").paths == ("VERSION",)
    landed = team.land("ana", retire=True)
    assert (landed.branch, landed.paths, landed.retired) == ("release", ("fix",), True)
    assert (tmp_path / "release/fix").exists()
    assert team.revert("ana").branch == "release" and not (tmp_path / "release/fix").exists()
    assert git(repo, "rev-parse", "main") == main


@pytest.mark.parametrize("chosen", STRATEGIES)
@pytest.mark.parametrize(("base", "into"), [("release", "main"), ("main", "release")])
def test_into_takes_only_the_agents_own_work(team, repo, release, chosen, base, into):
    had, old_base = files(repo, into), git(repo, "rev-parse", base)
    team.add("ana", base=base)
    deliver(team, "ana", {"fix": "x"}, "Fix it")
    assert cli_json(repo, "land", "ana", "--into", into, "--strategy", chosen)["branch"] == into
    assert files(repo, into) == had | {"fix"} and git(repo, "rev-parse", base) == old_base
    git(repo, "merge-base", "--is-ancestor", base, into, status=1)
    deliver(team, "ana", {"more": "x"}, "More")
    assert team.land("ana").branch == into and files(repo, into) == had | {"fix", "more"}


def test_a_fix_can_land_on_both_branches(team, repo, release):
    ana = team.add("ana", base="release")
    commit(ana.worktree, {"fix": "x"})
    team.land("ana")
    assert team.land("ana", into="main").paths == ("fix",)
    assert "fix" in files(repo, "release") and "VERSION" not in files(repo, "main")


def test_a_batch_goes_to_each_agents_branch(team, repo, release):
    for agent in (team.add("ana"), team.add("bob", base="release"), team.add("cy", base="bob")):
        commit(agent.worktree, {agent.name: "x"})
    batch = team.land_many(["ana", "bob", "cy"])
    assert (batch.before, batch.branches) == (release, {"bob": "release", "cy": "release"})
    assert files(repo, "main") ^ files(repo, "release") == {"ana", "next", "bob", "cy", "VERSION"}


def test_a_conflict_names_the_branch_and_a_deleted_one_needs_into(team, repo, release):
    ana = team.add("ana", base="release")
    deliver(team, "ana", {"VERSION": "ana"}, "Bump")
    sh(repo, "git switch -q release; echo 2 > VERSION; git commit -qam 2; git switch -q main")
    with raises(1, "conflict", "ana and release"):
        team.land("ana")
    assert "merge release into your branch" in brief(ana)
    git(repo, "branch", "-D", "release")
    with raises(2, "unknown_branch", "--into"):
        team.land("ana")
    assert git(repo, "rev-parse", "main") == release


def test_a_remotes_branch_is_submitted_to_and_pulled(team, repo, release, origin, elsewhere):
    sh(repo, "git branch -D release")
    ana = team.add("ana", base="origin/release")
    deliver(team, "ana", {"fix": "x"}, "Fix it")
    branch = team.submit("ana").branch
    sh(elsewhere, f"git fetch -q; git switch -q release; git merge -q origin/{branch}; git push -q")
    assert [item.outcome for item in team.pull().submitted] == ["landed"]
    assert git(repo, "rev-parse", "release") == git(ana.worktree, "rev-parse", "HEAD")
    assert git(repo, "rev-parse", "main") == release


def test_a_copy_does_not_make_its_old_branch_look_merged(team, repo, release):
    commit(team.add("ana", base="release").worktree, {"fix": "x"})
    team.land("ana")
    team.land("ana", into="main")
    git(team.add("bob").worktree, "merge", "--no-edit", "release")
    commit(repo, {"other": "x"})
    assert team.land("bob").paths == ("VERSION",)


def test_into_leaves_what_came_from_the_remote_or_a_deleted_branch(team, repo, release, elsewhere):
    commit(elsewhere, {"theirs": "x"})
    sh(elsewhere, f"git push -q; git -C {repo} fetch -q")
    commit(team.add("ana", base="origin/main").worktree, {"a": "x"})
    assert team.land("ana", into="release").paths == ("a",)
    commit(team.add("bob", base="release").worktree, {"b": "x"})
    sh(repo, "git switch -q release; echo 2 > VERSION; git commit -qam 2; git switch -q main")
    team.sync("bob")
    git(repo, "branch", "-D", "release")
    assert team.land("bob", into="main").paths == ("b",)


def test_into_never_claims_work_that_it_has_not_landed(team, repo, release, ana):
    commit(ana.worktree, {"a": "x"})
    team.land("ana")
    commit(repo, {"other": "x"})
    team.sync("ana")
    with raises(2, "nothing_to_land", "cherry-pick"):
        team.land("ana", into="release")
    team.retire("ana")
    with raises(2, "unknown_agent"):
        team.land("ana", into="release")


def test_a_message_under_rebase_is_for_the_commit_that_land_makes(team, repo, ana):
    commit(ana.worktree, {"a": "x"}, "First")
    write(ana.worktree, {"b": "x"})
    main = commit(repo, {"other": "x"})
    team.land("ana", strategy="rebase", commit=True, message="Second")
    assert line(repo, main) == ["First", "Second"]
