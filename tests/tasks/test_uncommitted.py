"""What `status` keeps between calls never changes its answer, and never gets in git's way."""

import os
import random
import time

import pytest
from helpers import cli, commit, git, listed, make_repo, meanwhile, script, sh, write


@pytest.fixture
def reads(repo, tmp_path):
    """A repo of 300 files. Gives the number of them that git has read since the last call."""
    log = tmp_path / "reads"
    commit(repo, {f"many/{number}": "aaa\n" for number in range(300)})
    script(tmp_path / "count", f"echo >> {log}; exec cat")
    git(repo, "config", "filter.count.clean", tmp_path / "count")
    write(repo, {".git/info/attributes": "many/* filter=count\n"})

    def since_last_call():
        count = log.stat().st_size if log.exists() else 0
        log.unlink(missing_ok=True)
        return count

    return since_last_call


def index_of(agent):
    return agent.worktree / git(agent.worktree, "rev-parse", "--git-path", "index")


def add_in_one_second(team):
    """An agent whose files are all as new as its index, wherever the checkout fell on the clock."""
    agent, second = team.add("ana"), int(time.time()) - 10
    for path in agent.worktree.glob("many/*"):
        os.utime(path, (second, second))
    git(agent.worktree, "update-index", "--refresh")
    os.utime(index_of(agent), (second, second))
    return agent, second


def copies(repo):
    return list(repo.glob(".git/agenthome/state/*/status-cache/index*"))


def test_a_new_worktree_is_read_once_and_its_index_is_left_alone(team, repo, reads):
    ana, _ = add_in_one_second(team)
    before = index_of(ana).stat()
    index_of(ana).with_name("index.lock").touch()  # The agent's own git is at work.
    reads()
    assert listed(team, "ana").changed == 0 and reads() >= 300
    assert listed(team, "ana").changed == 0 and reads() == 0
    after = index_of(ana).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_an_edit_in_the_second_of_the_checkout_is_seen(team, repo, reads):
    ana, second = add_in_one_second(team)
    write(ana.worktree, {"many/7": "bbb\n"})
    os.utime(ana.worktree / "many/7", (second, second))
    assert [listed(team, "ana").changed for _ in range(2)] == [1, 1] and copies(repo)


def test_the_copy_goes_when_the_index_changes(team, repo, reads):
    ana, _ = add_in_one_second(team)
    assert listed(team, "ana").changed == 0 and (first := copies(repo))
    commit(ana.worktree, {"new": "one\n"})
    assert listed(team, "ana").changed == 0 and not first[0].exists()


def test_the_copy_goes_when_the_agent_retires(team, repo, reads):
    add_in_one_second(team)
    assert listed(team, "ana").changed == 0 and copies(repo)
    team.retire("ana")
    assert not copies(repo)


def test_a_copy_that_is_deleted_under_git_does_not_make_every_file_changed(
    team, repo, reads, tmp_path
):
    add_in_one_second(team)
    assert listed(team, "ana").changed == 0
    with meanwhile(tmp_path, "status", f"rm '{copies(repo)[0]}'"):
        assert listed(team, "ana").changed == 0


def test_a_commit_while_the_copy_is_made_is_not_shown_as_a_change(team, reads, tmp_path):
    ana, _ = add_in_one_second(team)
    work = f"cd {ana.worktree}; echo 1 > new; git add new; git commit -qm work"
    with meanwhile(tmp_path, "update-index", work):
        assert listed(team, "ana").changed == 0


def test_lines_follow_new_attributes_and_a_submodules_commit(team, repo, tmp_path, monkeypatch):
    monkeypatch.setattr("agenthome.util.files._COARSEST_CLOCK_SECONDS", 0)
    git(repo, "submodule", "add", make_repo(tmp_path / "sub"), "sub")
    git(repo, "commit", "-m", "Add a submodule")
    ana = team.add("ana")
    for step, added in (
        ("seq 9 > README.md", 9),
        ("echo 'README.md binary' > .gitattributes", 1),
        ("echo edited > sub/README.md", 1),
        ("git -C sub commit -am work", 2),
    ):
        sh(ana.worktree, step)
        assert listed(team, "ana").added == added, step


def test_lines_are_counted_again_only_after_a_change(team, repo, ana, tmp_path, monkeypatch):
    write(ana.worktree, {"src/app.py": "one\ntwo\nthree\n4\n", "README.md": "a\nb\n"})
    time.sleep(2.1)  # A file that has just changed could change again and keep its times.
    first = cli(repo, "status").stdout
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert cli(repo, "status").stdout == first and "+3 -1" in first
    assert "git status" in (trace := (tmp_path / "trace").read_text()) and "diff-index" not in trace
    sh(ana.worktree, "cp -p README.md ../was; echo abc > README.md; touch -r ../was README.md")
    assert "+2 -1" in cli(repo, "status").stdout


def test_kept_counts_agree_with_git_after_any_steps(team, ana, monkeypatch):
    monkeypatch.setattr("agenthome.util.files._COARSEST_CLOCK_SECONDS", 0)
    chance, names = random.Random(1), ("README.md", "src/app.py", "src/lib.py")
    steps = ("seq {n} > {f}", "rm -f {f}", "git add -u", "git commit -qnam w", "git checkout -q .")
    for _ in range(30):
        step = chance.choice(steps).format(n=chance.randrange(9), f=chance.choice(names))
        sh(ana.worktree, f"{step} || :; git add -N .")
        rows = [row.split() for row in git(ana.worktree, "diff", "--numstat", "main").splitlines()]
        expected = tuple(sum(int(row[side]) for row in rows) for side in (0, 1))
        for _ in range(2):
            row = listed(team, "ana")
            assert (row.added, row.removed) == expected, step
