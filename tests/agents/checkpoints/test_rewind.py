"""What an agent destroys comes back."""

import json
import os

import pytest
from helpers import (
    cli,
    cli_json,
    commit,
    git,
    make_repo,
    need,
    raises,
    script,
    sh,
    shell_of,
    slow_except,
    tree,
    write,
)
from worktree_states import state_of

from agenthome.saving.checkpoints import observe

WORK = r"""
echo committed > done.txt; git add done.txt; git commit -qm done
echo staged > src/app.py; git add src/app.py; echo unstaged >> src/app.py
echo edited > README.md; chmod +x README.md; rm src/lib.py
git rm -q docs/guide.md; echo now a file > docs
mkdir -p new/deep; echo new > new/deep/file; ln -s nowhere link; : > empty; git add empty
echo later > later.txt; git add -N later.txt
for name in 'a b' '-n' ':(x)*' 'q"' "$(printf 'l\nf')" "$(printf 'bad\377')"; do
    echo odd > "./$name"
done
"""


@pytest.fixture
def shell(team, ana):
    return shell_of(team, "ana")


DISCARDING = [
    "git reset --hard",
    "git reset --hard HEAD~",
    "git reset",
    "git checkout .",
    "git checkout -f",
    "git checkout -fB ana main",
    "git checkout -f --detach main",
    "git restore --staged --worktree .",
    "git switch --discard-changes -c side",
    "git clean -fd",
    "git rm -rf src",
    "git mv -f src/app.py README.md",
    "git read-tree --reset -u main",
    "git checkout-index -af",
    "git update-ref HEAD main",
    "git commit -qa --amend -m other",
    "git diff README.md | git apply -R",
    "cd src; git checkout -- app.py",
    'cd /; git -C "$AGENTHOME_WORKTREE/src" reset --hard',
    "git -c alias.a=b -c 'alias.b=reset --hard' a",
    "git -c 'alias.wipe=!git reset --hard && git clean -fd' wipe",
    "git -c 'alias.wipe=-c a.b=c reset --hard' wipe",
    """git -c 'alias.wipe=commit -a "--amend" -m "a b"' wipe""",
    "env -u GIT_CONFIG_PARAMETERS git --no-pager reset --hard",
]


@pytest.mark.parametrize(
    "command", slow_except(DISCARDING, DISCARDING[1], DISCARDING[9], DISCARDING[19])
)
def test_a_rewind_undoes_a_git_command_and_can_be_undone(team, ana, shell, command):
    shell(WORK)
    before = state_of(ana.worktree)
    shell(command)
    after = state_of(ana.worktree)
    assert after != before
    rewound = team.rewind("ana")
    assert state_of(ana.worktree) == before
    team.rewind("ana", rewound.saved)
    assert state_of(ana.worktree) == after


def test_the_commands_list_preview_and_rewind(repo, team, ana, shell):
    assert "no checkpoints" in cli(repo, "checkpoints", "ana").stdout
    with raises(3, "no_checkpoint", "ana has no checkpoints yet"):
        team.rewind("ana")
    shell("echo a > a; git checkout .; echo b > README.md; git reset --hard; git status; git log")
    second, first = cli_json(repo, "checkpoints", "ana")["checkpoints"]
    assert (second["reason"], second["commit"]) == (
        "before git reset",
        git(repo, "rev-parse", "ana"),
    )
    assert (second["paths"], second["changed"]) == (["README.md", "a"], ["README.md"])
    assert "before git checkout" in cli(repo, "checkpoints", "ana").stdout
    before = state_of(ana.worktree)
    preview = cli_json(repo, "rewind", "ana", "--dry-run")
    assert (preview["checkpoint"], preview["paths"]) == (second["id"], ["README.md"])
    assert state_of(ana.worktree) == before and len(team.checkpoints("ana")) == 2
    assert "To undo that: agenthome rewind ana 3" in cli(repo, "rewind", "ana").stdout
    assert (ana.worktree / "README.md").read_text() == "b\n"
    done = cli_json(repo, "rewind", "ana", first["id"])
    assert (done["agent"], done["checkpoint"], done["saved"]) == ("ana", "1", "4")
    assert team.events("ana")[-1].kind == "rewound"
    with raises(2, "unknown_checkpoint", "agenthome checkpoints ana"):
        team.rewind("ana", "../1")


def test_a_worker_rewinds_only_itself(team, shell):
    team.add("bob")
    assert "may not rewind" in shell("agenthome rewind bob", status=3).stderr
    shell("echo a > a; git clean -f; agenthome rewind ana; test -f a")


@pytest.mark.parametrize("verb", slow_except(["merge", "rebase", "cherry-pick"], "rebase"))
def test_an_aborted_conflict_comes_back_and_can_be_finished(repo, team, ana, shell, verb):
    commit(ana.worktree, {"README.md": "ours", "src/lib.py": "ours"})
    commit(repo, {"README.md": "theirs", "src/lib.py": "theirs"})
    shell(f"! git {verb} main; echo solved > README.md; git add README.md; echo half > src/lib.py")
    before = state_of(ana.worktree)
    shell(f"git {verb} --abort")
    aborted = state_of(ana.worktree), git(ana.worktree, "status")
    saved = team.rewind("ana").saved
    assert state_of(ana.worktree) == before
    again = team.rewind("ana", saved).saved
    assert (state_of(ana.worktree), git(ana.worktree, "status")) == aborted
    team.rewind("ana", again)
    shell(f"git add -u; GIT_EDITOR=true git {verb} --continue")
    assert git(repo, "show", "ana:README.md") == "solved"


def test_commits_stashes_and_branches_survive_gc_and_never_show(repo, team, ana, shell, origin):
    shell("git switch -qc side; git commit -q --allow-empty -m side; git switch -q ana")
    shell(f"echo stashed > README.md; git stash -q; {WORK}")
    before, side = state_of(ana.worktree), git(repo, "rev-parse", "side")
    shell("git stash clear")
    first = team.checkpoints("ana")[0]
    shell("git branch -D side; git reset --hard main; git clean -fd")
    sh(
        repo,
        "git reflog expire --expire=now --all; git gc -q --prune=now",
    )
    git(repo, "cat-file", "-e", first.commit, status="fails")
    for where in (repo, ana.worktree):
        assert git(where, "log", "--all", "--format=%s") == "start"
        assert "agenthome" not in git(where, "for-each-ref")
    git(repo, "push", "-q", "--mirror", "origin")
    assert git(origin, "log", "--all", "--format=%s") == "start"
    team.rewind("ana", first.id)
    assert state_of(ana.worktree) == before and git(repo, "rev-parse", "side") == side
    assert git(repo, "show", "stash:README.md") == "stashed"
    shell("git stash drop; git branch -D side; git fsck")
    team.rewind("ana")
    assert git(repo, "rev-parse", "side") == side
    assert git(repo, "show", "stash:README.md") == "stashed"


@pytest.mark.parametrize(
    "command", slow_except(["clean -fdx", "clean -dfX", "clean -fd -e '!*'"], "clean -fdx")
)
def test_ignored_files_come_back_but_never_become_objects(repo, team, ana, shell, command):
    kept = {".env": "TOKEN=hush", "build/out/a": "made"}
    caches = {
        ".venv/pyvenv.cfg": "",
        "build/x/CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55",
    }
    write(ana.worktree, kept | caches | {"build/x/deps/b": "cached"})
    (ana.worktree / ".env").chmod(0o600)
    objects = git(repo, "count-objects")
    shell(f"git {command}; test ! -e .env")
    team.rewind("ana")
    assert all((ana.worktree / path).read_text() == text for path, text in kept.items())
    assert (ana.worktree / ".env").stat().st_mode & 0o777 == 0o600
    assert not (ana.worktree / "build/x").exists() and git(repo, "count-objects") == objects


def test_a_rewind_keeps_ignored_files_and_saves_those_in_its_way(team, ana, shell):
    shell("echo tracked > build; git add -f build; git reset --hard")
    first = team.checkpoints("ana")[0].id
    write(ana.worktree, {"build/a": "ignored", ".env": "mine", "a.log": "log"})
    saved = team.rewind("ana", first).saved
    assert (ana.worktree / "build").read_text() == "tracked\n"
    team.rewind("ana", saved)
    assert (ana.worktree / "build/a").read_text() == "ignored"
    (ana.worktree / ".gitignore").unlink()
    team.rewind("ana", first)
    assert (ana.worktree / ".env").read_text() == "mine"


def test_a_large_file_is_named_and_a_rewind_leaves_it_alone(team, ana, shell, events):
    shell("mkdir data; echo small > data/a; git clean -fd")
    with (ana.worktree / "data").open("wb") as file:
        file.truncate(observe.MAX_FILE_BYTES + 1)
    assert "left out of checkpoint 2: data (over 50 MB)" in shell("git reset --hard").stderr
    assert team.checkpoints("ana")[0].left_out == ("data",)
    with raises(3, "in_the_way", "data"):
        team.rewind("ana", "1")
    (ana.worktree / "data").rename(ana.worktree / "moved")
    team.rewind("ana", "1")
    assert (ana.worktree / "moved").exists() and (ana.worktree / "data/a").exists()


def test_edits_that_index_flags_hide_come_back(team, ana, shell):
    shell(
        "git update-index --assume-unchanged README.md; git update-index --skip-worktree src/lib.py"
    )
    write(ana.worktree, {"README.md": "hidden", "src/lib.py": "hidden too"})
    before = state_of(ana.worktree)
    shell("git update-index --no-assume-unchanged README.md")
    first = team.checkpoints("ana")[0].id
    shell("git update-index --no-skip-worktree src/lib.py; git reset --hard")
    team.rewind("ana", first)
    assert state_of(ana.worktree) == before


def test_a_nested_repo_comes_back_whole(team, ana, shell):
    clone = make_repo(ana.worktree / "vendor/clone")
    sh(clone, "git gc -q; echo edit > README.md")
    before = state_of(clone)
    shell("git clean -ffd; test ! -e vendor")
    saved = team.rewind("ana").saved
    assert state_of(clone) == before
    team.rewind("ana", saved)
    assert not (ana.worktree / "vendor").exists()


IN_SUBMODULE = [
    "git -C lib reset --hard HEAD~",
    "git submodule update --force",
    "git submodule deinit -f lib",
    "git submodule foreach git clean -fdx",
    "git reset --hard --recurse-submodules",
    "git rm -f lib",
    "git checkout -q .; rm -rf lib",
]


@pytest.mark.parametrize("command", slow_except(IN_SUBMODULE, IN_SUBMODULE[2]))
def test_work_in_a_submodule_comes_back(repo, team, tmp_path, command):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo, "commit", "-qm", "lib")
    ana, shell = team.add("ana"), shell_of(team, "ana")
    lib = ana.worktree / "lib"
    commit(lib, {"own": "own"})
    sh(lib, "echo a > README.md; git add -u; echo b >> README.md; echo new > new")
    before = state_of(lib), state_of(ana.worktree)[1]
    shell(command)
    team.rewind("ana")
    assert (state_of(lib), state_of(ana.worktree)[1]) == before


@pytest.mark.slow
def test_filtered_files_come_back_byte_for_byte(repo, team):
    need("git-lfs")
    git(repo, "lfs", "install")
    git(repo, "config", "filter.lossy.clean", "head -n 1")
    rules = "*.bin filter=lfs -text\n*.nb filter=lossy\n*.txt text\n"
    commit(repo, {".gitattributes": rules, "a.bin": "a", "b.bin": "b", "c.nb": "c\n"})
    ana, shell = team.add("ana"), shell_of(team, "ana")
    write(ana.worktree, {"a.bin": "new", "c.nb": "code\noutput\n", "d.txt": "one\r\ntwo\n"})
    shell("git add .")
    before = state_of(ana.worktree)
    shell("git rm -qrf .")
    team.rewind("ana")
    assert state_of(ana.worktree) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [
        "git sparse-checkout set --sparse-index src",
        "git update-index --split-index --index-version 4",
        "git checkout -q --orphan fresh",
    ],
)
def test_unusual_worktrees(team, ana, shell, setting):
    sh(ana.worktree, f"{setting}; echo a > src/app.py; git add src; echo b > src/lib.py")
    look = "git status --porcelain=v2 -b; git ls-files -t; cat src/*; ls"
    before = sh(ana.worktree, look).stdout
    shell("git rm -qrf src")
    team.rewind("ana")
    assert sh(ana.worktree, look).stdout == before


def test_sync_and_lease_reset_can_be_undone(repo, team, ana, shell):
    shell("echo a > a; git add a; git commit -qm a; echo b > b")
    before = state_of(ana.worktree)
    commit(repo, {"later": "later"})
    team.sync("ana")
    synced = state_of(ana.worktree)
    team.reset_lease("ana")
    assert [c.reason for c in team.checkpoints("ana")] == ["before lease reset", "before sync"]
    team.rewind("ana")
    assert state_of(ana.worktree) == synced
    team.rewind("ana", "1")
    assert state_of(ana.worktree) == before


def test_they_go_into_the_archive_and_come_back(repo, team, ana, shell):
    shell(WORK)
    before = state_of(ana.worktree)
    shell("git reset --hard main; git clean -fd")
    team.retire("ana")
    git(repo, "gc", "-q", "--prune=now")
    team.restore("ana")
    team.rewind("ana", next(c.id for c in team.checkpoints("ana") if "reset" in c.reason))
    assert state_of(ana.worktree) == before


def test_a_busy_index_stops_a_rewind_before_it_changes_anything(repo, team, ana, shell):
    shell(f"{WORK}\ngit reset --hard main")
    before = state_of(ana.worktree)
    (git_dir,) = repo.glob(".git/worktrees/*")
    (git_dir / "index.lock").touch()
    with raises(4, "git_failed", "index.lock", "agenthome rewind ana 2"):
        team.rewind("ana")
    assert state_of(ana.worktree) == before


def test_a_damaged_or_edited_checkpoint_harms_nothing(repo, team, ana, shell):
    shell("echo a > a; git add a; git commit -qm a; echo b > b; git clean -f")
    (record,) = repo.glob(".git/worktrees/*/agenthome-checkpoints/1.json")
    text, main = record.read_text(), git(repo, "rev-parse", "main")
    record.write_text(text.replace("worktree/b", "worktree/../b"))
    with raises(4, "damaged_checkpoint"):
        team.rewind("ana", "1")
    git(repo, "switch", "-q", "--detach")
    record.write_text(json.dumps(json.loads(text)).replace('"ana"', '"main"'))
    team.rewind("ana", "1")
    assert git(repo, "rev-parse", "main") == main
    os.truncate(record.with_suffix(".tar"), 100)
    with raises(4, "damaged_archive"):
        team.rewind("ana", "1")


def test_a_persons_branch_never_moves(repo, team, ana, shell):
    git(repo, "branch", "feature")
    shell("git switch feature; git reset --hard; git switch ana")
    first = next(c for c in team.checkpoints("ana") if c.branch == "feature")
    git(repo, "switch", "feature")
    tip = commit(repo, {"theirs": "theirs"})
    git(repo, "switch", "main")
    shell("git switch feature")
    before = state_of(ana.worktree)
    saved = team.rewind("ana", first.id).saved
    assert git(repo, "rev-parse", "feature") == tip
    assert git(ana.worktree, "rev-parse", "HEAD") == first.commit
    team.rewind("ana", saved)
    assert state_of(ana.worktree) == before


def test_its_own_branch_stays_while_a_person_has_it_checked_out(repo, team, ana, shell):
    shell("git checkout .; echo a > a; git add a; git commit -qm a; git switch --detach")
    git(repo, "switch", "ana")
    before = state_of(repo)
    team.rewind("ana", "1")
    assert state_of(repo) == before and not (ana.worktree / "a").exists()


def test_a_submodules_branch_keeps_commits_that_the_undo_would_lack(repo, team, tmp_path):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo, "commit", "-qm", "lib")
    lib, shell = team.add("ana").worktree / "lib", shell_of(team, "ana")
    git(lib, "switch", "-c", "fix")
    first = commit(lib, {"one": "one"})
    shell("git clean -f")
    second = commit(lib, {"two": "two"})
    git(lib, "switch", "--detach", "HEAD~2")
    team.rewind("ana", "1")
    assert git(lib, "rev-parse", "HEAD", "fix").split() == [first, second]


def test_a_commit_whose_files_were_pruned_comes_back(repo, team, ana, shell):
    """A rewind that is killed while it gives git its objects back leaves this."""
    commit(ana.worktree, {"a": "a"})
    before, text = state_of(ana.worktree), git(ana.worktree, "cat-file", "commit", "HEAD")
    shell("git reset --hard main")
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    made = git(repo, "hash-object", "-t", "commit", "-w", "--stdin", input=f"{text}\n")
    assert made == team.checkpoints("ana")[0].commit
    team.rewind("ana")
    assert state_of(ana.worktree) == before


@pytest.mark.parametrize("step", ["agenthome rewind ana 1", "git reset --hard"])
def test_an_undo_brings_back_no_stale_ignored_file(team, ana, shell, step):
    shell("git clean -f; echo edit > README.md; echo old > .env; git clean -fX build")
    shell(f"echo new > .env; {step}")
    team.rewind("ana")
    assert (ana.worktree / "README.md").read_text() == "edit\n"
    assert (ana.worktree / ".env").read_text() == "new\n"


def test_work_in_a_cache_that_is_not_ignored_comes_back_after_a_clean(team, ana, shell):
    write(ana.worktree, {"tools/pyvenv.cfg": "", "tools/mine.py": "mine", ".env": "secret"})
    shell("git clean -fd; test ! -e tools")
    assert ".env" not in team.checkpoints("ana")[0].paths
    team.rewind("ana")
    assert (ana.worktree / "tools/mine.py").read_text() == "mine"


@pytest.mark.parametrize("emptied", ["1.tar", "1-0.pack"])
@pytest.mark.parametrize("since", ["true", "echo c > c"])
def test_what_a_power_cut_emptied_is_saved_again(repo, team, ana, shell, emptied, since):
    shell("echo a > a; git add a; git commit -qm a; echo b > README.md; git clean -f")
    os.truncate(next(repo.glob(f".git/worktrees/*/agenthome-checkpoints/{emptied}")), 0)
    shell(since)
    before = state_of(ana.worktree)
    shell("git reset --hard main")
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    team.rewind("ana")
    assert state_of(ana.worktree) == before


def test_a_command_that_extends_git_takes_one(team, ana, shell, tmp_path):
    script(tmp_path / "extras/git-clear", "git reset --hard")
    shell(f"echo a > README.md; PATH=$PATH:{tmp_path}/extras git clear")
    team.rewind("ana")
    assert (ana.worktree / "README.md").read_text() == "a\n"


def test_a_rewind_follows_no_link_out_of_the_worktree(team, ana, shell, tmp_path):
    outside = tmp_path / "outside"
    write(outside, {"app.py": "theirs", "new.py": "theirs", "a.log": "theirs"})
    write(ana.worktree, {"src/new.py": "new", "src/a.log": "log"})
    before, theirs = state_of(ana.worktree), tree(outside)
    shell(f"git clean -fdx; rm -r src; ln -s {outside} src")
    saved = team.rewind("ana").saved
    assert state_of(ana.worktree) == before
    team.rewind("ana", saved)
    assert (ana.worktree / "src").is_symlink() and tree(outside) == theirs


@pytest.mark.parametrize("command", ["git rm -rf vendor", "cd src; git -C .. rm -f vendor/lib"])
def test_ignored_files_of_a_removed_submodule_come_back(repo, team, tmp_path, command):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "vendor/lib")
    git(repo, "commit", "-qm", "lib")
    secret = team.add("ana").worktree / "vendor/lib/.env"
    secret.write_text("key")
    shell_of(team, "ana")(f"{command}; test ! -e {secret}")
    team.rewind("ana")
    assert secret.read_text() == "key"


def test_a_staged_version_is_saved_by_its_own_size(repo, team, ana, shell):
    size = observe.MAX_FILE_BYTES + 1
    shell(f"echo staged > grew; truncate -s {size} large; git add .; truncate -s {size} grew")
    shell("git reset --hard")
    git(repo, "gc", "-q", "--prune=now")
    team.rewind("ana")
    assert git(ana.worktree, "diff", "--cached", "--name-only") == "grew"
    assert git(ana.worktree, "show", ":grew") == "staged"


def test_a_tracked_file_that_became_a_pipe_comes_back(team, ana, shell):
    before = state_of(ana.worktree)
    shell("git clean -f; rm README.md; mkfifo README.md")
    team.rewind("ana")
    assert state_of(ana.worktree) == before
