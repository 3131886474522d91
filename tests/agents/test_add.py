import json
import os
import stat
import time

import pytest
from helpers import (
    assert_only,
    branches,
    cli,
    commit,
    configure,
    git,
    make_repo,
    need,
    raises,
    run,
    said,
    script,
    tree,
    write,
)

from agenthome import Team


def test_every_agent_gets_a_worktree_and_only_tracks_main_a_link(team, repo):
    ana, cora = team.add_many(["ana@developer", "cora@coordinator"])
    assert ana.home == repo.parent / "project-agents/ana"
    for agent in (ana, cora):
        assert git(agent.worktree, "branch", "--show-current") == agent.name
        assert (agent.worktree / "src/app.py").read_text() == "one\ntwo\nthree\n"
        assert agent.base == git(repo, "rev-parse", "main")
    assert ana.work_main is None and not os.path.lexists(ana.home / "work-main")
    assert cora.work_main.resolve() == repo
    assert_only(repo, "ana", "cora")


def test_the_home(ana):
    assert stat.S_IMODE((ana.home / ".agenthome").stat().st_mode) == 0o700
    identity = json.loads((ana.home / ".agenthome/identity.json").read_text())
    assert (identity["name"], identity["home"], identity["format"]) == ("ana", str(ana.home), 1)
    body = (ana.home / "AGENTS.md").read_text()
    for words in (
        "# Developer",
        str(ana.worktree),
        "git stash",
        f"{ana.home}/TASK.md",
        f"{ana.home}/.agents/skills/catch-up/SKILL.md",
        "Never move",
    ):
        assert words in body
    assert (ana.home / "CLAUDE.md").read_text() == (ana.home / "GEMINI.md").read_text() == body
    assert (ana.home / ".claude/skills/catch-up/SKILL.md").is_file()
    assert (ana.home / "reports").is_dir() and (ana.home / "scratch").is_dir()


def test_git_in_a_home_stops_with_the_hint(repo, ana):
    write(repo, {"README.md": "the lead's edit\n"})
    for command in ("checkout -b x", "reset --hard", "commit -am x", "stash"):
        for folder in (ana.home, ana.home / "scratch"):
            done = run(folder, "git", *command.split(), status=128)
            assert "run-git-in-the-worktree-folder" in done.stderr
    assert git(repo, "status", "--short", "--branch") == "## main\n M README.md"


def test_cleaning_or_stashing_main_spares_the_homes(repo, ana):
    write(ana.home, {"reports/a.md": "notes"})
    before = tree(ana.home)
    git(repo, "clean", "-fdx")
    git(repo, "stash", "--all", status=None)
    assert tree(ana.home) == before
    assert_only(repo, "ana")


def test_a_tracks_main_agent_commits_to_main_through_its_link(team, repo):
    cora = team.add("cora", "coordinator")
    write(cora.work_main, {"docs/plan.md": "plan\n"})
    git(cora.work_main, "add", "docs")
    git(cora.work_main, "commit", "-m", "plan")
    assert git(repo, "show", "main:docs/plan.md") == "plan"


def test_adding_again_changes_nothing(team, ana):
    write(ana.worktree, {"src/app.py": "edited"})
    before = tree(ana.home)
    again = team.add("ana")
    assert (again.steps, again.port, tree(ana.home)) == ((), ana.port, before)


def test_another_agent_under_the_name_is_refused(team, ana):
    other = {
        "name": "Ana",
        "profile": "reviewer",
        "runtime": "codex",
        "sandbox": True,
        "allow": ["a"],
    }
    for key, value in other.items():
        with raises(3, "agent_exists", "team retire ana"):
            team.add(**{"name": "ana", key: value})


def test_an_existing_branch_is_refused_unless_reused(team, repo):
    git(repo, "branch", "ana")
    old = git(repo, "rev-parse", "ana")
    commit(repo, {"new": "x"})
    with raises(3, "branch_exists", "--reuse-branch"):
        team.add_many(["bob", "ana"])
    assert team.agents() == []
    assert git(team.add("ana", reuse_branch=True).worktree, "rev-parse", "HEAD") == old


def test_branches_that_cannot_be_had(team, repo, ana, tmp_path):
    git(repo, "branch", "feature/x")
    git(repo, "worktree", "add", "-b", "held", tmp_path / "held")
    for branch in ("main", "feature", "feature/x/y", "held", "ana"):
        with raises(3, "branch_exists"):
            team.add("bob", branch=branch, reuse_branch=True)


def test_base_branch_and_prefix(team, repo):
    first = git(repo, "rev-parse", "HEAD")
    configure(repo, 'branch_prefix = "agents/"')
    assert team.add("ana", base="HEAD~1").base == first
    assert team.add("bob", branch="fix/it").branch == "fix/it"
    assert branches(repo) == ["agents/ana", "fix/it", "main"]


def test_a_branch_starts_at_the_local_tip_and_has_no_upstream(repo, tmp_path):
    git(repo, "branch", "-m", "trunk")
    git(tmp_path, "clone", repo, "clone")
    clone = tmp_path / "clone"
    tip = commit(clone, {"local": "x"})
    git(clone, "switch", "-c", "main", "HEAD~1")
    assert Team.open(clone).add("ana").base == tip
    assert "ana" not in (clone / ".git/config").read_text()


def test_a_failed_add_removes_only_what_it_made(team, repo):
    git(repo, "branch", "old")
    script(repo / ".git/hooks/post-checkout", "echo no luck >&2; exit 1")
    for options in ({}, {"branch": "old", "reuse_branch": True}):
        with raises(4, "git_failed", "no luck", "was not added"):
            team.add("ana", **options)
    git(repo, "branch", "-d", "old")
    assert_only(repo)
    assert "include" not in (repo / ".git/config").read_text()


def test_a_failed_add_leaves_the_empty_folder_that_it_was_given(team, repo, tmp_path):
    (given := tmp_path / "given").mkdir(mode=0o710)
    script(repo / ".git/hooks/post-checkout", "exit 1")
    with raises(4, "git_failed", "was not added"):
        team.add("ana", home=given)
    assert (given.stat().st_mode & 0o777, list(given.iterdir())) == (0o710, [])


def test_a_failed_filter_leaves_no_branch(team, repo):
    commit(repo, {".gitattributes": "*.py filter=broken\n"})
    git(repo, "config", "filter.broken.smudge", "false")
    git(repo, "config", "filter.broken.clean", "cat")
    git(repo, "config", "filter.broken.required", "true")
    with raises(4, "git_failed", "broken"):
        team.add("ana")
    assert_only(repo)


def test_a_dry_run_plans_and_writes_nothing(team, repo):
    before = tree(repo, skip=())
    planned = team.create(dry_run=True)
    assert tree(repo, skip=()) == before
    made = team.create()
    assert [a.name for a in made] == ["coordinator", "developer-1", "developer-2", "reviewer"]
    assert [(a.home, a.steps) for a in planned] == [(a.home, a.steps) for a in made]


@pytest.mark.parametrize(
    ("specs", "code"),
    [
        (["ok", "../up"], "invalid_name"),
        (["-x"], "invalid_name"),
        (["a" * 65], "invalid_name"),
        (["né"], "invalid_name"),
        (["ana\n"], "invalid_name"),
        (["HEAD"], "invalid_branch"),
        (["ana@"], "invalid_spec"),
        (["ana=a=b"], "invalid_spec"),
        (["ana", "ANA"], "usage"),
        (["ok", "ana@develper"], "unknown_profile"),
        (["ana@none/developer"], "unknown_blueprint"),
        (["ana=emacs"], "unknown_runtime"),
        ([f"a{n}" for n in range(1001)], "too_many_agents"),
    ],
)
def test_bad_input_creates_nothing(team, repo, specs, code):
    before = tree(repo, skip=())
    with raises(2, code):
        team.add_many(specs)
    assert tree(repo, skip=()) == before


def test_a_repo_with_no_commits(tmp_path):
    git(tmp_path, "init", "empty")
    with raises(2, "no_commits", "git commit"):
        Team.open(tmp_path / "empty").add("ana")


@pytest.mark.parametrize(("fake", "words"), [(None, "not found"), ("2.30.1", "too old")])
def test_missing_or_old_git(repo, tmp_path, fake, words):
    if fake:
        script(tmp_path / "bin/git", f"echo git version {fake}")
    done = cli(repo, "team", "add", "ana", status=2, env={**os.environ, "PATH": f"{tmp_path}/bin"})
    assert words in done.stderr and "2.38" in done.stderr
    assert not (repo.parent / "project-agents").exists()


def test_from_anywhere_in_a_repo_homes_go_beside_its_main_checkout(repo, ana, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "linked")
    nested = make_repo(ana.worktree / "nested")
    starts = [repo / "src", repo / ".git", tmp_path / "linked", ana.home, ana.worktree, nested]
    for number, start in enumerate(starts):
        assert Team.open(start).add(f"a{number}").home == ana.home.with_name(f"a{number}")


def test_outside_a_repo_there_is_no_worktree(tmp_path, events):
    team = Team.open(tmp_path, progress=events.append)
    cora = team.add("cora", "coordinator")
    assert (cora.home, cora.worktree, cora.work_main) == (
        tmp_path / "agents/instances/cora",
        None,
        None,
    )
    assert "no worktree" in said(events, "note")
    assert (tmp_path / "agents/instances/.agenthome/agents/cora.json").exists()
    assert Team.open(cora.home / "scratch").whoami().name == "cora"
    write(cora.home, {"reports/a.md": "kept"})
    team.retire("cora")
    assert not cora.home.exists()
    assert (team.restore("cora").home / "reports/a.md").read_text() == "kept"


def test_outside_with_repo(tmp_path, repo, ana):
    desk = tmp_path / "desk"
    desk.mkdir()
    bob = Team.open(desk, repo=repo).add("bob")
    assert bob.home == desk / "agents/instances/bob"
    assert git(bob.worktree, "rev-parse", "--git-common-dir") == str(repo / ".git")
    assert Team.open(desk).add("solo").worktree is None
    assert [agent.name for agent in Team.open(bob.home).agents()] == ["ana", "bob"]
    assert [agent.name for agent in Team.open(desk).retire_all()] == ["solo", "bob"]
    assert_only(repo, "ana")


def test_homes_elsewhere(team, repo, tmp_path):
    configure(repo, 'homes_dir = "../homes"')
    assert team.add("ana").home == tmp_path / "homes/ana"
    assert Team.open(tmp_path / "homes/ana").path("ana") == tmp_path / "homes/ana/worktree"
    team.add("bob", home="src/[bob] *")
    assert git(repo, "status", "--porcelain") == ""
    team.retire("bob")
    assert "bob" not in (repo / ".git/info/exclude").read_text()


def test_places_that_cannot_be_a_home(team, ana):
    with raises(3, "home_exists"):
        team.add("bob", home="src")
    for home in (".", ".git/x", "README.md/x", "../project-agents/ana/scratch/x"):
        with raises(2, "invalid_home"):
            team.add("bob", home=home)


def test_a_shared_homes_dir_does_not_hide_the_users_files(team, repo):
    configure(repo, 'homes_dir = "docs"')
    team.add("ana")
    write(repo, {"docs/new.md": "x"})
    assert git(repo, "status", "--porcelain") == "?? docs/new.md"


def test_adding_many_agents_reads_each_record_only_a_few_times(repo, tmp_path):
    need("strace")
    names, trace = [f"a{number}" for number in range(24)], tmp_path / "trace"
    strace = ("strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", trace)
    began = time.monotonic()
    run(repo, *strace, "agenthome", "team", "add", *names)
    for_secrets = time.monotonic() - began + 2  # Those are read once in each second.
    assert 0 < trace.read_text().count('/agents/a0.json"') <= 8 + for_secrets
