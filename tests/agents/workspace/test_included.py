import os
import stat

from helpers import (
    commit,
    said,
    sh,
    write,
)


def test_included_files_are_the_agents_own_copies(team, repo, events, tmp_path):
    team.add("ana", home="agents/ana")
    listed = ".env\nnode_modules/\n.venv/\nagents/\nplain.txt\nREADME.md\n*.log\n"
    commit(repo, {".worktreeinclude": listed.replace("\n", "\r\n").encode("utf-16")})
    write(repo, {".env": "A", "node_modules/p/run": "x", ".venv/pyvenv.cfg": "", ".venv/bin/x": ""})
    write(repo, {"plain.txt": "not ignored", "build/unlisted": "", "README.md": "main's edit"})
    write(tmp_path, {"shared/a": "outside"})
    (repo / ".env").chmod(0o600)
    (repo / "node_modules/p").chmod(0o700)
    (repo / "node_modules/p/run").chmod(0o755)
    (repo / "node_modules/absolute").symlink_to(repo / "node_modules/p")
    (repo / "node_modules/folder").symlink_to(tmp_path / "shared")
    (repo / "file.log").symlink_to(tmp_path / "shared/a")
    worktree = team.add("bob").worktree
    assert stat.S_IMODE((worktree / ".env").stat().st_mode) == 0o600
    assert stat.S_IMODE((worktree / "node_modules/p").stat().st_mode) == 0o700
    assert os.access(worktree / "node_modules/p/run", os.X_OK)
    assert (worktree / ".env").stat().st_nlink == 1
    assert (worktree / "node_modules/absolute").resolve() == worktree / "node_modules/p"
    assert (
        not (worktree / "file.log").is_symlink()
        and (worktree / "file.log").read_text() == "outside"
    )
    assert (worktree / "README.md").read_text() == "hello\n"
    for name in (".venv", "agents", "plain.txt", "build", "node_modules/folder"):
        assert not os.path.lexists(worktree / name)
    warnings = said(events, "warning")
    assert all(
        words in warnings for words in ("virtualenv", "homes", "`setup`", "leaves the checkout")
    )


def test_an_included_sparse_file_stays_sparse(team, repo):
    sh(repo, "echo a.log > .worktreeinclude; echo data > a.log; truncate -s 1G a.log")
    copy = team.add("ana").worktree / "a.log"
    assert copy.stat().st_size == 1 << 30 and copy.stat().st_blocks < 2000
