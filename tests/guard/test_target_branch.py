"""The guard and the lease, for a team in which some work is for another branch than main."""

import pytest
from helpers import as_agent, commit, configure, git, need, sh, shell_of, write
from leases import verdict

MISTAKES = """\
git update-ref refs/heads/release HEAD
git update-ref -d refs/heads/release
git branch -f release HEAD
git branch -D release
git branch -m release old
git checkout release
git checkout -B release
git switch release
git rebase HEAD release
git fetch . +HEAD:release
git push . +HEAD:release
git push origin +HEAD:release
git push origin :release""".splitlines()
# Git runs no hook for these, or runs it too late.
FOR_THE_WRAPPER = """\
git branch -C release
git branch -M side release
git worktree add ../scratch/w release""".splitlines()


@pytest.fixture
def release(repo, leased):
    """A branch whose own commit is outside the lease."""
    git(repo, "switch", "-qc", "release")
    commit(repo, {"docs/guide.md": "for the release"})
    git(repo, "switch", "-q", "main")


def add_to_release(repo, files):
    git(repo, "switch", "-q", "release")
    made = commit(repo, files)
    git(repo, "switch", "-q", "main")
    return made


@pytest.mark.parametrize("who", ["ana", "an earlier teammate", "a person in ana's worktree"])
def test_each_mistake_is_stopped(team, repo, release, origin, who):
    team.add("bob")
    name = "bob" if who == "an earlier teammate" else "ana"
    team.add("ana", base="release")
    worktree, as_worker = team.path(name), shell_of(team, name)
    as_worker("git commit -q --allow-empty -m work; git branch side")

    def state():
        here = (
            git(worktree, "status", "--porcelain=v2", "--branch"),
            git(repo, "branch", "--format=%(worktreepath)"),
        )
        return here, git(repo, "show-ref", "--heads"), git(origin, "show-ref")

    before, is_person = state(), "person" in who
    for mistake in MISTAKES if is_person else MISTAKES + FOR_THE_WRAPPER:
        done = sh(worktree, mistake, status=None) if is_person else as_worker(mistake, status=None)
        assert done.returncode and "may not" in done.stderr, (mistake, done.stderr)
        assert state() == before, mistake
    as_worker("git symbolic-ref HEAD refs/heads/release; git commit -m x", status="fails")
    assert git(repo, "show-ref", "--heads") == before[1]


def test_it_is_protected_for_as_long_as_some_agent_lands_on_it(team, repo):
    team.add("bob")
    as_bob, branch = shell_of(team, "bob"), "версия/1.x"
    move = f"git commit -q --allow-empty -m x; git branch -f {branch}"
    as_bob(move)
    team.add_many(["ana", "cy"], base=branch)
    team.retire("cy")
    for mistake in (move, f"git branch -C {branch}"):  # Though bob made that branch.
        assert "may not" in as_bob(mistake, status="fails").stderr
    git(repo, "branch", "-f", branch, "bob")
    team.retire("ana")
    as_bob(move)
    team.restore("ana")
    assert "may not" in as_bob(move, status="fails").stderr


@pytest.mark.slow
def test_in_the_strict_sandbox(team, release):
    need("bwrap")
    team.add("bob", sandbox=True)
    team.add("ana", base="release")
    as_agent(team, "bob", "git merge -q release; git commit -q --allow-empty -m x")
    assert "may not" in as_agent(team, "bob", MISTAKES[0], status="fails").stderr


def test_land_still_moves_it(team, repo, release):
    made = commit(team.add("ana", base="release").worktree, {"src/app.py": "fix"})
    team.land("ana")
    assert git(repo, "rev-parse", "release") == made


def test_the_lease_counts_only_the_agents_own_changes(team, repo, release):
    ana = team.add("ana", base="release")
    assert verdict(team) == {}
    # The rules still come from main.
    add_to_release(repo, {"README.md": "later", "agent-lease.json": "{}"})
    sh(ana.worktree, "echo x > src/app.py; git commit -am x; git merge --no-commit release")
    assert verdict(team) == verdict(team, staged=True) == {}
    git(ana.worktree, "commit", "-m", "Merge")
    git(ana.worktree, "checkout", "main", "--", "README.md")
    assert "README.md" in sh(ana.worktree, "git commit -m x", status=1).stderr
    assert list(verdict(team)) == ["README.md"]


def test_a_reset_goes_back_to_it(team, repo, release):
    ana = team.add("ana", base="release")
    commit(ana.worktree, {"src/app.py": "attempt"})
    tip = add_to_release(repo, {"README.md": "later"})
    write(ana.worktree, {"src/unsaved": "x"})
    assert team.reset_lease("ana").base == tip == git(ana.worktree, "rev-parse", "HEAD")
    assert git(ana.worktree, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("strategy", "advice"),
    [
        ("merge", "merge `release` into yours"),
        ("squash", "merge `release` into yours"),
        ("rebase", "run `git rebase release`"),
    ],
)
def test_what_the_agent_is_told(team, repo, release, strategy, advice):
    configure(repo, f"land.strategy = '{strategy}'")
    ana = team.add("ana", base="release")
    instructions = (ana.home / "AGENTS.md").read_text()
    assert f"If that conflicts, {advice}" in instructions
    assert "lands your commits on `release`" in instructions
    refusal = sh(ana.worktree, "git switch release", status="fails").stderr
    assert "To catch up with release, run: agenthome sync ana" in refusal
