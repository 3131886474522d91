import os

import pytest
from helpers import commit, git, git_version, is_alive, script, write

from agenthome.git import runner, trees


def test_hooks_declared_in_config_run_when_hook_files_would(team, repo):
    for name, event, command in (
        ("policy", "reference-transaction", '! grep -q " refs/agenthome/archives" #'),
        ("mark", "post-checkout", "touch ran.log #"),
    ):
        git(repo, "config", f"hook.{name}.event", event)
        git(repo, "config", f"hook.{name}.command", command)
    assert (team.add("ana").worktree / "ran.log").exists() == (git_version() >= (2, 54))
    assert team.retire("ana").state == "retired"


@pytest.mark.parametrize("locale", ["C.UTF-8", None])
def test_a_projects_hook_has_our_locale_and_may_leave_a_job(
    team, repo, tmp_path, monkeypatch, locale
):
    monkeypatch.delenv("LANGUAGE", raising=False)
    if locale:
        monkeypatch.setenv("LC_ALL", locale)
    job = f'echo "$LC_ALL|$LANGUAGE" >> {tmp_path}/seen; sleep 60 & echo $! >> {tmp_path}/jobs'
    for hook in ("post-checkout", "post-merge"):
        script(repo / ".git/hooks" / hook, job)
    commit(team.add("ana").worktree, {"new": "x"})
    team.land("ana")
    jobs = list(map(int, (tmp_path / "jobs").read_text().split()))
    assert all(map(is_alive, jobs))
    for pid in jobs:
        os.kill(pid, 9)
    assert (tmp_path / "seen").read_text() == f"{locale or ''}|\n" * 2


def test_pathspec_variables_are_not_inherited(team, repo, monkeypatch):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1"})
    for kind in ("LITERAL", "GLOB", "ICASE"):
        monkeypatch.setenv(f"GIT_{kind}_PATHSPECS", "1")
    assert (team.add("ana").worktree / ".env").read_text() == "A=1"


def test_an_answer_is_remembered_for_ids_and_never_for_names(repo, tmp_path, monkeypatch):
    start, first = git(repo, "rev-parse", "HEAD"), commit(repo, {"first": "x"})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    with runner.remembering():
        assert trees.changes(repo, start, first) == trees.changes(repo, start, first)
        assert (tmp_path / "trace").read_text().count("diff-tree") == 1
        assert len(trees.changes(repo, start, "main")) == 1
        commit(repo, {"second": "x"})
        assert len(trees.changes(repo, start, "main")) == 2
