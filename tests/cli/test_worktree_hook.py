import json
import os
import tempfile
from pathlib import Path

import pytest
from helpers import cli, commit, configure, git, hooks, need, write


def hook(folder, text, *flags, **options):
    """Run the command in this process, with `text` on stdin."""
    original = os.dup(0)
    with tempfile.TemporaryFile() as stdin:
        os.pwrite(stdin.fileno(), text.encode(), 0)
        os.dup2(stdin.fileno(), 0)
        try:
            return cli(folder, "worktree-hook", *flags, **options)
        finally:
            os.dup2(original, 0)
            os.close(original)


def create(repo, name, *flags, **options):
    event = {"hook_event_name": "WorktreeCreate", "name": name, "cwd": str(repo)}
    return hook(repo, json.dumps(event), *flags, **options)


def removal(worktree):
    return json.dumps({"hook_event_name": "WorktreeRemove", "worktree_path": str(worktree)})


def remove(worktree, **options):
    return hook(worktree, removal(worktree), **options)


def test_claude_code_is_the_author_though_it_has_the_persons_environment(repo, team):
    worktree = create(repo, "fix").stdout.strip()
    team.refresh()
    commit(worktree, {"by-claude": "x"})
    cli(repo, "open", "claude-fix", "--shell", input="git commit --allow-empty -m mine")
    team.retire("claude-fix", force=True)
    team.restore("claude-fix")
    commit(worktree, {"by-claude": "y"})
    authors = git(worktree, "log", "-3", "--format=%an").split()
    assert authors == ["claude-fix", "Lead", "claude-fix"]
    assert team.doctor().problems == ()


def test_removal_saves_the_work_and_the_same_name_brings_it_back(repo, team):
    printed = create(repo, "fix/v1.2", "--profile", "reviewer").stdout
    (agent,) = team.agents()
    assert (agent.name, agent.profile, printed) == (
        "claude-fix-v1-2",
        "reviewer",
        f"{agent.worktree}\n",
    )
    assert create(repo, "fix/v1.2").stdout == printed
    made = commit(agent.worktree, {"src/new.py": "new"})
    write(agent.worktree, {"unsaved.txt": "unsaved"})
    cli(agent.worktree, "worktree-hook", input=removal(agent.worktree))
    assert (team.agents(), agent.home.exists()) == ([], False)
    assert create(repo, "fix/v1.2").stdout == printed
    assert git(agent.worktree, "rev-parse", "HEAD") == made
    assert (agent.worktree / "unsaved.txt").read_text() == "unsaved"


def test_an_agent_that_is_running_is_left_alone(repo, team):
    need("tmux")
    configure(repo, "runtimes.idle.command = ['sleep', '600']")
    agent = team.add("claude-ana", runtime="idle", start=True)
    assert "ana is running" in create(repo, "ana", status=3).stderr
    assert "ana is running" in remove(agent.worktree, status=3).stderr


def test_a_worker_cannot_retire_a_teammate_this_way(repo, team, ana):
    bob = team.add("claude-bob")
    env = team.command("ana", ["true"]).env
    refused = cli(bob.worktree, "worktree-hook", input=removal(bob.worktree), env=env, status=3)
    assert "ana may not retire" in refused.stderr


def test_uncommitted_work_comes_back_too_on_the_latest_main(repo, team):
    worktree = Path(create(repo, "fix").stdout.strip())
    write(worktree, {"unsaved.txt": "unsaved"})
    remove(worktree)
    main = commit(repo, {"later.txt": "later"})
    create(repo, "fix")
    assert (worktree / "unsaved.txt").exists() and git(worktree, "rev-parse", "HEAD") == main


def test_a_setup_that_failed_is_run_again(repo, team, tmp_path):
    hooks(repo, setup=f"rm {tmp_path}/allowed")
    for _ in ("add", "restore"):
        create(repo, "fix", status=4)
        (tmp_path / "allowed").touch()
        worktree = Path(create(repo, "fix").stdout.strip())
        assert team.agents()[0].state == "ready"
        remove(worktree)


def test_what_it_did_not_create_stays(repo, team, ana, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "other")
    own = Path(create(repo, "ana").stdout.strip())
    for folder in (tmp_path / "other", ana.worktree, own / "src"):
        assert "did not create" in remove(folder, status=2).stderr
        assert any(folder.iterdir())


@pytest.mark.parametrize("text", ["", "[]", '{"hook_event_name": "Stop"}'])
def test_other_input_is_refused(repo, text):
    assert "no worktree event" in hook(repo, text, status=2).stderr
