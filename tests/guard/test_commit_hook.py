import pytest
from helpers import SETTLE, commit, git, sh, shell_of, write
from leases import C


def test_a_commit_outside_the_lease_is_refused(leased, ana):
    write(ana.worktree, {"README.md": "x", "src/app.py": "x"})
    for command in ("git commit -am x", "git commit -m x README.md"):
        assert "README.md: outside" in sh(ana.worktree, command, status=1).stderr
    sh(
        ana.worktree,
        f"git commit -m x src; {C} -a; git checkout main README.md; git commit -m undo",
    )


def without_python(repo):
    write(repo, {".git/agenthome/python": "/gone/python\n"})


def test_an_ordinary_commit_does_not_start_python(leased, repo, ana):
    without_python(repo)
    sh(ana.worktree, "echo x > 'src/a b.py'; git rm -q src/lib.py; git add .; git commit -m x")
    write(ana.worktree, {"README.md": "x"})
    assert "cannot start" in sh(ana.worktree, "git commit -am x", status=1).stderr


def test_a_change_to_the_lease_applies_to_the_next_commit(leased, team, repo, ana):
    commit(ana.worktree, {"src/app.py": "1"})
    commit(repo, {"agent-lease.json": '{"allowed_write": ["docs/", "README.md"]}'})
    assert "outside" in sh(ana.worktree, "echo 2 > src/app.py; git commit -am x", status=1).stderr
    git(ana.worktree, "reset", "--hard", "main")
    team.assign("ana", "Write", allow=["docs/"])
    assert "own lease" in sh(ana.worktree, "echo 2 > README.md; git commit -am x", status=1).stderr


def test_git_is_asked_for_the_lease_once_for_each_tip_of_main(team, repo, ana):
    as_ana = shell_of(team, "ana")
    edit = "echo $$ >> README.md; GIT_TRACE=3 git commit -qam x 3>&2"
    assert " ls-tree " in as_ana(f"{SETTLE}; {edit}").stderr
    trace = as_ana(edit).stderr
    assert " ls-tree " not in trace and "git rev-parse" not in trace
    commit(repo, {"agent-lease.json": '{"allowed_write": ["docs/"]}'})
    assert "outside" in as_ana(edit, status=1).stderr
    commit(repo, {"agent-lease.json": "{}"})
    as_ana(edit)


@pytest.mark.parametrize(
    "change",
    [
        "git pack-refs --all",
        "git branch -m real; git symbolic-ref refs/heads/main refs/heads/real",
        "printf %s: $(git rev-parse main) > $(ls .git/agenthome/guard/cache/*.lease)",
    ],
    ids=["packed", "symbolic", "answer cut off"],
)
def test_a_new_lease_is_found_however_main_is_stored(repo, ana, change):
    edit = "echo $$ >> README.md; git commit -qam x"
    sh(ana.worktree, edit)
    commit(repo, {"agent-lease.json": '{"allowed_write": ["docs/"]}'})
    sh(repo, change)
    assert "outside" in sh(ana.worktree, edit, status=1).stderr


def test_a_replaced_commit_does_not_hide_the_lease(leased, repo, ana):
    git(repo, "replace", "main", git(repo, "rev-list", "--max-parents=0", "main"))
    sh(ana.worktree, f"{SETTLE}; echo 1 > src/app.py; git commit -am x")
    git(repo, "replace", "--delete", "main")
    assert "outside" in sh(ana.worktree, "echo 2 > README.md; git commit -am x", status=1).stderr


def test_python_runs_once_after_the_lease_has_changed(leased, repo, ana):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["docs/"]}'})
    sh(ana.worktree, "echo 1 > docs/guide.md; git commit -am x")
    without_python(repo)
    sh(ana.worktree, "echo 2 > docs/guide.md; git commit -am x")


def test_a_check_that_is_cut_off_passes_nothing(leased, repo, ana):
    (program,) = repo.glob(".git/agenthome/guard/leases/*")
    whole = program.read_text()
    write(ana.worktree, {"README.md": "x"})
    for cut in ("", "\n", whole[: whole.index("END")]):
        program.write_text(cut)
        assert "outside" in sh(ana.worktree, "git commit -am x", status=1).stderr


def test_a_check_written_for_other_paths_is_not_used(team, repo, ana):
    team.assign("ana", "Write", allow=["src/"])
    (program,) = repo.glob(".git/agenthome/guard/leases/*")
    earlier = program.read_text()
    team.cancel("ana")
    team.assign("ana", "Write", allow=["docs/"])
    program.write_text(earlier)
    assert "own lease" in sh(ana.worktree, "echo 2 > src/app.py; git commit -am x", status=1).stderr


@pytest.mark.parametrize(
    "change",
    [
        "echo 'main_branch = \"dev\"' > agenthome.toml",
        "cd; mkdir -p .config/agenthome; cd .config/a*; echo 'main_branch=\"dev\"' >agenthome.toml",
        "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev",
    ],
)
def test_the_lease_of_a_new_main_branch_applies_at_once(leased, repo, ana, change):
    git(repo, "switch", "-c", "dev")
    commit(repo, {"agent-lease.json": '{"allowed_write": ["docs/"]}'})
    sh(repo, change)
    assert "outside" in sh(ana.worktree, "echo 2 > src/app.py; git commit -am x", status=1).stderr
    without_python(repo)  # That refusal wrote the quick check again, which must not pass it either.
    assert "cannot start" in sh(ana.worktree, "git commit -am x", status=1).stderr
