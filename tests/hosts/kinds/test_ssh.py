import os
import shlex
import subprocess
import sys

import lab
import pytest
from helpers import (
    NPM_PROGRAMS,
    ROOT,
    cli,
    commit,
    eventually,
    git,
    need,
    path_without,
    process,
    raises,
    run,
    said,
    sh,
)

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


def test_one_call_lists_a_host_and_only_new_objects_travel(team, repo, box):
    commit(repo, {"large": os.urandom(3 << 20)})
    team.add_many(["ana", "bob"], host="box")
    (objects,) = box.folder.glob("home/agent/.local/share/agenthome/teams/*/repo/.git/objects")
    commit(repo, {"small": "new"})
    team.add("cy", host="box")
    assert sum(path.stat().st_size for path in objects.rglob("*") if path.is_file()) < 4 << 20

    (box.folder / "calls").unlink()
    agents = team.agents()
    assert [(agent.behind, agent.changed) for agent in agents] == [(1, 0), (1, 0), (0, 0)]
    assert len((box.folder / "calls").read_text().splitlines()) == 1
    assert len({agent.port for agent in agents}) == 3


def test_check_names_each_requirement(team, repo, use):
    use(box="ssh")
    assert team.setup_host("box").ok
    use(table='python = "python2.1"', box="ssh")
    shown = cli(repo, "host", "check", "box", status=1).stdout
    assert "python2.1 was not found" in shown and "git version" in shown


def test_a_host_that_cannot_be_reached_fails_closed(team, box, out, outage, events, tmp_path):
    team.add("ana", host="box")
    team.add("bob")
    out("git commit -q --allow-empty -m fetched")
    with raises(3, "host_reachable"):
        team.write_off("box")
    with pytest.MonkeyPatch.context() as patch, raises(2, "program_missing", "ssh"):
        patch.setenv("PATH", path_without(tmp_path, "ssh"))
        team.write_off("box")
    out("git commit -q --allow-empty -m unfetched; echo precious > work.txt")

    with outage(box):
        ana, bob = team.agents()
        assert (ana.activity, bob.activity) == ("unknown", "stopped") and "reached" in ana.problem
        with raises(4, "host_unreachable", "cannot stop ana"):
            team.down()
        with raises(4, "host_unreachable"):
            team.set_secret("ana", "KEY", "a-made-up-value")
        assert team.secrets("ana") == []
        with raises(4, "host_unreachable", "write-off"):
            team.retire("ana", force=True)
        assert [agent.state for agent in team.write_off("box")] == ["retired"]
    assert "all of its other work is given up" in said(events, "warning")

    # Nothing replaces what it left there: first its home, then its archive, then its branch.
    (leftover,) = team.doctor(fix=True).problems
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    sh("/", leftover.remedy.partition("run: ")[2])
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    (leftover,) = team.doctor().problems
    assert leftover.code == "host_leftover" and "the archive" in leftover.message
    sh("/", leftover.remedy.partition("run: ")[2])
    with raises(3, "branch_exists", "git branch -m"):
        team.restore("ana")
    assert box.made() == [] and list(box.folder.glob("home/**/repo/.git/refs/heads/ana"))
    assert git(team.restore("ana", host="local").worktree, "log", "-1", "--format=%s") == "fetched"
    assert "it was written off" in said(events, "warning")


def test_attach_shows_the_agents_window(team, repo, box):
    team.add("ana", host="box")
    attach = shlex.join([sys.executable, "-m", "agenthome", "team", "up", "ana", "--attach"])
    run(repo, "tmux", "new-session", "-d", "-s", "lead", attach)

    def screen():
        return run(repo, "tmux", "capture-pane", "-p", "-t", "lead").stdout

    eventually(lambda: "[agenthome" in screen(), 60)
    run(repo, "tmux", "send-keys", "-t", "lead", "echo $AGENTHOME_NAME at $HOME", "Enter")
    eventually(lambda: "ana at /home/agent" in screen())


def test_the_real_claude_code_works_on_a_host(team, repo, use, tmp_path, monkeypatch):
    """The SSH server's network has only loopback, and the scripted model listens there."""
    need(NPM_PROGRAMS / "claude")
    table = 'path = ["/run/npm/node_modules/.bin"]'
    (box,) = use("runtime = 'claude-code'\npass_env = ['CLAUDE_CODE_*']", table, box="ssh")
    monkeypatch.setenv("ANTHROPIC_API_KEY", lab.KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", lab.URL)
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    model = (sys.executable, ROOT / "tests/support/scripted_model.py", lab.PORT, tmp_path)
    with process(*box.enter, *model, stdout=subprocess.PIPE) as serving:
        assert serving.stdout.readline() == b"listening\n"
        team.add_task(lab.DELIVER, outputs=["worktree/src/out.txt"])
        summary = team.run(attempts=1, timeout=120, hosts=["box"])
    assert summary.ok and summary.cost_usd and (repo / "src/out.txt").exists(), summary
