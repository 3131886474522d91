"""`submit` and `pull` with a remote that is on no forge."""

import sys

import pytest
from helpers import (
    as_agent,
    branches,
    brief,
    cli,
    cli_json,
    commit,
    configure,
    deliver,
    eventually,
    git,
    listed,
    main_now,
    process,
    raises,
    said,
    script,
    signal,
    write,
)

from agenthome import Team
from agenthome.landing.remote.forge import connect
from agenthome.project import locate
from agenthome.project.context import Context


def push(clone, files):
    git(clone, "pull", "-q")
    made = commit(clone, files)
    git(clone, "push", "-q")
    return made


def squash(clone, branch):
    git(clone, "pull", "-q")
    git(clone, "merge", "-q", "--squash", f"origin/{branch}")
    git(clone, "commit", "-qm", "Squashed")
    git(clone, "push", "-q")


def test_submit_pushes_the_checked_commit_and_says_that_nothing_was_opened(origin, team, repo, ana):
    made = deliver(team, "ana", {"a": "a"}, "Add a cart!", checks=[f"git -C {ana.worktree} status"])
    before = main_now(repo)
    planned = team.submit("ana", dry_run=True)
    assert planned.commit == made and git(origin, "branch") == "* main"
    assert "No pull request was opened" in cli(repo, "submit", "ana").stdout
    again = cli_json(repo, "submit", "ana")
    assert again["branch"].startswith("ana-add-a-cart-") and again["pull_request"] is None
    assert git(origin, "rev-parse", planned.branch) == made and main_now(repo) == before
    assert [event.kind for event in team.events("ana")].count("submitted") == 1


def test_a_teammates_work_that_landed_here_is_published_with_a_warning(origin, team, ana, events):
    commit(ana.worktree, {"a": "a"})
    team.land("ana")
    commit(team.add("bob").worktree, {"b": "b"})
    team.submit("bob")
    assert "also publishes" in said(events, "warning")


def test_a_commit_made_during_the_check_is_not_pushed(origin, team, repo, ana):
    late = f"git -C {ana.worktree} -c core.hooksPath=/dev/null commit -qm late --allow-empty"
    configure(repo, f"land.check = 'env -u GIT_CONFIG_PARAMETERS {late}'")
    made = commit(ana.worktree, {"a": "a"})
    assert git(origin, "rev-parse", team.submit("ana").branch) == made
    assert git(ana.worktree, "log", "-1", "--format=%s") == "late"


def test_the_gates_run_against_the_remotes_main(origin, elsewhere, team, repo, ana):
    configure(repo, "land.check = 'test ! -e theirs -o ! -e a'")
    git(repo, "push", "-q")
    push(elsewhere, {"theirs": "x"})
    deliver(team, "ana", {"a": "a"}, "Add a")
    assert team.land("ana", check_only=True).paths == ("a",)
    with raises(1, "check_failed", "Nothing was pushed. ana has the reason") as caught:
        team.submit("ana")
    assert "unchanged" not in caught.value.hint
    push(elsewhere, {"a": "another"})
    with raises(1, "conflict", "origin/main"):
        team.submit("ana")
    assert "merge origin/main" in brief(ana) and git(origin, "branch") == "* main"
    push(elsewhere, {"agenthome.toml": "land.check = 'false'"})
    with raises(3, "main_behind", "agenthome pull"):
        team.submit("ana")


def test_only_our_own_commits_are_ever_replaced(origin, elsewhere, team, ana):
    first = deliver(team, "ana", {"a": "a"}, "Add a")
    branch = team.submit("ana").branch
    git(ana.worktree, "commit", "-q", "--amend", "-m", "Reworded")
    reworded = git(origin, "rev-parse", team.submit("ana").branch)
    assert reworded != first
    git(elsewhere, "fetch", "-q")
    git(elsewhere, "switch", "-q", branch)
    theirs, ours = push(elsewhere, {"b": "b"}), deliver(team, "ana", {"c": "c"})
    with raises(3, "others_commits", "TASK.md"):
        team.submit("ana")
    assert f"git merge origin/{branch}" in brief(ana)
    git(ana.worktree, "merge", "-q", f"origin/{branch}")
    signal(ana)
    team.submit("ana")
    git(ana.worktree, "reset", "-q", "--hard", ours)
    with raises(3, "others_commits"):
        team.submit("ana")
    git(origin, "merge-base", "--is-ancestor", theirs, branch)
    git(origin, "update-ref", f"refs/heads/{branch}", reworded)  # Its author takes it back.
    assert team.submit("ana").commit == ours


def test_a_branch_that_is_not_this_tasks_is_refused(origin, elsewhere, team, ana):
    git(elsewhere, "push", "-q", "origin", f"{commit(elsewhere, {'x': 'x'})}:refs/heads/taken")
    deliver(team, "ana", {"a": "a"}, "Add a")
    for branch, status, code in (
        ("main", 3, "branch_exists"),
        ("taken", 3, "others_commits"),
        ("a..b", 2, "invalid_branch"),
    ):
        with raises(status, code):
            team.submit("ana", branch=branch)
    assert team.submit("ana", branch="mine").branch == team.submit("ana").branch == "mine"
    deliver(team, "ana", {"b": "b"}, "Add b")
    with raises(3, "branch_exists", "other work"):
        team.submit("ana", branch="mine")


def test_a_worker_may_neither_submit_nor_pull(origin, ana):
    commit(ana.worktree, {"a": "a"})
    for command in ("submit ana", "pull", "access ana --open-pr", "run"):
        assert "only a person or" in cli(ana.worktree, *command.split(), status=3).stderr


def test_a_submit_needs_a_remote_and_some_work(team, ana, request):
    with raises(2, "unknown_remote"):
        team.submit("ana")
    request.getfixturevalue("origin")
    with raises(2, "nothing_to_submit"):
        team.submit("ana")


def test_the_next_task_has_its_own_branch_and_the_first_comes_back_when_it_can(
    origin, elsewhere, team, ana
):
    first = deliver(team, "ana", {"src/app.py": "ana\n"}, "First", allow=["src/"])
    one = team.submit("ana")
    team.assign("ana", "Second", allow=["docs/"])
    push(elsewhere, {"src/app.py": "theirs\n"})
    (waiting,) = team.pull().submitted
    assert waiting.outcome == "waiting" and "Second" in brief(ana)
    deliver(team, "ana", {"docs/b.md": "b"})
    two = team.submit("ana")
    assert git(origin, "diff", "--name-only", f"main...{two.branch}") == "docs/b.md"
    assert [item.outcome for item in team.pull().submitted] == ["sent_back", "open"]
    assert "First" in brief(ana) and "conflicts with main" in brief(ana)
    assert (git(ana.worktree, "rev-parse", "HEAD"), listed(team, "ana").task) == (first, "failed")
    as_agent(team, "ana", "git merge main || echo both > src/app.py; git commit -qam Merge")
    signal(ana)
    assert team.submit("ana").branch == one.branch
    for submitted in (two, one):
        squash(elsewhere, submitted.branch)
    assert [item.outcome for item in team.pull().submitted] == ["landed", "landed"]
    assert [task.state for task in team.tasks()] == ["landed", "landed"]
    assert [(a.name, a.branch_kept) for a in team.retire_all(merged=True)] == [("ana", False)]


def test_a_retired_agents_task_lands_and_gc_then_frees_its_refs(origin, elsewhere, team, repo, ana):
    deliver(team, "ana", {"a": "a"}, "First")
    branch = team.submit("ana").branch
    team.retire("ana")
    squash(elsewhere, branch)
    assert team.pull().submitted[0].outcome == team.tasks()[0].state == "landed"
    assert git(repo, "for-each-ref", "refs/agenthome/submitted")
    team.gc(older_than=0)
    assert git(repo, "for-each-ref", "refs/agenthome") == ""


def test_pull_fast_forwards_and_keeps_uncommitted_edits(elsewhere, team, repo):
    theirs, before = push(elsewhere, {"src/app.py": "theirs\n"}), git(repo, "rev-parse", "main")
    write(repo, {"README.md": "mine\n"})
    assert team.pull(dry_run=True).after == theirs and git(repo, "rev-parse", "main") == before
    assert team.pull().after == git(repo, "rev-parse", "main") == theirs
    assert git(repo, "status", "--porcelain") == "M README.md"


def test_a_pull_that_cannot_fast_forward_changes_nothing(elsewhere, team, repo):
    push(elsewhere, {"src/app.py": "theirs\n"})
    write(repo, {"src/app.py": "mine\n"})
    before = main_now(repo)[1]
    with raises(3, "overlap", "src/app.py"):
        team.pull()
    mine = commit(repo, {"src/app.py": "mine\n"})
    with raises(3, "diverged", "1 commit of its own", "git rebase origin/main"):
        team.pull()
    assert (git(repo, "rev-parse", "main"), main_now(repo)[1]) == (mine, before)


def test_pull_works_in_a_bare_clone(origin, elsewhere, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", origin, "bare.git")
    theirs = push(elsewhere, {"b": "b"})
    assert Team.open(tmp_path / "bare.git").pull().after == theirs


def test_add_and_doctor_say_when_main_is_out_of_date(elsewhere, team, repo, events):
    push(elsewhere, {"b": "b"})
    assert team.doctor().notes == ()  # Nothing has been fetched, and they use no network.
    git(repo, "fetch", "-q")
    team.add("ana")
    assert "main is 1 commit behind origin/main" in said(events, "warning")
    assert [note.code for note in team.doctor().notes] == ["main_behind"]
    commit(repo, {"c": "c"})
    assert [note.code for note in team.doctor().notes] == ["main_diverged"]


def test_an_agent_carries_on_from_a_branch_that_only_the_remote_has(origin, elsewhere, team):
    git(elsewhere, "push", "-q", "origin", f"{commit(elsewhere, {'x': 'x'})}:refs/heads/feature")
    team.pull()
    ana = team.add("ana", branch="feature", reuse_branch=True)
    made = commit(ana.worktree, {"y": "y"})
    team.submit("ana", branch="feature")
    assert (ana.worktree / "x").exists() and git(origin, "rev-parse", "feature") == made


def test_a_coordinator_is_not_told_to_commit_to_a_main_that_has_a_remote(team, request):
    assert "straight to `main`" in (team.add("old", "coordinator").home / "AGENTS.md").read_text()
    request.getfixturevalue("origin")
    text = (team.add("cora", "coordinator").home / "AGENTS.md").read_text()
    assert "straight to" not in text and "agenthome submit" in text and "agenthome pull" in text


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_sync_after_a_submit_is_no_new_work(origin, elsewhere, team, ana, is_merged):
    deliver(team, "ana", {"a": "a"}, "First")
    branch = team.submit("ana").branch
    push(elsewhere, {"b": "b"})
    team.pull()
    team.sync("ana")
    if is_merged:
        squash(elsewhere, branch)
        team.pull()
    else:
        team.assign("ana", "Second")
    assert listed(team, "ana").ahead == 0


def test_a_task_comes_back_with_its_commits_after_a_reset(origin, elsewhere, team, ana):
    made = deliver(team, "ana", {"a": "a"}, "First")
    team.submit("ana")
    team.reset_lease("ana")
    push(elsewhere, {"a": "theirs"})
    assert team.pull().submitted[0].outcome == "sent_back"
    assert git(ana.worktree, "rev-parse", "HEAD") == made


def test_a_conflict_that_is_already_resolved_does_not_go_back(origin, elsewhere, team, ana):
    deliver(team, "ana", {"a": "a"}, "First")
    team.submit("ana")
    push(elsewhere, {"a": "theirs"})
    as_agent(team, "ana", "git fetch -q && git merge -q -X ours origin/main")
    assert team.pull().submitted[0].outcome == "open"
    team.cancel("ana")
    assert team.pull().submitted == ()


def test_a_deleted_branch_does_not_block_the_fetch(origin, team, repo):
    git(origin, "branch", "fix")
    git(repo, "tag", "mine")
    git(repo, "config", "fetch.pruneTags", "true")
    team.pull()
    git(origin, "branch", "-m", "fix", "fix/x")
    team.pull()
    assert git(repo, "rev-parse", "origin/fix/x") == git(repo, "rev-parse", "mine")


def test_a_token_is_not_for_another_ssh_host(team, repo, ana):
    git(repo, "remote", "add", "origin", "git@one.invalid:a/b.git")
    git(repo, "remote", "add", "mirror", "git@two.invalid:a/b.git")
    configure(repo, "forge.kind = 'gitea'")
    team.set_secret("ana", "GIT_TOKEN", "t0ken")
    context = Context(locate.open_at(repo, None))
    agent = context.agent("ana")
    assert connect.find(context, "origin").client(agent).api.token == "t0ken"
    with raises(3, "bad_token", "another host"):
        connect.find(context, "mirror").client(agent)


def test_a_fix_that_missed_the_merge_is_not_left_behind(origin, elsewhere, team, ana):
    deliver(team, "ana", {"a": "a\n"}, "First")
    squash(elsewhere, team.submit("ana").branch)
    late = commit(ana.worktree, {"a": "a\nfix\n"})
    with raises(3, "unlanded", "agenthome submit ana"):
        team.assign("ana", "Second")
    assert git(ana.worktree, "rev-parse", "HEAD") == late
    assert "1 newer commit" in team.pull().submitted[0].detail
    squash(elsewhere, team.submit("ana").branch)
    assert (elsewhere / "a").read_text() == "a\nfix\n"


def test_a_hook_that_refuses_the_push_is_named(origin, team, repo, ana):
    script(repo / ".git/hooks/pre-push", "echo lint failed >&2; exit 1")
    commit(ana.worktree, {"a": "a"})
    with raises(4, "remote_failed", "lint failed", "pre-push hook"):
        team.submit("ana")


def test_a_submit_that_is_killed_in_the_middle_of_its_push(origin, team, repo, ana, tmp_path):
    wait = f"for _ in $(seq 600); do [ -e {tmp_path}/killed ] && break; sleep 0.05; done"
    script(repo / ".git/hooks/pre-push", f"touch {tmp_path}/pushing; {wait}")
    commit(ana.worktree, {"a": "a"})
    with process(sys.executable, "-m", "agenthome", "submit", "ana", cwd=repo):
        eventually((tmp_path / "pushing").exists)
    (tmp_path / "killed").touch()
    branch = team.submit("ana").branch
    assert branches(origin) == [branch, "main"]


def test_a_remote_that_is_down_changes_nothing(origin, team, repo, ana):
    deliver(team, "ana", {"a": "a"}, "Add a")
    branch = team.submit("ana").branch
    fix = deliver(team, "ana", {"a": "b"})
    away = origin.rename(origin.with_name("away"))
    for command in (("submit", "ana"), ("pull",)):
        assert cli_json(repo, *command, status=4)["error"]["code"] == "remote_failed"
    away.rename(origin)
    assert team.submit("ana").branch == branch and git(origin, "rev-parse", branch) == fix
