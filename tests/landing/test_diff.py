"""`diff`: the commit, and the uncommitted work on top of it."""

import os

import pytest
from helpers import as_agent, cli, cli_json, commit, git, need, said, sh, tree, write

from agenthome.project.store import snapshots


def applied(repo, tmp_path):
    """The files of a copy of main, once it has taken the piped diff."""
    git(tmp_path, "clone", "-q", repo, "copy")
    (tmp_path / "patch").write_bytes(os.fsencode(cli(repo, "diff", "ana").stdout))
    git(tmp_path / "copy", "apply", tmp_path / "patch")
    return tmp_path / "copy"


def test_uncommitted_work_is_shown_apart_from_the_commit(team, repo, ana):
    tip = commit(ana.worktree, {"src/app.py": "one\n2\nthree\n"})
    write(ana.worktree, {"staged": "s\n", "src/app.py": "one\n2\n3\n", "new/file": "u\n"})
    write(ana.worktree, {".env": "ignored\n"})
    sh(ana.worktree, "git add staged; rm src/lib.py")
    result = team.diff("ana")
    assert (result.commit, result.paths, result.into) == (tip, ("src/app.py",), "main")
    assert result.uncommitted_paths == ("new/file", "src/app.py", "src/lib.py", "staged")
    before, after = cli(repo, "diff", "ana").stdout.split(
        f"# Uncommitted, and not part of {tip[:10]}:\n"
    )
    assert before == f"# Committed, up to {tip[:10]}:\n{result.patch}" and "+3" not in before
    assert after == result.uncommitted_patch and "+3\n" in after and "ignored" not in after
    assert cli(repo, "diff", "ana", "--committed").stdout == result.patch
    assert cli(repo, "diff", "ana", "--stat").stdout.splitlines()[1:] == [
        " src/app.py | 2 +-",
        " 1 file changed, +1 -1",
        f"# Uncommitted, and not part of {tip[:10]}:",
        " new/file   | 1 +",
        " src/app.py | 2 +-",
        " src/lib.py | 1 -",
        " staged     | 1 +",
        " 4 files changed, +3 -2",
    ]


@pytest.mark.parametrize(
    "edit",
    [
        "echo four >> src/app.py; echo more >> added; chmod +x src/lib.py; ln -s added link",
        "rm README.md; git mv src/lib.py src/main.py",
        "rm -r docs; echo file > docs; : > empty; printf 'caf\\351' > 'a \"b\"'",
    ],
)
def test_the_piped_diff_applies_to_main(repo, ana, tmp_path, edit):
    commit(ana.worktree, {"src/app.py": "one\ntwo\n3\n", "added": "x\n"})
    commit(repo, {"src/app.py": "1\ntwo\nthree\n"})
    sh(ana.worktree, edit)
    copy = applied(repo, tmp_path)
    sh(ana.worktree, "git add -A; git commit -qnm rest; git merge -q --no-edit -X ours main || :")
    sh(copy, "git add -A")
    assert git(copy, "write-tree") == git(ana.worktree, "rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize("edit", ["rm added", "mv added moved"])
def test_a_patch_that_would_not_apply_says_so(repo, ana, edit):
    commit(ana.worktree, {"added": "x\n"})
    assert "git apply" not in cli(repo, "diff", "ana").stderr
    sh(ana.worktree, edit)
    assert "git apply" in cli(repo, "diff", "ana").stderr


def test_nothing_is_written_and_secrets_are_masked(team, repo, ana):
    team.set_secret("ana", "TOKEN", "s3cret-value")
    commit(repo, {"other": "main has moved\n"})
    write(ana.worktree, {"key": "s3cret-value\n", "s3cret-value.txt": "x", "README.md": "new\n"})
    before = tree(repo / ".git/objects"), tree(repo / ".git/worktrees")
    for options in ([], ["--stat"], ["--json"]):
        done = cli(repo, "diff", "ana", *options)
        assert "s3cret" not in done.stdout + done.stderr and "[TOKEN]" in done.stdout
    cli(repo, "status")
    assert (tree(repo / ".git/objects"), tree(repo / ".git/worktrees")) == before


def test_git_lfs_keeps_no_copy(team, repo):
    need("git-lfs")
    sh(
        repo,
        "git lfs install --local --skip-repo; git lfs track '*.bin'; git add .; git commit -qm lfs",
    )
    write(team.add("ana").worktree, {"key.bin": "private"})
    assert team.diff("ana").uncommitted_paths == ("key.bin",)
    assert not [path for path in (repo / ".git/lfs/objects").rglob("*") if path.is_file()]


def test_a_file_that_was_untracked_and_ignored_is_only_removed(team, ana):
    sh(ana.worktree, "git rm -q --cached README.md; echo README.md >> .gitignore")
    write(ana.worktree, {"README.md": "private\n"})
    patch = team.diff("ana").uncommitted_patch
    assert "-hello" in patch and "private" not in patch


def test_what_cannot_be_shown_is_named(team, ana, events, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    write(ana.worktree, {"large": "x" * 11, "small": "x"})
    sh(ana.worktree, "git init -q nested; touch nested/a; rm README.md; mkfifo README.md")
    assert team.diff("ana").uncommitted_paths == ("small",)
    assert "3 uncommitted paths" in said(events, "note") and "large" in said(events, "note")


def test_no_program_that_the_agent_configured_is_run(repo, ana, tmp_path):
    commit(repo, {".gitattributes": "* diff=own\n"})
    commit(ana.worktree, {"README.md": "committed\n"})
    commit(repo, {"README.md": "so that status compares the two\n"})
    write(ana.worktree, {".gitattributes": "* diff=own\n", "new": "text\n", "README.md": "again\n"})
    for key in ("diff.own.textconv", "diff.own.command", "diff.external"):
        git(ana.worktree, "config", key, f"touch {tmp_path}/ran; cat")
    assert "+text" in cli(ana.worktree, "diff").stdout
    assert cli_json(ana.worktree, "status")["agents"][0]["added"] == 3
    assert not (tmp_path / "ran").exists()


def test_the_name_may_be_left_out_only_in_a_home(repo, ana):
    assert cli_json(ana.worktree / "src", "diff")["agent"] == "ana"
    assert cli_json(repo, "diff", status=2)["error"]["code"] == "usage"


def test_work_for_another_branch_is_compared_with_that(team, repo):
    sh(
        repo,
        "git switch -qc release; echo r > only-there; git add .; git commit -qm r; git switch -q -",
    )
    commit(team.add("ana", base="release").worktree, {"src/lib.py": "fix\n"})
    commit(team.add("bob").worktree, {"src/lib.py": "other\n"})
    assert (team.diff("ana").into, team.diff("ana").paths) == ("release", ("src/lib.py",))
    assert team.conflicts() == []
    sh(repo, "git switch -q release; echo r > src/lib.py; git commit -qam r; git switch -q -")
    assert [conflict.between for conflict in team.conflicts()] == [("ana", "release")]


def test_a_reviewer_is_told_if_this_is_not_its_commit(team, ana):
    asked = commit(ana.worktree, {"a": "1\n"})
    team.add("rex", "reviewer")
    team.request_review("ana", "rex")
    assert "asked to review" not in as_agent(team, "rex", "agenthome diff ana").stderr
    commit(ana.worktree, {"a": "2\n"})
    assert f"asked to review {asked[:10]}" in as_agent(team, "rex", "agenthome diff ana").stderr


def test_a_sandboxed_reviewer_gets_the_commit(team, repo, ana):
    need("bwrap")
    commit(ana.worktree, {"a": "first\n"})
    commit(repo, {"b": "main has moved\n"})
    write(ana.worktree, {"loose": "x"})
    team.add("sam", "reviewer", sandbox=True)
    done = as_agent(team, "sam", "agenthome diff ana")
    assert "+first" in done.stdout and "not shown: any uncommitted work" in done.stderr
