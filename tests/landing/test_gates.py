"""A gate passes only the exact work that it has checked."""

import json
import os
import threading
from pathlib import Path

import pytest
from helpers import (
    cli,
    commit,
    configure,
    eventually,
    git,
    meanwhile,
    need,
    raises,
    said,
    sh,
    write,
)

from agenthome import AgenthomeError, Team

pytestmark = pytest.mark.git_facing


def signal(agent):
    return Team.open(agent.home).done()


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


def test_a_commit_made_as_the_verdict_is_recorded_is_not_verified(team, ana, tmp_path):
    team.assign("ana", "x", checks=["grep -q good f"])
    commit(ana.worktree, {"f": "good"})
    signal(ana)
    with meanwhile(tmp_path, "version", f"cd {ana.worktree}; echo bad > f; git commit -qam bad"):
        assert team.verify("ana").ok
    assert team.agents()[0].task == "stale"
    with raises(1, "task_failed"):
        team.land("ana")


def test_a_signal_given_while_a_land_fails_is_not_counted_as_judged(team, repo, ana):
    again = f"cd {ana.home} && env -u AGENTHOME_HOME agenthome task done; false"
    configure(repo, f"[land]\ncheck = '{again}'")
    team.assign("ana", "x")
    commit(ana.worktree, {"f": "x"})
    signal(ana)
    with raises(1, "check_failed"):
        team.land("ana")
    assert team.wait(["ana"], timeout=0).delivered == ("ana",)


def test_a_waiting_land_meets_a_check_that_has_just_landed(team, repo, ana, tmp_path, events):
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
    team.trust()
    with raises(1, "check_failed"):
        team.land("bob")


def test_a_check_that_a_person_commits_during_a_land_applies(team, repo, ana):
    stricter = "[land]\\ncheck = 'false'"
    change = f'cd {repo} && printf \\"{stricter}\\" > agenthome.toml && git commit -qam gate'
    configure(repo, f'[land]\ncheck = "{change}"')
    commit(ana.worktree, {"f": "x"})
    with raises(3, "untrusted"):
        team.land("ana")


@pytest.fixture
def node_project(repo):
    need("node")
    commit(repo, {"sum/index.js": "module.exports = 3", "check.js": "require('sum')"})
    sh(repo, "mkdir node_modules; ln -s ../sum node_modules/sum")
    return repo


@pytest.mark.parametrize("cache", ["user/.cache", "project/build"])
def test_the_check_cannot_load_mains_dependencies(team, node_project, tmp_path, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    configure(node_project, f"[land]\ncheck = 'pwd > {tmp_path}/where; node check.js'")
    commit(team.add("ana").worktree, {"sum/index.js": "broken("})
    with raises(1, "check_failed") as caught:
        team.land("ana")
    assert "Cannot find module 'sum'" in Path(caught.value.details["log"]).read_text()
    where = Path((tmp_path / "where").read_text().strip())
    assert not where.is_relative_to(node_project) and not where.parent.exists()


@pytest.mark.parametrize("inside", [True, False])
def test_a_report_says_if_a_check_could_load_them(team, node_project, tmp_path, inside):
    ana = team.add("ana", home=None if inside else tmp_path / "ana")
    team.assign("ana", "x", checks=["node check.js"])
    signal(ana)
    report = team.verify("ana")
    assert report.ok == inside == bool(report.warnings)
    assert (str(node_project / "node_modules") in report.path.read_text()) == inside


@pytest.mark.parametrize("options", ["src", "--sparse-index src", "--no-cone /src/ /*.toml"])
def test_the_check_sees_the_whole_tree(team, repo, options):
    configure(repo, "[land]\ncheck = 'test -e docs/guide.md && git diff --quiet HEAD'")
    git(repo, "sparse-checkout", "set", *options.split())
    commit(team.add("ana").worktree, {"src/app.py": "x"})
    assert team.land("ana").paths == ("src/app.py",)
    assert not (repo / "docs").exists()


@pytest.mark.parametrize(
    ("work", "ok"),
    [
        ("true", False),
        ("git commit --allow-empty -m nothing", False),
        ("echo x > f; git add f; git commit -m f; git revert --no-edit HEAD", False),
        ("git merge main", False),
        ("echo x > uncommitted; echo ' ' > ../reports/blank.md", False),
        ("echo found > ../reports/a.md", True),
        ("echo x > f; git add f; git commit -m f", True),
    ],
)
def test_a_task_with_only_a_goal_needs_some_work(team, repo, ana, work, ok):
    write(ana.home, {"reports/earlier.md": "from another task"})
    os.utime(ana.home / "reports/earlier.md", (0, 0))
    team.assign("ana", "x")
    commit(repo, {"later": "x"})
    sh(ana.worktree, work)
    assert (signal(ana).missing == ()) == team.verify("ana").ok == ok


CARRYING = {
    "base": "true",
    "merge": "git merge ana",
    "rebase": "git merge ana; git rebase main",
    "cherry-pick": "git cherry-pick ana",
    "amend": "git merge ana; echo y >> anas; git commit -a --amend --no-edit",
}


@pytest.mark.parametrize("settings", ["", "agent_author = false"])
@pytest.mark.parametrize("how", CARRYING)
def test_landing_one_agent_never_lands_anothers_commits(team, repo, how, settings):
    configure(repo, settings)
    commit(team.add("ana").worktree, {"anas": "x"}, "ana's work")
    bob = team.add("bob", base="ana" if how == "base" else None)
    commit(repo, {"later": "x"})
    sh(bob.worktree, CARRYING[how])
    commit(bob.worktree, {"bobs": "x"})
    for dry_run in (True, False):
        with raises(3, "carries_others_work", "1 unlanded commit of ana's", "Land ana first"):
            team.land("bob", dry_run=dry_run)
    assert team.land("ana").paths == ("anas",)
    if how != "amend":  # That one now conflicts.
        assert team.land("bob").paths == ("bobs",)


def test_a_teammates_commits_stay_its_own_after_a_reset_and_land_by_a_squash(team, ana):
    commit(ana.worktree, {"anas": "x"})
    commit(team.add("bob", base="ana").worktree, {"bobs": "x"}, "bob's work")
    attempt = team.reset_lease("ana").commit
    with raises(3, "carries_others_work"):
        team.land("bob")
    git(ana.worktree, "merge", attempt)
    team.land("ana", squash=True)
    assert team.land("bob").paths == ("bobs",)


def test_commits_from_another_base_are_named_and_belong_to_no_agent(team, repo, events):
    sh(repo, "git switch -qc develop; git commit --allow-empty -m a; echo x > d; git add d")
    sh(repo, "git commit -m d; git switch -q main")
    ana, _ = team.add_many(["ana", "bob"], base="develop")
    commit(ana.worktree, {"anas": "x"})
    assert team.land("ana").paths == ("anas", "d")
    assert "2 commits from its base, develop" in said(events, "warning")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("données", "cp1252"),
        ("секреты", "cp1251"),
        ("ключи", "koi8_r"),
        ("klíče", "cp1250"),
        ("秘密", "shift_jis"),
        ("données", "mac_roman"),
    ],
)
@pytest.mark.parametrize(
    "rest", [{}, {"repo_root": ".", "allowed_write": ["**"], "max_untracked": 9}]
)
def test_a_lease_in_any_code_page_binds_or_is_refused(team, repo, ana, name, encoding, rest):
    lease = json.dumps({**rest, "forbidden": [f"{name}/"]}, indent=2, ensure_ascii=False)
    commit(repo, {"agent-lease.json": lease.encode(encoding)})
    commit(ana.worktree, {f"{name}/key": "x", "src/fine": "x"})
    try:
        assert [found.path for found in team.check_lease("ana").violations] == [f"{name}/key"]
    except AgenthomeError as error:
        assert encoding != "cp1252" and (error.code, error.hint) == (
            "invalid_file",
            "Save it as UTF-8.",
        )


@pytest.mark.parametrize(
    ("goal", "encoding"),
    [("ÅÄÖ", "utf-8"), ("naïve “x” — €", "utf-8"), ("café", "cp1252"), ("秘密の鍵", "utf-16")],
)
def test_short_text_is_not_taken_for_another_encoding(repo, ana, goal, encoding):
    write(repo, {"goal.log": goal.encode(encoding)})
    cli(repo, "task", "assign", "ana", "--goal-file", "goal.log")
    assert f"\n{goal}\n" in (ana.home / "TASK.md").read_text()
