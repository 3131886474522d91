"""A gate passes only the exact work that it has checked."""

import threading

import pytest
from helpers import (
    commit,
    configure,
    eventually,
    git,
    main_now,
    meanwhile,
    raises,
    sh,
    signal,
    write,
)

from agenthome import Team
from agenthome.project.store import locks

# What is done in main, what is done in the worktree, and the error that follows.
OBSTACLES = [
    ("echo m > src/app.py; git commit -am m", "", 1, "conflict"),
    ("cp ../lease agent-lease.json; git add .; git commit -m lease", "", 1, "lease_broken"),
    ("", "echo x > loose", 3, "uncommitted"),
    ("", "git switch -c side", 3, "off_branch"),
    ("echo m > src/app.py", "", 3, "overlap"),
    ("echo m > new", "", 3, "overlap"),
    ("echo new >> .git/info/exclude; echo m > new", "", 3, "overlap"),
    ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "", 3, "paused_operation"),
    ("echo \"land.check = 'true'\" > agenthome.toml", "", 3, "untrusted"),
    ("agenthome task assign ana --goal x", "", 1, "task_failed"),
]


def test_what_stops_a_land_leaves_main_as_it_was(team, repo, ana, tmp_path):
    write(tmp_path, {"lease": '{"forbidden": ["new"]}'})
    commit(ana.worktree, {"src/app.py": "ana", "new": "ana"})
    for in_main, in_worktree, status, code in OBSTACLES:
        sh(repo, in_main)
        sh(ana.worktree, in_worktree)
        before = main_now(repo)
        for dry_run in (True, False):
            with raises(status, code):
                team.land("ana", dry_run=dry_run)
        assert main_now(repo) == before
        sh(repo, f"git rebase --abort || true; git reset --hard {ana.base}; git clean -fx")
        sh(ana.worktree, "rm -f loose; git switch ana")


@pytest.mark.parametrize("moment", ["merge-base", "ls-tree", "diff-tree"])
def test_land_never_verifies_one_commit_and_lands_another(team, repo, ana, tmp_path, moment):
    commit(repo, {"agent-lease.json": "{}"})
    team.assign("ana", "x", checks=["grep -q good f"])
    commit(ana.worktree, {"f": "broken"})
    signal(ana)
    fix = f"cd {ana.worktree}; echo good > f; git commit -qam fix"
    with meanwhile(tmp_path, moment, fix), raises(1, "task_failed", "changed while"):
        team.land("ana")
    assert git(repo, "show", f"{team.land('ana').after}:f") == "good"


def test_a_signal_given_while_a_land_fails_is_not_counted_as_judged(team, repo, ana):
    again = f"cd {ana.home} && env -u AGENTHOME_HOME agenthome task done; false"
    again = f"test ! -e f || {{ {again}; }}"
    configure(repo, f"[land]\ncheck = '{again}'")
    team.assign("ana", "x")
    commit(ana.worktree, {"f": "x"})
    signal(ana)
    with raises(1, "check_failed"):
        team.land("ana")
    assert team.wait(["ana"], timeout=0).delivered == ("ana",)


def test_a_waiting_land_meets_a_check_that_has_just_landed(team, repo, ana, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_SECONDS_BEFORE_NOTE", 0)
    commit(team.add("bob").worktree, {"bad": "x"})
    wait = f"touch {tmp_path}/in; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    team.assign("ana", "x", checks=[wait])
    commit(ana.worktree, {"agenthome.toml": "[land]\ncheck = 'test ! -e bad'"})
    signal(ana)
    first = threading.Thread(target=team.land, args=["ana"])
    first.start()
    eventually((tmp_path / "in").exists)
    second = Team.open(
        repo, progress=lambda e: "waiting" in e.message and (tmp_path / "go").touch()
    )
    with raises(3, "untrusted"):
        second.land("bob")
    first.join()


def test_a_check_that_a_person_commits_during_a_land_applies(team, repo, ana):
    stricter = "[land]\\ncheck = 'false'"
    change = f'cd {repo} && printf \\"{stricter}\\" > agenthome.toml && git commit -qam gate'
    configure(repo, f'[land]\ncheck = "{change}"')
    commit(ana.worktree, {"f": "x"})
    with raises(3, "untrusted"):
        team.land("ana")


def test_mains_check_is_not_missed_when_the_checkout_is_elsewhere(team, repo, ana):
    configure(repo, "[land]\ncheck = 'test ! -e new'")
    git(repo, "switch", "--detach", "HEAD~1")
    commit(ana.worktree, {"new": "x"})
    with raises(1, "check_failed"):
        team.land("ana")
    configure(repo, "[land]\ncheck = ''")
    with raises(3, "gate_missing"):
        team.land("ana")


def test_a_link_to_mains_dependencies_is_not_committed_and_does_not_land(team, repo, ana):
    write(repo, {"node_modules/a/index.js": ""})
    sh(ana.worktree, f"ln -s {repo}/node_modules .; ln -s src vendor; git add -A")
    assert "may not commit node_modules" in sh(ana.worktree, "git commit -m x", status=1).stderr
    sh(ana.worktree, "git mv node_modules src/; git commit -m x")
    with raises(1, "check_failed", "src/node_modules"):
        team.land("ana")
    sh(ana.worktree, "git rm src/node_modules; git commit -m x")
    assert team.land("ana").paths == ("vendor",)


def test_a_broken_file_of_ours_does_not_land(team, ana):
    for name in ("agent-lease.json", "agenthome.toml"):
        commit(ana.worktree, {name: "[[["})
        with raises(1, "check_failed", name):
            team.land("ana", dry_run=True)


def test_a_task_whose_checks_left_files_is_failed_and_not_stale(team, repo, ana):
    configure(repo, "[land]\ncheck = 'test ! -e new'")
    team.assign("ana", "x", checks=["echo x > coverage.out"])
    commit(ana.worktree, {"new": "x"})
    Team.open(ana.home).done()
    with raises(1, "check_failed"):
        team.land("ana")
    assert team.agents()[0].task == "failed"
