import os
import shlex
import shutil
import signal
import sys
from itertools import count

import pytest
import victim
from helpers import (
    as_agent,
    assert_only,
    branches,
    cli,
    cli_json,
    commit,
    configure,
    git,
    git_version,
    homes_of,
    hooks,
    make_repo,
    need,
    process,
    raises,
    run,
    said,
    sh,
    tree,
    write,
)

EVERY_KIND = """
echo c > committed; git add .; git commit -qm work
echo staged > src/app.py; git add src; echo later > src/app.py; rm README.md
echo u > 'un tracked'; echo KEY=1 > .env; mkdir build; echo o > build/out; chmod 700 build
"""
DIVERGE = """
git switch -qc side; echo side > src/app.py; git commit -qam side; git switch -q -
echo mine > src/app.py; git commit -qam mine; side=$(git rev-parse side); git branch -qD side
"""
# What is done in the worktree, and what must work there after it has been adopted.
STATES = {
    "every kind of file": (EVERY_KIND, "git commit -qm x; git show HEAD:src/app.py | grep staged"),
    "a paused rebase": (
        f"{DIVERGE} git rebase $side || true",
        "git add src; GIT_EDITOR=true git rebase --continue; git branch --show-current | grep fix",
    ),
    "a paused merge": (f"{DIVERGE} git merge $side || true", "git commit -qam m; git show HEAD^2"),
    "a bisect": (
        "for n in 1 2 3; do git commit -q --allow-empty -m $n; done; git bisect start HEAD HEAD~3",
        "git bisect reset; git branch --show-current | grep fix",
    ),
    "a sparse checkout, and settings of its own": (
        """git sparse-checkout set src; git config --worktree user.name Mine
        git config --worktree core.worktree "$PWD" """,
        "git sparse-checkout list | grep src; test ! -e docs; git config user.name | grep Mine",
    ),
}


def add_worktree(repo, path, *options):
    git(repo, "worktree", "add", "-q", *(options or ("-b", "fix")), path)
    return path


@pytest.fixture
def theirs(repo, tmp_path):
    return add_worktree(repo, tmp_path / "project.fix")


def contents(worktree):
    asked = (
        ("status", "--porcelain=v2", "--branch", "--ignored"),
        ("ls-files", "--stage", "-v"),
        ("reflog", "HEAD"),
    )
    return tree(worktree), [git(worktree, "--no-optional-locks", *args) for args in asked]


@pytest.mark.parametrize("state", STATES)
def test_all_of_it_survives_adopting_retiring_and_restoring(team, repo, theirs, state):
    make, afterwards = STATES[state]
    sh(theirs, make)
    before, branch_log = contents(theirs), git(repo, "reflog", "fix")
    agent = team.adopt(theirs)
    assert (agent.name, agent.branch, agent.state) == ("fix", "fix", "ready")
    assert contents(agent.worktree) == before and git(repo, "reflog", "fix") == branch_log
    assert not theirs.exists() and "prunable" not in git(repo, "worktree", "list")
    team.retire("fix", force=True)
    git(repo, "gc", "-q", "--prune=now")
    team.restore("fix")
    assert contents(agent.worktree) == before
    as_agent(team, "fix", afterwards)
    assert_only(repo, "fix")


def test_it_is_guarded_and_lands_like_any_other(team, repo):
    theirs = add_worktree(repo, repo / ".claude/worktrees/login", "-b", "feature/login")
    commit(theirs, {"login.py": "x"})
    commit(repo, {"other": "main has moved on"})
    planned = cli_json(repo, "team", "adopt", ".claude/worktrees/login", "--dry-run")["agents"][0]
    assert "move the worktree" in planned["steps"] and team.agents() == [] and theirs.exists()
    (agent,) = cli_json(repo, "team", "adopt", ".claude/worktrees/login/src")["agents"]
    assert (agent["name"], agent["branch"]) == ("feature-login", "feature/login")
    refused = as_agent(team, "feature-login", "git update-ref refs/heads/main HEAD", status="fails")
    assert "agenthome: " in refused.stderr
    for again in (theirs, agent["worktree"], agent["home"]):
        assert "Already here: feature-login" in cli(repo, "team", "adopt", again).stdout
    with raises(3, "agent_exists", "feature-login"):
        team.adopt(theirs, name="other")
    assert team.land("feature-login").paths == ("login.py",)
    assert team.retire("feature-login").branch_kept is False
    assert_only(repo)


def test_a_detached_head_gets_a_branch(team, repo, tmp_path):
    theirs = add_worktree(repo, tmp_path / "try it", "--detach")
    made = commit(theirs, {"new": "x"})
    git(repo, "branch", "try-it")
    with raises(3, "agent_exists", "in the way"):
        team.adopt(theirs, name="try-it")
    agent = team.adopt(theirs)
    assert git(agent.worktree, "branch", "--show-current") == agent.name == "try-it-2"
    assert git(repo, "rev-parse", "try-it-2") == made and team.doctor().ok


def test_names_that_are_taken(team, repo, tmp_path):
    team.add_many(["fix", "fix-2"])
    team.retire("fix-2")
    theirs = add_worktree(repo, tmp_path / "w", "-b", "worktree-fix")
    with raises(3, "agent_exists"):
        team.adopt(theirs, name="Fix")
    with raises(2, "invalid_name"):
        team.adopt(theirs, name="a/b")
    assert team.adopt(theirs).name == "fix-3"
    assert team.adopt(add_worktree(repo, tmp_path / "修正", "-b", "修正")).name == "adopted"


def test_what_cannot_be_adopted_is_left_as_it_is(team, repo, theirs, tmp_path):
    def refused(path, *error):
        with raises(*error):
            team.adopt(path)

    sh(theirs, EVERY_KIND)
    before = contents(theirs)
    refused(repo / "src", 3, "main_checkout")
    refused(tmp_path / "nowhere", 2, "no_folder")
    refused(tmp_path, 2, "not_a_worktree")
    other = add_worktree(make_repo(tmp_path / "other"), tmp_path / "other.fix")
    refused(other, 2, "not_a_worktree", "another repo")
    refused(shutil.copytree(theirs, tmp_path / "copy"), 3, "worktree_misdirected")
    refused(add_worktree(repo, tmp_path / "main", "--force"), 3, "branch_exists", "main branch")
    with process("sleep", "60", cwd=theirs / "src") as child:
        refused(theirs, 3, "in_use", f"sleep (process {child.pid})")
    git(repo, "worktree", "lock", "--reason", "on a stick", theirs)
    refused(theirs, 3, "worktree_locked", "on a stick", "git worktree unlock")
    git(repo, "worktree", "unlock", theirs)
    inner = add_worktree(repo, theirs / "build/inner", "--detach")
    refused(theirs, 3, "other_worktree", str(inner))
    git(inner, "bisect", "start")
    refused(inner, 3, "paused_operation", "bisect")
    git(repo, "worktree", "remove", inner)
    team.fill_spares(1)
    refused(next(homes_of(repo).glob(".spares/*/worktree")), 3, "in_use", "agenthome's own")
    team.add("ana")
    assert "may not" in as_agent(team, "ana", f"agenthome team adopt {theirs}", status=3).stderr
    assert contents(theirs) == before and [agent.name for agent in team.agents()] == ["ana"]


def test_from_a_shell_inside_it(team, repo, theirs):
    command = f"{shlex.quote(sys.executable)} -m agenthome team adopt . --name ana"
    done = sh(theirs / "src", f"{command} | cat; {command}")
    assert "Adopted: ana" in done.stdout and "Already here: ana" in done.stdout
    assert f"cd {team.path('ana')}" in done.stderr


def test_a_bare_repos_worktree_is_adopted_and_started_from_inside(repo, tmp_path):
    need("tmux")
    git(tmp_path, "clone", "-q", "--bare", repo, "bare/.git")
    theirs = add_worktree(tmp_path / "bare", tmp_path / "bare/fix")
    (agent,) = cli_json(theirs, "team", "adopt", ".", "--runtime", "shell", "--start")["agents"]
    assert agent["running"] and git(agent["worktree"], "status", "--short") == ""
    cli(tmp_path / "bare", "team", "down")
    cli(tmp_path / "bare", "doctor")


def test_submodules_and_relative_paths(team, repo, tmp_path):
    inner, outer = (make_repo(tmp_path / name) for name in ("inner", "outer"))
    sh(outer, f"git submodule -q add {inner} inner; git commit -qm inner")
    sh(repo, f"git submodule -q add {outer} libs/outer; git commit -qm outer")
    relative = ["--relative-paths"] if git_version() >= (2, 48) else []
    theirs = add_worktree(repo, tmp_path / "a/b/fix", "-b", "fix", *relative)
    git(theirs, "submodule", "-q", "update", "--init", "--recursive")
    made = commit(theirs / "libs/outer/inner", {"only-here": "x"})
    write(theirs, {"libs/outer/README.md": "edited"})
    before = git(theirs, "status", "--porcelain=v2")
    folder = team.adopt(theirs).worktree
    for _ in ("adopted", "restored"):
        assert git(folder, "status", "--porcelain=v2") == before
        assert git(folder / "libs/outer/inner", "rev-parse", "HEAD") == made
        team.retire("fix", force=True)
        team.restore("fix")


def test_a_virtualenv_and_links_still_work(team, repo, theirs):
    run(theirs, sys.executable, "-m", "venv", "--without-pip", ".venv")
    site = next(theirs.glob(".venv/lib/*/site-packages"))
    write(site, {"project.pth": f"{theirs}/src\n{theirs}.other\n"})
    write(
        theirs, {".venv/bin/tool": f"#!{theirs}/.venv/bin/python\nimport mine", "src/mine.py": ""}
    )
    write(repo, {".env": "main's"})
    sh(theirs, 'chmod +x .venv/bin/tool; ln -s ../project/.env .; ln -s "$PWD/docs" a; ln -s a b')
    folder = team.adopt(theirs).worktree
    used = sh(folder, '. .venv/bin/activate; tool; echo "$VIRTUAL_ENV"; cat .env b/guide.md')
    assert used.stdout == f"{folder}/.venv\nmain'sguide\n" and os.readlink(folder / "b") == "a"
    assert f"{theirs}.other" in next(folder.glob(".venv/lib/*/*/project.pth")).read_text()


def test_setup_runs_only_where_it_can_overwrite_nothing(team, repo, theirs, tmp_path, events):
    hooks(repo, setup="echo new > .env; echo x > made")
    write(theirs, {".env": "mine"})
    assert (team.adopt(theirs).worktree / ".env").read_text() == "mine"
    assert "setup was not run" in said(events, "note")
    clean = team.adopt(add_worktree(repo, tmp_path / "clean", "-b", "clean"))
    assert (clean.worktree / ".env").read_text() == "new\n"
    assert team.retire("clean").branch_kept  # It was not ours, and has not moved.


def test_work_can_be_for_another_branch(team, repo, tmp_path):
    git(repo, "branch", "release")
    assert team.adopt(add_worktree(repo, tmp_path / "fix"), base="release").lands_on == "release"
    with raises(3, "branch_exists", "where fix's work lands"):
        team.adopt(add_worktree(repo, tmp_path / "release", "--checkout"))


# It dies just before the nth rename that is not of one of the store's or the home's small files.
KILLED_AT_RENAME = """
import itertools, os, re, signal, sys
from agenthome import Team
numbers = itertools.count(1)
def hook(event, args):
    is_move = event == "os.rename" and not re.search("-tmp-|__pycache__", str(args[0]))
    is_pointer = event == "os.rename" and str(args[1]).endswith(("/.git", "/gitdir", "/locked"))
    if (is_move or is_pointer) and next(numbers) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
Team.open().adopt(sys.argv[1])
"""


def killed_at_rename(repo, number, _, path):
    done = run(repo, sys.executable, "-c", KILLED_AT_RENAME, path, number, status=None)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


@pytest.mark.slow
@pytest.mark.parametrize("where", ["rename", "step", "rename, on another disk"])
def test_a_kill_loses_nothing_and_is_finished(team, repo, tmp_path, request, where):
    parent = request.getfixturevalue("small_disk") if "disk" in where else tmp_path
    kill = victim.killed_at if where == "step" else killed_at_rename
    for number in count(1):
        name = f"w{number}"
        theirs = add_worktree(repo, parent / name, "-b", name)
        sh(theirs, EVERY_KIND)
        before = contents(theirs)
        was_killed = kill(repo, number, "adopt", str(theirs))
        git(repo, "worktree", "prune")
        if was_killed and team.agents() and "rename" in where:
            with raises(3, "unfinished", f"team adopt {theirs}"):
                team.retire(name, force=True)
        if number % 2 and team.agents():
            assert team.doctor(fix=True).ok
        else:
            team.adopt(theirs)
        assert contents(team.path(name)) == before
        assert not theirs.exists() and not list(parent.glob("*moving*"))
        assert not list(team.path(name, home=True).glob("*partial"))
        assert_only(repo, name)
        team.retire(name, force=True)
        git(repo, "branch", "-D", name)
        if not was_killed:
            break
    assert number > 5


def test_what_was_done_after_a_kill_is_kept(team, repo, theirs):
    assert killed_at_rename(repo, 2, "adopt", theirs)
    sh(theirs, f"git switch -qc other; {EVERY_KIND}")
    before = contents(theirs)
    with raises(3, "interrupted", "Nothing was adopted"):
        team.adopt(theirs)
    assert team.agents() == [] and "locked" not in git(repo, "worktree", "list")
    assert contents(team.adopt(theirs).worktree) == before


@pytest.mark.slow
def test_a_copy_that_does_not_fit_is_taken_back(team, repo, theirs, small_disk):
    configure(repo, f"homes_dir = '{small_disk}/homes'")
    write(theirs, {"build/large": os.urandom(10 << 20)})
    before = contents(theirs)
    with raises(4, "disk_failed", "No space", "Nothing was adopted"):
        team.adopt(theirs)
    assert contents(theirs) == before and team.agents() == []
    assert branches(repo) == ["fix", "main"] and not list(small_disk.glob("homes/[!.]*"))


def test_packages_that_are_linked_from_elsewhere_are_not_changed(tmp_path, repo, team):
    git(repo, "worktree", "add", "-q", theirs := tmp_path / "linked")
    write(tmp_path, {"shared/python3/site-packages/a.pth": str(theirs)})
    write(theirs, {".venv/pyvenv.cfg": ""})
    (theirs / ".venv/lib").symlink_to(tmp_path / "shared")
    team.adopt(theirs)
    assert (tmp_path / "shared/python3/site-packages/a.pth").read_text() == str(theirs)
