import os
import signal

import pytest
from helpers import assert_only, configure, eventually, git, meanwhile, sh, tree
from victim import begun


def spares(repo):
    return list(repo.glob("../project-agents/.spares/*/worktree"))


def looks(agent):
    asked = (
        ("ls-files", "--stage", "-v"),
        ("status", "--porcelain", "--ignored"),
        ("rev-parse", "HEAD"),
    )
    answers = [git(agent.worktree, *args) for args in asked]
    git_dir = sorted(os.listdir(git(agent.worktree, "rev-parse", "--git-dir")))
    return tree(agent.worktree), answers, git_dir


@pytest.mark.parametrize(
    ("in_main", "in_spare", "is_used"),
    [
        ("", "", True),
        ("git rm -qr docs; echo x > src/app.py; chmod +x README.md; git commit -qam on", "", True),
        ("echo '* eol=crlf' > .gitattributes; git add .; git commit -qm eol", "", False),
        ("git config core.autocrlf true", "", False),
        ("git sparse-checkout set src", "", False),
        ("", "cp -p README.md ..; echo HELLO > README.md; touch -r ../README.md README.md", False),
        ("", "rm src/app.py", False),
        ("", "echo x > .env", False),
        ("", "mkdir src/empty", False),
        ("", "chmod 600 src/app.py", False),
        ("", "git update-index --skip-worktree README.md", False),
        ("", "rm .git", False),
        ("", "rm -rf $(git rev-parse --git-dir)", False),
        ("", "rm -rf $(dirname $PWD)", False),
        ("echo junk > .git/agenthome/spares/$(ls .git/worktrees).json", "", False),
    ],
)
def test_an_agent_from_a_spare_is_like_a_fresh_one(team, repo, in_main, in_spare, is_used):
    team.fill_spares(1)
    (spare,) = spares(repo)
    with (spare / "src/lib.py").open() as held:  # Open, so that its inode is not reused.
        sh(repo, in_main)
        sh(spare, in_spare)
        first, fresh = team.add("first"), team.add("fresh")
        assert (
            os.path.samestat(os.fstat(held.fileno()), (first.worktree / "src/lib.py").stat())
            == is_used
        )
    assert looks(first) == looks(fresh)
    team.clear_spares()
    assert_only(repo, "first", "fresh")


def test_fill_and_clear(team, repo, ana):
    assert [team.fill_spares(2), team.fill_spares(2), len(spares(repo))] == [2, 2, 2]
    git(repo, "clean", "-fdx")
    team.retire("ana")
    assert len(spares(repo)) == 2
    assert [team.clear_spares(), team.clear_spares(), spares(repo)] == [2, 0, []]
    assert_only(repo)


def test_the_setting_refills_in_the_background(team, repo):
    configure(repo, "spares = 2")
    team.add("ana")
    eventually(lambda: len(spares(repo)) == 2)
    assert team.fill_spares(0) == 2
    assert_only(repo, "ana")


@pytest.mark.parametrize(
    ("step", "spare"), [("worktree add", 1), ("worktree move", 3), ("read-tree", 1)]
)
@pytest.mark.slow
def test_a_killed_fill_is_swept_up(team, repo, tmp_path, step, spare):
    """The kill comes just before that git command of the first or the third spare."""
    kill = f"until [ -s {tmp_path}/pid ]; do sleep 0.01; done; kill -9 $(cat {tmp_path}/pid)"
    with meanwhile(tmp_path, step, kill, nth=spare), begun(repo, "fill_spares", 4) as child:
        (tmp_path / "pid").write_text(str(child.pid))
        child.join()
    assert child.exitcode == -signal.SIGKILL
    assert len(list(repo.glob(".git/agenthome/spares/*.json"))) == spare
    assert git(team.add("ana").worktree, "status", "--porcelain") == ""
    assert team.fill_spares(4) == team.clear_spares() == 4
    assert_only(repo, "ana")
