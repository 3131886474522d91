"""Retiring a running agent that has finished, and retiring from inside its worktree."""

import shlex
import sys
import threading

import pytest
from helpers import (
    as_agent,
    assert_only,
    branches,
    commit,
    configure,
    deliver,
    eventually,
    git,
    is_alive,
    listed,
    need,
    process,
    raises,
    run,
    script,
    sh,
    write,
)

from agenthome.agents import finished, up

CLI = f"{shlex.quote(sys.executable)} -m agenthome"
# It reports through the real hook, whenever a test names an event.
RUNTIME = f"""
sleep 600 & echo $! > "$AGENTHOME_HOME/scratch/child"
event=$AGENTHOME_HOME/scratch/event
while :; do
    if [ -s "$event" ]; then
        read name inbox < "$event"; rm "$event"
        printf '{{"hook_event_name": "%s"}}' "$name" |
            {shlex.quote(sys.executable)} -m agenthome.sessions.runtimes.report_hook "$inbox"
    fi
    sleep 0.05
done
"""


@pytest.fixture
def report(team, repo, tmp_path, monkeypatch):
    """Starts an agent if need be, and has its runtime report an event."""
    need("tmux")
    monkeypatch.setattr(up, "_EARLY_FAILURE_SECONDS", 0)
    program = script(tmp_path / "agent", RUNTIME)
    settings = f"command = ['{program}']\nstart_in = 'worktree'\nconfine = false"
    configure(repo, f"runtime = 'pi'\n[runtimes.pi]\n{settings}")

    def report(name, activity):
        team.up([name])
        agent = team._teams().here.agent(name)
        for event, shown in (("UserPromptSubmit", "working"), ("Stop", "idle")):
            write(agent.home, {"scratch/event": f"{event} {agent.inbox}\n"})
            eventually(lambda shown=shown: agent.site.session().activity == shown)
            if shown == activity:
                return

    yield report
    team.down()


def test_an_idle_agent_is_stopped_only_once_its_work_is_on_main(team, repo, report):
    ana = team.add("ana")
    team.assign("ana", "Do it")
    report("ana", "idle")
    with raises(3, "in_use", "has an open task", "team down ana"):
        team.retire("ana")
    deliver(team, "ana", {"new": "x"})
    with raises(3, "in_use", "its work is not on main"):
        team.retire("ana")
    sh(repo, "git merge --squash ana; git commit -m squashed")
    write(ana.worktree, {"later": "x"})
    with raises(3, "uncommitted"):
        team.retire("ana")
    (ana.worktree / "later").unlink()
    with process("sleep", "60", cwd=ana.worktree) as other, raises(3, "in_use", str(other.pid)):
        team.retire("ana")
    assert "stop the agent" in team.retire("ana", dry_run=True).steps
    assert listed(team, "ana").running

    child = int((ana.home / "scratch/child").read_text())
    assert team.retire("ana").branch_kept is False
    assert_only(repo)
    assert not is_alive(child) and not run(repo, "tmux", "list-sessions", status=None).stdout


def test_merged_takes_the_idle_and_leaves_the_busy(team, repo, report):
    for name, activity in (("idle", "idle"), ("busy", "working")):
        commit(team.add(name).worktree, {name: name})
        git(repo, "cherry-pick", "-x", name)
        report(name, activity)
    assert [agent.name for agent in team.retire_all(merged=True)] == ["idle"]
    with raises(3, "in_use", "still working"):
        team.retire("busy")
    assert listed(team, "busy").running


def test_the_turn_in_which_the_work_landed_may_end_first(team, repo, report, monkeypatch):
    team.add("ana")
    deliver(team, "ana", {"new": "x"}, "Do it")
    report("ana", "working")
    team.land("ana")
    with monkeypatch.context() as patch, raises(3, "in_use", "still working"):
        patch.setattr(finished, "_SECONDS_FOR_LAST_TURN", 0)
        team.retire("ana")
    agent = team._teams().here.agent("ana")
    threading.Timer(0.3, write, (agent.home, {"scratch/event": f"Stop {agent.inbox}\n"})).start()
    team.retire("ana")
    assert_only(repo)


def test_a_runtime_that_reports_nothing_is_stopped_once_its_task_has_landed(team, repo):
    need("tmux")
    team.add("ana", runtime="shell", start=True)
    with raises(3, "in_use"):
        team.retire("ana")
    deliver(team, "ana", {"new": "x"}, "Do it")
    team.land("ana")
    team.retire("ana")
    assert_only(repo)


def test_a_person_can_retire_the_agent_whose_worktree_they_are_in(team, repo, ana):
    assert "itself" in as_agent(team, "ana", "agenthome team retire ana", status=3).stderr
    assert "itself" in sh(ana.worktree, f"CLAUDECODE=1 {CLI} team retire ana", status=3).stderr
    commit(ana.worktree, {"new": "x"})
    git(repo, "merge", "ana")
    done = sh(ana.worktree / "src", f"{CLI} team retire --merged | cat; true")
    assert "Retired ana; branch ana deleted" in done.stdout and f"cd {repo}" in done.stderr
    assert_only(repo)


def test_work_for_another_branch_is_compared_with_that_branch(team, repo):
    git(repo, "branch", "release")
    for name in ("there", "astray"):
        commit(team.add(name, base="release").worktree, {name: name})
    sh(repo, "git fetch . there:release; git merge astray")
    assert [agent.name for agent in team.retire_all(merged=True)] == ["there"]
    assert team.retire("astray").branch_kept
    assert branches(repo) == ["astray", "main", "release"]


@pytest.mark.parametrize("has_retired", [False, True])
def test_a_branch_that_others_land_on_is_kept(team, repo, has_retired):
    git(repo, "branch", "release")
    team.add("ana", base="release")
    if has_retired:
        team.retire("ana")
    commit(team.add("keeper", branch="release", reuse_branch=True).worktree, {"new": "x"})
    git(repo, "merge", "release")
    assert team.retire("keeper").branch_kept and "release" in branches(repo)
