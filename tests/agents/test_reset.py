import pytest
from helpers import (
    cli,
    commit,
    git,
    meanwhile,
    run,
    said,
    sh,
    snapshot,
    write,
)
from leases import CHANGES, verdict

from agenthome import Team


@pytest.mark.parametrize(
    "kind",
    [
        "forbidden, added in a merge",
        "index only",
        "untracked, outside",
        "renamed out",
        "a mode",
        "a submodule",
        "assume-unchanged",
        "skip-worktree",
        "ignored and forbidden",
        "a link named like a folder",
        "its own copy of the lease",
        "on its branch, from a side branch",
        "odd names",
    ],
)
def test_reset_returns_to_a_clean_base(leased, team, repo, ana, kind):
    sh(ana.worktree, CHANGES[kind][0] + "\necho kept > kept.log")
    main = commit(repo, {"docs/later.md": "x"})
    assert team.reset_lease("ana").base == main
    assert verdict(team) == {} and team.doctor().ok and (ana.worktree / "kept.log").exists()
    assert git(ana.worktree, "status", "--short", "--branch") == "## ana"
    assert git(ana.worktree, "rev-parse", "HEAD") == main


def test_reset_says_how_to_recover_the_attempt(leased, team, repo, ana):
    commit(ana.worktree, {"README.md": "attempt"})
    commit(repo, {"README.md": "main"})
    sh(ana.worktree, "echo KEY > .env; git rebase main || true")
    commits, _, files = cli(repo, "lease", "reset", "ana").stdout.splitlines()[1:]
    assert "rebase" not in git(ana.worktree, "status") and not (ana.worktree / ".env").exists()
    sh(repo, f"git reflog expire --expire=now --all; git gc --prune=now; {commits}")
    sh(repo, files)
    assert git(repo, "show", f"{commits.split()[-2]}:README.md") == "attempt"
    assert [path.read_text() for path in ana.home.glob("scratch/*/worktree/.env")] == ["KEY\n"]
    sh(ana.home, "; ".join(team.reset_lease("ana").recover))
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("moment", ["status", "diff-index", "reset", "checkout-index"])
def test_a_file_written_during_a_reset_is_kept(team, ana, tmp_path, moment):
    commit(ana.worktree, {"src/app.py": "committed"})
    write(ana.worktree, {"untracked.py": "saved"})
    paths = ["new.py", "untracked.py", "src/app.py", "README.md"]
    late = "; ".join(f"echo LATE-{path} > {ana.worktree / path}" for path in paths)
    with meanwhile(tmp_path, moment, late):
        archive = team.reset_lease("ana").archive
    for path in paths:
        assert run(".", "grep", "-rla", f"LATE-{path}", ana.home, archive).stdout
    assert git(ana.worktree, "rev-parse", "HEAD") == git(ana.worktree, "rev-parse", "main")


def test_work_that_arrives_between_the_save_and_the_clearing_can_be_recovered(repo, ana):
    late = {"new.py": "late", "src/app.py": "late too"}

    def keep_working(event):
        if event.message == "clear the attempt":
            write(ana.worktree, late)

    sh(repo, "\n".join(Team.open(repo, progress=keep_working).reset_lease("ana").recover))
    (saved,) = ana.home.glob("scratch/*/worktree")
    assert {name: (saved / name).read_text() for name in late} == late


def test_a_commit_made_during_a_reset_is_kept(team, repo, ana, tmp_path):
    late = f"git -C {ana.worktree} commit --allow-empty -m late"
    with meanwhile(tmp_path, "--porcelain=v2", late):
        reset = team.reset_lease("ana")
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert git(repo, "log", "-1", "--format=%s", reset.commit) == "late"


@pytest.mark.parametrize("kind", ["true", "git sparse-checkout set src"])
def test_a_quiet_reset_leaves_nothing_behind(team, repo, kind, events):
    sh(repo, kind)
    ana = team.add("ana")
    fresh = snapshot(ana)
    sh(ana.worktree, "git rm -qr src; echo x > src; git add --sparse src; git commit -qm file")
    write(ana.worktree, {"README.md": "edit", "a/b/c": "new"})
    team.reset_lease("ana")
    assert snapshot(ana) == fresh and said(events, "warning") == ""
