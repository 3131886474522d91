"""What a process with a worker's environment can do with git, anywhere in the repo."""

import fcntl
import os
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    eventually,
    git,
    make_repo,
    need,
    process,
    sh,
    shell_of,
    slow_filter,
    write,
)

from agenthome import Team
from agenthome.git import refs

# These are stopped by hooks, so they must fail by any route to git.
HOOKED = [
    "commit --allow-empty -m mistake",
    "commit --no-verify -am mistake",
    "merge --no-edit ana",
    "pull --no-rebase --no-edit . ana",
    "rebase --autostash ana",
    "switch mine",
    "switch -c fresh mine",
    "switch --detach ana",
    "update-ref HEAD ana",
    "stash",
]
WRAPPED = ["add -A", "reset --hard", "clean -fd", "checkout .", "cherry-pick ana", "config a.b c"]


@pytest.fixture
def busy(team, repo, ana):
    """The lead has a branch, a stash and an edit, and ana has a commit."""
    sh(
        repo,
        "git switch -qc mine; echo x > m; git add m; git commit -qm unpushed; git switch -q main",
    )
    sh(repo, "echo stashed >> README.md; git stash -q; echo edit >> src/lib.py; echo x > loose")
    commit(ana.worktree, {"new": "x"})


def state(checkout):
    asked = "git status --porcelain=v2 --branch; git stash list; git rev-parse mine"
    return sh(checkout, f"{asked}; git config --local --list").stdout


@pytest.mark.parametrize(
    "where", ["main", "main on a side branch", "teammate", "person's worktree"]
)
def test_a_worker_changes_no_checkout_but_its_own(team, repo, busy, tmp_path, where):
    checkout = team.add("bob").worktree if where == "teammate" else repo
    if where == "main on a side branch":
        git(repo, "switch", "-c", "wip")
    if where == "person's worktree":
        git(repo, "worktree", "add", "-b", "wip", checkout := tmp_path / "wip")
    write(checkout, {"src/lib.py": "an edit", "loose": "x"})
    git(repo, "config", "alias.co", "checkout -q")
    before, as_ana = state(checkout), shell_of(team, "ana")
    # The wrapper asks one question for all of its commands, so one checkout shows their list.
    wrapped = (*HOOKED, *WRAPPED, "co .") if where == "main" else ("reset --hard", "config a.b c")
    for route, mistakes in (("git", wrapped), (shutil.which("git"), HOOKED)):
        for mistake in mistakes:
            done = as_ana(f"cd {checkout}; {route} {mistake}", status="fails")
            assert state(checkout) == before, (route, mistake)
            assert "ana may not" in done.stderr, (route, mistake, done.stderr)
    as_ana(f"git -C {checkout} -c a.b='c d' add -A", status=1)
    as_ana(f"cd {checkout}; git status; git log; git diff; git branch; git stash list")


@pytest.mark.parametrize(
    "detour",
    [
        "export GIT_WORK_TREE={repo}",
        "export GIT_DIR={repo}/.git",
        "echo 'gitdir: {repo}/.git' > .git",
        "{real} config extensions.worktreeConfig 1; {real} config --worktree core.worktree {repo}",
    ],
)
def test_a_commit_from_the_worktree_cannot_take_mains_files(team, repo, busy, detour):
    before, as_ana = git(repo, "show-ref"), shell_of(team, "ana")
    detour = detour.format(repo=repo, real=shutil.which("git"))
    assert "ana may not" in as_ana(f"{detour}; git commit --no-verify -am x", status=1).stderr
    assert git(repo, "show-ref") == before


TAKING = [
    "git stash pop",
    "git stash apply 0",
    "git stash drop stash@{0}",
    "git stash branch b stash@{0}",
    "git reflog expire --expire=now --all",
    "git update-ref -d refs/stash",
    "$real stash clear",
    "git branch -D mine",
    "$real branch -D mine",
    "$real update-ref -d refs/heads/mine",
    "$real branch -f mine HEAD",
    "git branch -m mine other",
    "git branch -C ana mine",
    "git branch -C ana main",
    "git remote remove origin",
    "git remote set-url origin /elsewhere",
    "git config --system a.b c",
    "git config --file $(git rev-parse --git-common-dir)/config a.b c",
    "git push origin :mine",
    "git push -f origin HEAD:mine",
    "git push . +ana:mine",
    "git push --mirror origin",
    "git branch -fc ana mine",
    "git branch --force --mov mine other",
    "git branch -u ana main",
    "git config remote.origin.url /elsewhere",
    "git config remote.origin.pushUrl /elsewhere",
    "git config --file ~/.gitconfig user.name Robot",
    "git -C ../../../project config -f .git/config a.b c",
    "git --work-tree=../../../project reset --hard",
]


def test_a_worker_takes_nothing_of_the_leads(team, repo, ana, busy, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / "system-config"))
    sh(repo, "git clone -q --bare . ../origin.git; git remote add origin $PWD/../origin.git")
    before, as_ana = (state(repo), git(tmp_path / "origin.git", "show-ref")), shell_of(team, "ana")
    for mistake in TAKING:
        as_ana(f"real={shutil.which('git')}; {mistake}", status="fails")
        assert (state(repo), git(tmp_path / "origin.git", "show-ref")) == before, mistake
        assert git(ana.worktree, "status", "--porcelain") == "", mistake


OWN_WORK = [
    "git switch -c side; git commit --allow-empty -m s; git switch ana; git branch -D side",
    "git branch a/b; git branch -f a/b main; git branch -m a/b c; git gc -q; git branch -D c",
    "git switch mine; git commit --allow-empty -m s; git commit --amend --allow-empty -m t",
    "git switch mine; git rebase ana",
    "git branch --sort -committerdate; git branch --merged main --sort -creatordate",
    "git remote add -f fork ../../../project; git branch --track ff fork/main\n"
    "git remote rename fork f2; test $(git rev-parse --abbrev-ref ff@{u}) = f2/main",
    "git branch s; git branch -fm s t; git branch -u main t; git branch -D t",
    "git worktree add ~/w mine; git -C ~/w switch --detach; git worktree remove ~/w",
    "git -C ../../../project clean -nd; git -C ../../../project add --dry-run .",
    "git remote add -t main up /x; git remote set-url --push up /y; git remote rename up down\n"
    "test $(git remote get-url --push --all down) = /y",
    "git worktree add -b w ../scratch/w; git -C ../scratch/w commit --allow-empty -m w",
    "git worktree add --detach $HOME/w; git -C $HOME/w commit --allow-empty -m w",
    "git commit --allow-empty -m on; echo x >> new; git rebase --autostash mine",
    "git reset --hard; git gc -q",
    "git init -q $HOME/t; cd $HOME/t; git config user.name T; git remote add o /x; touch a\n"
    "git add a; git commit -m a; git switch -c b; git branch -D main; echo >> a; git stash\n"
    "git stash pop; grep 'name = T' .git/config",
    "mkdir $HOME/h; HOME=$HOME/h; git config --global a.b c; grep 'b = c' $HOME/.gitconfig",
]


def test_a_workers_own_work_runs(team, busy):
    as_ana = shell_of(team, "ana")
    for work in OWN_WORK:
        assert "may not" not in as_ana(f"git switch -q ana; {work}").stderr, work


def test_a_worker_cannot_remove_a_persons_worktree(team, repo, ana, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "theirs")
    write(tmp_path / "theirs", {"wip": "x"})
    for named in ("$HOME/../theirs", "theirs"):
        refused = as_agent(team, "ana", f"git worktree remove -f {named}", status=1)
        assert "did not add" in refused.stderr and (tmp_path / "theirs/wip").exists()


def test_a_worker_cannot_drop_a_persons_commits_from_a_branch(team, repo, busy):
    tip = git(repo, "rev-parse", "mine")
    as_agent(team, "ana", "git switch mine; git reset --hard main", status="fails")
    assert git(repo, "rev-parse", "mine") == tip


def test_a_workers_config_wins_in_its_worktrees_and_agenthome_sees_it(team, repo, ana):
    git(repo, "config", "pull.rebase", "false")
    work = """git config pull.rebase true; git worktree add -q --detach $HOME/w
        git config pull.rebase; git -C $HOME/w config pull.rebase
        echo notes.txt > ../ignore; git config --global core.excludesFile $AGENTHOME_HOME/ignore
        echo x > notes.txt; git status --porcelain"""
    assert as_agent(team, "ana", work).stdout == "true\ntrue\n"
    assert team.agents()[0].changed == 0


def test_a_branch_is_not_a_workers_for_having_the_name_of_one_that_was(team, repo, ana):
    as_agent(team, "ana", "git branch tmp; git branch -D tmp; git branch kept")
    git(repo, "branch", "tmp")
    as_agent(team, "ana", "git branch -D tmp", status="fails")
    team.retire("ana")
    team.restore("ana")
    as_agent(team, "ana", "git branch -D kept")


def test_a_worker_gets_its_own_stash_from_under_another(team, repo, ana, busy):
    as_agent(
        team, "ana", "git switch -q --detach; echo one > new; git stash; echo two > new; git stash"
    )
    git(repo, "stash")
    assert as_agent(team, "ana", "git stash pop -q; cat new; git stash clear").stdout == "two\n"
    assert [line.split(":")[1] for line in git(repo, "stash", "list").split("\n")] == [
        " WIP on main"
    ] * 2


def test_workers_stash_side_by_side(team):
    names = [agent.name for agent in team.add_many(["a", "b", "c"])]
    loop = """for n in 1 2 3 4 5; do echo $AGENTHOME_NAME $n > README.md
        git stash -q; git stash pop -q; grep -x "$AGENTHOME_NAME $n" README.md; done"""
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda name: as_agent(team, name, loop), names))
    assert [one.stdout.count("\n") for one in done] == [5, 5, 5]


def is_stash_locked(repo):
    descriptor = os.open(repo / ".git/refs", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


@pytest.mark.parametrize("killed", ["the wrapper", "the wrapper and git"])
def test_the_stash_is_locked_for_as_long_as_git_runs(team, repo, tmp_path, killed):
    ana, _ = team.add_many(["ana", "bob"])
    write(ana.worktree, {".gitattributes": "README.md filter=slow", "README.md": "ana's"})
    waiting, gate = slow_filter(repo, tmp_path)
    stash = team.command("ana", ["git", "stash"])
    with process(*stash.argv, cwd=stash.cwd, env=stash.env, start_new_session=True) as wrapper:
        eventually(waiting.exists)
        assert is_stash_locked(repo)
        (os.kill if killed == "the wrapper" else os.killpg)(wrapper.pid, signal.SIGKILL)
        wrapper.wait()
        if killed == "the wrapper":
            assert is_stash_locked(repo)
            gate.touch()
    popped = as_agent(team, "bob", "echo bob > README.md; git stash -q; git stash pop -q; cat R*")
    assert popped.stdout == "bob\n" and not is_stash_locked(repo)
    assert git(repo, "show", "stash:README.md") == "ana's"


def test_a_workers_config_is_its_own(team, repo, ana, tmp_path):
    bob, before = team.add("bob"), (state_of_config(repo, tmp_path))
    make_repo(tmp_path / "up")
    as_agent(
        team,
        "ana",
        f"""git config user.name Robot; git config --local a.dash -- ; git config --global a.g 'x y'
        git config core.hooksPath .husky; git remote add -f up {tmp_path}/up; git rev-parse up/main
        test "$(git config --local user.name) $(git config core.hooksPath)" = "Robot .husky"
        test "$(git config --global a.g) $(git config --global user.name)" = "x y Lead"
        git commit --allow-empty -m mine; git remote set-url up /x; git remote remove up
        test -z "$(git remote)$(git for-each-ref refs/remotes)" """,
    )
    assert git(ana.worktree, "log", "-1", "--format=%an %cn") == "ana Robot"
    assert git(bob.worktree, "config", "user.name") == "Lead"
    assert state_of_config(repo, tmp_path) == before
    sh(ana.worktree, "git update-ref refs/heads/main HEAD", status="fails")


def state_of_config(repo, tmp_path):
    return (repo / ".git/config").read_text(), (tmp_path / "user/.gitconfig").read_text()


def test_a_sandboxed_workers_file_never_configures_the_leads_git(team):
    need("bwrap")
    ana = team.add("ana", sandbox=True)
    as_agent(team, "ana", "printf '[a]\\nb=c\\n' > $(git rev-parse --git-dir)/agenthome-config")
    git(ana.worktree, "config", "a.b", status=1)


def test_an_agent_cannot_push_to_its_base(team, repo):
    sh(repo, "git clone -q --bare . ../origin.git; git remote add origin $PWD/../origin.git")
    sh(repo, "git push -q origin main:develop; git branch --track local origin/develop")
    for other_name in ("origin/develop", "local"):
        assert "develop" in refs.branch_names(repo, other_name)
    commit(team.add("ana", base="origin/develop~0").worktree, {"new": "x"})
    done = sh(team.path("ana"), "git push origin HEAD:develop", status="fails")
    assert "may not push to develop" in done.stderr
    as_agent(
        team, "ana", "git push -u origin ana; git push origin HEAD:more; git push origin :more"
    )


def test_an_agent_that_tracks_main_works_there_as_before(team, repo, busy):
    team.add("cora", "coordinator")
    work = (
        "cd ../work-main; git commit -am docs; git stash pop; git branch -D mine; git config a.b c"
    )
    as_agent(team, "cora", work)
    assert git(repo, "config", "a.b") == "c"


def test_a_workers_own_agenthome_commands_still_run(team, repo, ana):
    commit(repo, {"later": "x"})
    as_agent(team, "ana", "agenthome sync ana; agenthome doctor; agenthome team add bob; ls later")


@pytest.mark.parametrize("folder", ["it's [a] *repo", "a:b"])
def test_the_repos_path_may_hold_anything(tmp_path, folder):
    repo = make_repo(tmp_path / folder)
    team = Team.open(repo)
    team.add("ana")
    for route in ("git", shutil.which("git")):
        done = as_agent(
            team, "ana", f"cd {shlex.quote(str(repo))}; {route} commit --allow-empty -m x", status=1
        )
        assert "may not" in done.stderr
    as_agent(team, "ana", "git config a.b c; git commit --allow-empty -m x")
    git(repo, "config", "a.b", status=1)


def test_with_the_guard_off_a_worker_has_plain_git(team, repo):
    configure(repo, "guard = false")
    team.add("ana")
    as_agent(team, "ana", f"git -C {repo} commit --allow-empty -m x; git config a.b c")
    assert git(repo, "config", "a.b") == "c"


def test_a_persons_worktree_with_a_detached_head_is_not_the_workers(team, repo, ana, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "mine")
    (tmp_path / "mine/README.md").write_text("edited")
    refused = as_agent(team, "ana", f"git -C {tmp_path}/mine reset --hard", status=1)
    assert "may not" in refused.stderr and (tmp_path / "mine/README.md").read_text() == "edited"
    as_agent(team, "ana", f"git worktree add -d {tmp_path}/own; git -C {tmp_path}/own reset --hard")
