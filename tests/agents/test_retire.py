import os
import shutil
import tarfile

import pytest
from helpers import (
    assert_only,
    branches,
    cli,
    cli_process,
    commit,
    configure,
    git,
    make_repo,
    process,
    raises,
    said,
    sh,
    snapshot,
    tree,
    write,
)
from victim import killed_at

from agenthome import Team

DIVERGE = """
git switch -qc side; echo side > src/app.py; git commit -qam side; git switch -q ana
echo a > src/app.py; git commit -qam a; echo b > b; git add b; git commit -qm b
side=$(git rev-parse side); git branch -qD side
"""

# Each kind of work: how to make it, and a command that must work once it is restored.
WORK = {
    "staged, then edited again": (
        "echo staged > src/app.py; git add src; echo later > src/app.py; git rm -q README.md",
        "git commit -qm x; git show HEAD:src/app.py | grep staged",
    ),
    "an untouched file with another version in the index": (
        "git update-index --cacheinfo 100644,$(echo x | git hash-object -w --stdin),README.md",
        "",
    ),
    "unstaged and deleted": ("echo x >> src/app.py; rm -r docs", ""),
    "untracked, with odd names": (
        r"""echo a > "$(printf 'new\nline')"; echo b > "$(printf 'caf\351 "$x')"; echo c > ./-rf
        mkdir -p empty/folder; ln -s /etc/passwd link; ln -s nowhere dangling; mkfifo pipe
        echo n > intended; git add -N intended""",
        "",
    ),
    "modes": (
        "chmod 755 src/app.py; chmod 600 README.md; mkdir ro; echo x > ro/f; chmod 555 ro",
        "",
    ),
    "a file and a folder swapped": ("rm -r docs README.md; echo x > docs; mkdir README.md", ""),
    "assume-unchanged": ("git update-index --assume-unchanged src/app.py; echo x > src/app.py", ""),
    "skip-worktree": ("git update-index --skip-worktree README.md; echo x > README.md", ""),
    "hidden by settings": (
        """git config status.showUntrackedFiles no; git config core.fileMode false
        git config core.trustctime false; git config core.checkStat minimal
        echo x > new; chmod +x src/lib.py
        cp -p README.md ../was; echo HELLO > README.md; touch -r ../was README.md""",
        "",
    ),
    "hidden by a lossy filter": (
        """git config filter.strip.clean 'grep -v OUTPUT'; echo '*.py filter=strip' > .gitattributes
        echo OUTPUT >> src/app.py; git add -A; git commit -qm attributes""",
        "",
    ),
    "detached commits": ("git switch -q --detach; echo x > x; git add x; git commit -qm loose", ""),
    "commits left in the reflog": (
        "git switch -q --detach; git commit -q --allow-empty -m left; git switch -q ana",
        "git log -1 --format=%s HEAD@{1} | grep left",
    ),
    "new attributes": ("echo '*.md eol=crlf' > .gitattributes; git add .", ""),
    "work inside a virtualenv": (
        """mkdir -p .venv/src ../scratch/try; touch .venv/pyvenv.cfg ../scratch/try/pyvenv.cfg
        git init -q .venv/src/lib; echo x > ../scratch/try/analysis.py""",
        "",
    ),
    "a paused rebase": (
        f"{DIVERGE} echo dirty >> README.md; git rebase --autostash $side || true",
        """echo fixed > src/app.py; git add src; GIT_EDITOR=true git rebase --continue
        test -f b; grep dirty README.md; git log --format=%s | grep side""",
    ),
    "a paused merge": (
        f"{DIVERGE} git merge $side || true",
        "git checkout --theirs src/app.py; git commit -qam m; git show HEAD^2:src/app.py",
    ),
    "a paused cherry-pick": (f"{DIVERGE} git cherry-pick $side || true", "git cherry-pick --abort"),
    "ignored files": ("echo KEY=1 > .env; mkdir build; echo x > build/out; echo l > src/a.log", ""),
    "a nested repo": (
        """git init -q nested; cd nested; mkdir node_modules; echo x > node_modules/kept.js
        git add .; git commit -qm inner; echo y >> node_modules/kept.js""",
        "git -C nested fsck; git -C nested log --format=%s | grep inner",
    ),
    "notes and reports": (
        "cd ..; echo r > reports/a.md; echo n > N.md; echo e >> AGENTS.md; git init -q scratch/r",
        "",
    ),
}


@pytest.mark.parametrize(
    ("kind", "spares"), [*((kind, 0) for kind in WORK), ("hidden by settings", 1)]
)
def test_work_is_identical_after_a_forced_retire_and_a_restore(team, repo, kind, spares):
    team.fill_spares(spares)
    make, afterwards = WORK[kind]
    ana = team.add("ana")
    sh(ana.worktree, make)
    before = snapshot(ana)
    team.retire("ana", force=True)
    assert not ana.home.exists()
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now; git clean -qfdx")
    assert snapshot(team.restore("ana")) == before
    sh(ana.worktree, f"git fsck --no-dangling\n{afterwards}")


def test_submodule_commits_come_back(team, repo, tmp_path):
    git(repo, "submodule", "add", make_repo(tmp_path / "dep"), "dep")
    git(repo, "commit", "-m", "dep")
    ana = team.add("ana")
    unpushed = commit(ana.worktree / "dep", {"mine": "x"})
    write(ana.worktree, {"dep/README.md": "edited"})
    before = snapshot(ana)
    with raises(3, "uncommitted", "dep"):
        team.retire("ana")
    team.retire("ana", force=True)
    git(repo, "gc", "--prune=now")
    assert not git(repo, "submodule", "status").startswith("-")
    assert snapshot(team.restore("ana")) == before
    assert git(ana.worktree / "dep", "rev-parse", "HEAD") == unpushed


def test_commits_behind_an_unborn_head_are_kept(team, repo, ana):
    sh(ana.worktree, WORK["detached commits"][0])
    loose = git(ana.worktree, "rev-parse", "HEAD")
    git(ana.worktree, "switch", "--orphan", "pages")
    assert team.check_lease("ana").ok
    team.retire("ana")
    git(repo, "gc", "--prune=now")
    assert git(team.restore("ana").worktree, "show", f"{loose}:x") == "x"


def test_the_order_and_that_nothing_is_left(team, repo, events):
    cora = team.add("cora", "coordinator")
    config, files = (repo / ".git/config").read_text(), tree(repo)
    events.clear()
    assert team.retire("cora", dry_run=True).state == "retired" and cora.home.exists()
    assert not team.retire("cora").branch_kept
    assert [event.message for event in events] == [
        "save the work",
        "remove the worktree",
        "unlink work-main",
        "delete the identity",
        "remove the home",
        "settle the branch",
    ]
    assert_only(repo)
    assert tree(repo) == files
    assert config.startswith((repo / ".git/config").read_text())
    assert (team.retire("cora").steps, team.retire("cora").state) == ((), "retired")
    assert team.restore("cora").work_main.resolve() == repo
    assert team.restore("cora").steps == ()


@pytest.mark.parametrize(
    ("kind", "code", "words"),
    [
        ("unstaged and deleted", "uncommitted", "src/app.py"),
        ("assume-unchanged", "uncommitted", "src/app.py"),
        ("skip-worktree", "uncommitted", "README.md"),
        ("hidden by settings", "uncommitted", "new"),
        ("a paused rebase", "paused_operation", "rebase"),
    ],
)
def test_unsaved_work_is_refused(team, ana, kind, code, words):
    sh(ana.worktree, WORK[kind][0])
    with raises(3, code, words, "--force"):
        team.retire("ana")


def test_one_refusal_stops_the_whole_batch(team, ana):
    team.add("bob")
    write(ana.worktree, {"new": "x"})
    before = snapshot(ana)
    with raises(3, "uncommitted"):
        team.retire_many(["bob", "ana"])
    assert [agent.state for agent in team.agents()] == ["ready", "ready"]
    assert snapshot(ana) == before


def test_a_process_at_work_is_named(team, ana):
    with process("sleep", "60", cwd=ana.worktree / "src") as child:
        with raises(3, "in_use", f"sleep (process {child.pid})"):
            team.retire("ana")
        team.retire("ana", force=True)
        assert child.poll() is None


def test_an_agent_cannot_retire_itself(repo, ana):
    for cwd, options in ((ana.home, ()), (ana.worktree, ("-C", repo))):
        done = cli_process(cwd, *options, "team", "retire", "ana", "--force", status=3)
        assert "cannot retire itself" in done.stderr
    assert Team.open(ana.home).retire_all() == []


def test_only_caches_are_dropped_and_ignored_files_stay_out_of_git(team, repo):
    commit(repo, {"vendor/node_modules/tracked.js": "x"})
    configure(repo, 'disposable = ["build/"]')
    ana = team.add("ana")
    dropped = {"node_modules/.cache/a": "", "env/pyvenv.cfg": "", "build/a": ""}
    dropped["cache/CACHEDIR.TAG"] = "Signature: 8a477f597d28d172789f06886806bc55\n"
    kept = {".env": "hunter2", "notes/CACHEDIR.TAG": "no", "vendor/node_modules/tracked.js": "y"}
    write(ana.worktree, dropped | kept)
    output = cli(repo, "team", "retire", "ana", "--force").stdout
    assert all(f"worktree/{name.split('/')[0]}" in output for name in dropped)
    assert "hunter2" not in git(repo, "cat-file", "--batch-all-objects", "--batch")
    team.restore("ana")
    assert not any((ana.worktree / name).exists() for name in dropped)
    assert {name: (ana.worktree / name).read_text() for name in kept} == kept


@pytest.mark.parametrize("spares", [0, 1])
def test_an_edit_that_keeps_size_and_time_is_seen_straight_after_an_add(team, spares):
    team.fill_spares(spares)
    ana = team.add("ana")
    sh(ana.worktree, "cp -p README.md ../was; echo HELLO > README.md; touch -r ../was README.md")
    with raises(3, "uncommitted", "README.md"):
        team.retire("ana")
    team.retire("ana", force=True)
    assert (team.restore("ana").worktree / "README.md").read_text() == "HELLO\n"


@pytest.mark.parametrize("spares", [0, 1])
def test_untouched_files_are_left_to_git(team, spares):
    team.fill_spares(spares)
    write(team.add("ana").worktree, {"src/app.py": "x"})
    with tarfile.open(team.retire("ana", force=True).archive / "worktree.tar") as tar:
        saved = [m.name for m in tar if m.isfile() and m.name.startswith("worktree/")]
    assert "worktree/src/app.py" in saved and "worktree/README.md" not in saved


def test_if_saving_fails_nothing_is_deleted(team, repo, ana):
    write(ana.worktree, {"new": "x"})
    before = snapshot(ana)
    write(repo, {".git/refs/agenthome": git(repo, "rev-parse", "HEAD") + "\n"})
    with raises(4, "git_failed", "ana is incomplete"):
        team.retire("ana", force=True)
    assert snapshot(ana) == before


def test_work_that_arrives_after_the_save_is_saved_too(repo, ana):
    def keep_working(event):
        if event.message == "remove the worktree":
            commit(ana.worktree, {"late": "commit"})
            write(ana.worktree, {"later": "file"})
        if event.message == "remove the home":
            write(ana.home, {"reports/last.md": "note"})

    assert Team.open(repo, progress=keep_working).retire("ana").branch_kept
    Team.open(repo).restore("ana")
    assert git(ana.worktree, "show", "HEAD:late") == "commit"
    assert (ana.worktree / "later").exists() and (ana.home / "reports/last.md").exists()


def test_an_unmerged_branch_is_kept_and_survives_being_deleted(team, repo, ana):
    tip = commit(ana.worktree, {"new": "x"})
    assert team.retire("ana").branch_kept and branches(repo) == ["ana", "main"]
    assert [(agent.name, agent.state) for agent in team.agents(retired=True)] == [
        ("ana", "retired")
    ]
    git(repo, "branch", "-f", "ana", "main")
    with raises(3, "branch_exists", "git branch -m"):
        team.restore("ana")
    sh(repo, "git branch -D ana; git reflog expire --expire=now --all; git gc --prune=now")
    assert git(team.restore("ana").worktree, "rev-parse", "ana") == tip
    assert team.agents(retired=True) == []


def test_links_out_of_a_home_are_never_followed(team, repo, ana, tmp_path):
    write(tmp_path, {"outside/file": "x"})
    for name in ("worktree/out", "scratch/out", "work-main", ".agenthome/secrets"):
        (ana.home / name).symlink_to(tmp_path / "outside")
    team.retire("ana", force=True)
    assert os.listdir(tmp_path / "outside") == ["file"]


def test_the_users_other_worktrees_are_left_alone(team, repo, ana, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "unmounted")
    shutil.rmtree(tmp_path / "unmounted")
    git(repo, "worktree", "add", "--detach", ana.home / "scratch/guest")
    with raises(3, "other_worktree", "guest"):
        team.retire("ana", force=True)
    git(repo, "worktree", "remove", ana.home / "scratch/guest")
    team.retire("ana")
    assert "unmounted" in git(repo, "worktree", "list")


def test_gc_destroys_only_what_is_old(team, repo, ana):
    sh(ana.worktree, WORK["detached commits"][0])
    loose = git(ana.worktree, "rev-parse", "HEAD")
    archive = team.retire("ana").archive
    assert [found.removed for found in team.gc()] == [False]
    assert [found.removed for found in team.gc(older_than=0, dry_run=True)] == [True]
    assert archive.exists()
    assert [found.path for found in team.gc(older_than=0)] == [archive]
    assert not archive.exists() and team.agents(retired=True) == []
    git(repo, "gc", "--prune=now")
    git(repo, "cat-file", "-e", loose, status="fails")


def test_a_branch_whose_commit_is_missing_does_not_stop_a_forced_retire(team, repo, ana):
    write(repo, {".git/refs/heads/ana": "1" * 40 + "\n"})
    assert "is gone" in cli(repo, "doctor", status=1).stdout
    assert team.retire("ana", force=True).state == "retired"


def test_a_borrowed_branch_is_kept(team, repo):
    git(repo, "branch", "develop")
    team.add("ana", branch="develop", reuse_branch=True)
    assert team.retire("ana").branch_kept and "develop" in branches(repo)


def test_a_retirement_whose_archive_was_deleted_saves_anew(team, repo, ana):
    write(ana.worktree, {"new": "x"})
    assert killed_at(repo, 4, "retire", "ana", "force")
    shutil.rmtree(repo / ".git/agenthome/archives")
    team.retire("ana")
    assert (team.restore("ana").worktree / "new").exists()


def test_a_shared_hook_that_needs_the_home_is_named(team, repo, ana, events):
    write(repo, {".git/hooks/pre-commit": f"INSTALL_PYTHON={ana.worktree}/.venv/bin/python"})
    team.retire("ana")
    assert "hooks/pre-commit runs a program from its home" in said(events, "warning")
