"""A team that an earlier release made goes on working where it is, and is always guarded."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import platformdirs
import psutil
import pytest
from helpers import (
    ROOT,
    as_agent,
    assert_only,
    commit,
    homes_of,
    is_alive,
    need,
    run,
    sh,
    unpack_sample,
    write,
    write_hook,
)

from agenthome import Team

FIRST, SECOND = "format-1/project.tar.gz", "format-2/project.tar.gz"
LAST = "format-2/tasks.tar.gz"


def upgraded(sample, folder):
    """The sample's repo, once this agenthome is installed in place of the one that made it."""
    repo = unpack_sample(sample, folder)
    write(repo, {".git/agenthome/python": f"{sys.executable}\n"})
    return repo


def assert_guarded(worktree):
    """In each sample, ana's task does not let her write `other`, and there is no lease file."""
    refused = sh(worktree, "date > other; git add other; git commit -m x", status=1)
    assert "own lease" in refused.stderr
    refused = sh(worktree, "git rm -qf other; git update-ref refs/heads/main HEAD", status=128)
    assert "may not" in refused.stderr


@pytest.mark.parametrize(
    ("sample", "allowed"), [(FIRST, "new.py"), (SECOND, "new.py"), (LAST, "one")]
)
def test_an_agent_is_guarded_before_during_and_after_the_change_of_guards(
    tmp_path, sample, allowed
):
    repo = upgraded(sample, tmp_path)
    team = Team.open(repo)
    assert sample != LAST or shutil.which("ssh") == str(tmp_path / "bin/ssh")  # For its host.
    (ana,) = (agent for agent in team.agents() if agent.name == "ana")
    # The home's write hook and the git hooks name modules of ours by their paths.
    assert write_hook(ana, f"worktree/{allowed}").returncode == 0
    assert "own lease" in write_hook(ana, "worktree/other").stderr
    assert_guarded(ana.worktree)

    team.trust()
    team.add("dan")  # The scripts are new after this, and ana's settings are not.
    assert_guarded(ana.worktree)
    sh(ana.worktree, f"date >> {allowed}; git commit -am x")

    mistake = f"{shutil.which('git')} -C {repo} commit --allow-empty -m mistake"
    assert "may not" in as_agent(team, "ana", mistake, status=1).stderr
    assert_guarded(ana.worktree)


def test_a_start_replaces_a_damaged_guard_of_an_earlier_release(tmp_path):
    repo = upgraded(SECOND, tmp_path)
    write(repo, {".git/agenthome/guard/hook.sh": "fi\n"})
    refused = as_agent(Team.open(repo), "ana", "git update-ref refs/heads/main HEAD", status=128)
    assert "may not" in refused.stderr


def test_doctor_updates_the_guard_and_homes_stay_in_the_checkout(tmp_path):
    repo = upgraded(FIRST, tmp_path)
    team = Team.open(repo)
    team.retire("cora")  # The sample has that unfinished.
    diagnosis = team.doctor()
    assert (diagnosis.problems, [note.code for note in diagnosis.notes]) == ((), ["guard_outdated"])
    assert team.doctor(fix=True).notes == ()
    assert_guarded(team.path("ana"))

    assert team.add("dan").home == homes_of(repo) / "dan"
    assert team.add("ana").home == repo / "agents/instances/ana"
    old = team.restore("old")
    assert old.home == repo / "agents/instances/old"
    assert "may not" in sh(old.worktree, "git update-ref refs/heads/main HEAD", status=128).stderr
    team.refresh()
    assert_only(repo, "ana", "dan", "old")


def test_an_approval_of_the_settings_still_holds(tmp_path):
    repo = upgraded(SECOND, tmp_path)
    commit(repo, {"agenthome.toml": 'pass_env = []\n[land]\ncheck = "test -e new.py"'})
    assert not Team.open(repo).review_trust().trusted
    team_name = hashlib.sha256(os.fsencode(repo / ".git/agenthome")).hexdigest()[:16]
    approval = (ROOT / "tests/fixtures/files/approval.json").read_text()
    write(platformdirs.user_state_path("agenthome"), {f"trust/{team_name}.json": approval})
    assert Team.open(repo).land("ana").evidence == "tested"


@pytest.mark.slow
def test_an_agent_that_runs_with_no_supervisor_is_seen_and_stopped(tmp_path):
    """The first release had none, and stored the runtime's own process."""
    need("tmux")
    repo = upgraded(FIRST, tmp_path)
    window = ("new-session", "-dPF", "#{socket_path} #{pane_id} #{pane_pid}", "exec sleep 60")
    socket, pane, pid = run(repo, "tmux", *window).stdout.split()
    boot_id, started = (
        Path("/proc/sys/kernel/random/boot_id"),
        psutil.Process(int(pid)).create_time(),
    )
    birth = f" {started:.2f}"
    if boot_id.exists():
        birth = f"{boot_id.read_text().strip()} {started - psutil.boot_time():.2f}"
    launch = {
        "format": 1,
        "pane": {"socket": socket, "id": pane, "pid": int(pid)},
        "process": {"pid": int(pid), "birth": birth},
    }
    (task,) = repo.glob(".git/agenthome/state/*/task.json")
    write(task.parent, {"launch.json": json.dumps(launch)})
    team = Team.open(repo)
    assert team.agents()[0].running
    assert [agent.running for agent in team.down(["ana"])] == [False] and not is_alive(int(pid))


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_agents_instructions_get_full_paths_at_its_next_start(tmp_path, is_edited):
    need("tmux")
    repo = upgraded(FIRST, tmp_path)
    record, file = repo / ".git/agenthome/agents/ana.json", repo / "agents/instances/ana/AGENTS.md"
    record.write_text(record.read_text().replace('"claude-code"', '"shell"'))
    role = file.read_text().partition("# Your workplace")[0]
    if is_edited:
        file.write_text("Edited by hand.")
    team = Team.open(repo)
    team.up(["ana"])
    team.down(["ana"])
    if is_edited:
        assert file.read_text() == "Edited by hand."
    else:
        assert file.read_text().startswith(role) and f"{file.parent}/TASK.md" in file.read_text()
        assert team.refresh(["ana"])[0].steps
