"""One set of tests, against a real sshd, a real podman and a real Kubernetes."""

import os
from functools import partial
from pathlib import Path

import pytest
from helpers import (
    as_agent,
    assert_only,
    cli,
    cli_json,
    commit,
    eventually,
    git,
    listed,
    raises,
    said,
    script,
    write,
)

from agenthome import AgenthomeError, Team
from agenthome.hosts.link import call
from agenthome.hosts.link.channel import Patience

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

UNSAVED_WORK = """
git switch -qc side; echo side > side.txt; git add .; git commit -qm side; git switch -q -
echo stashed >> README.md; git stash -q
echo mine > src/app.py; git commit -qam mine
git rebase main > /dev/null 2>&1 && exit 1
echo staged > staged.txt; git add staged.txt
echo ignored > run.log; echo loose > loose.sh; chmod 750 loose.sh; ln -s loose.sh link
echo finding > ../reports/a.md
"""
WHAT_IT_HAS = """
git status --porcelain --ignored --branch; git ls-files --stage; git rev-parse HEAD REBASE_HEAD
cat run.log .env src/app.py ../reports/a.md; stat -c %a loose.sh
readlink link
"""
IN_ITS_REPO = "git rev-parse side; git stash list --format=%H"


def out(team, script, name="ana"):
    return as_agent(team, name, script).stdout


def test_a_task_goes_from_add_to_land(team, repo, host, monkeypatch):
    monkeypatch.setenv("LEADS_TOKEN", "for-the-lead-alone")
    git(repo, "remote", "add", "origin", "https://git.example.invalid/project")
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "included\n", "lead.log": "not included"})
    ana = team.add("ana", host="there")
    assert (ana.host, ana.state) == ("there", "ready") and not ana.worktree.exists()
    seen = out(team, "pwd; cat .env; ls *.log 2>/dev/null || git remote; echo ${LEADS_TOKEN:-none}")
    assert seen.split() == [str(ana.worktree), "included", "none"]
    as_agent(team, "ana", "git update-ref refs/heads/main HEAD~", status="fails")

    outputs = ["worktree/new.txt", "reports/why.md"]
    team.assign("ana", "Add a file", outputs=outputs, checks=["grep -q right new.txt"])
    deliver = "git add .; git commit -qm new; echo why > ../reports/why.md; agenthome task done"
    out(team, f"echo wrong > new.txt; {deliver}")
    assert team.wait(["ana"], timeout=60).delivered == ("ana",)
    with raises(1, "task_failed", "grep") as failed:
        team.land("ana")
    assert "grep -q right" in failed.value.details["report"].read_text()
    assert "Your last delivery failed" in (ana.home / "TASK.md").read_text()

    out(team, f"echo right > new.txt; {deliver}; echo mine > README.md")
    commit(repo, {"README.md": "the lead's\n"})
    assert [(c.between, c.paths) for c in team.conflicts()] == [(("ana", "main"), ("README.md",))]
    now = listed(team, "ana")
    assert (now.host, now.task, now.changed, now.ahead, now.behind) == (
        "there",
        "delivered",
        1,
        2,
        1,
    )
    out(team, "git checkout -q README.md")
    assert team.sync("ana").paths == ("README.md",) and "+right" in team.diff("ana").patch
    assert team.land("ana", squash=True).paths == ("new.txt",)
    assert git(repo, "log", "-1", "--format=%an") == "ana"
    assert (ana.home / "reports/why.md").read_text() == "why\n"
    kinds = " ".join(event.kind for event in team.events("ana"))
    assert kinds == "added assigned delivered failed delivered synced verified landed"
    assert [task.state for task in team.tasks()] == ["landed"]

    assert [agent.branch_kept for agent in team.retire_all(merged=True)] == [False]
    assert host.made() == []
    assert_only(repo)


def test_down_keeps_the_files_and_up_starts_it_again(team, repo, host):
    team.add("ana", host="there", start=True)
    team.set_secret("ana", "API_KEY", "a-made-up-value")
    assert team.send("ana", "hello $(there)").status == "queued"
    out(team, "echo kept > run.log; git commit -q --allow-empty -m work")
    assert listed(team, "ana").running and eventually(lambda: team.logs("ana"))

    assert [agent.running for agent in team.down()] == [False]
    assert git(repo, "log", "-1", "--format=%s", "ana") == "work"
    assert team.logs("ana") and listed(team, "ana").activity == "stopped"
    assert team.diff("ana").paths == () and team.doctor().ok and team.down()[0].steps == ()
    assert host.kind == "ssh" or not host.is_running()

    assert [agent.running for agent in team.up()] == [True]
    command = team.command("ana", ["true"])
    assert "a-made-up-value" not in " ".join(command.argv)
    seen = out(team, "cat run.log ../messages/*; echo $API_KEY")
    assert seen == "kept\nhello $(there)\na-made-up-value\n"
    team.down()
    assert (
        cli(repo, "exec", "ana", "--", "sh", "-c", "cat; exit 7", input="in", status=7).stdout
        == "in"
    )


def test_a_command_goes_on_if_another_has_just_started_its_container(
    team, use, tmp_path, monkeypatch
):
    (engine,) = use(there="podman")
    team.add("ana", host="there")
    team.down()
    real, start = engine.program, f"{engine.program} start {engine.made()[0]} > /dev/null"
    script(tmp_path / "bin/podman", f'{real} "$@" && exit\n{start}\nexit 125')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert out(team, "cat README.md") == "hello\n"


def test_retire_brings_everything_home_and_restore_puts_it_anywhere(team, repo, host):
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "included\n"})
    team.add("ana", host="there")
    commit(repo, {"src/app.py": "the lead's\n"})
    team.assign("ana", "Go on")
    out(team, UNSAVED_WORK)
    before, in_its_repo = out(team, WHAT_IT_HAS), out(team, IN_ITS_REPO)
    with raises(3, "paused_operation", "on there", "rebase"):
        team.retire("ana")

    assert team.retire("ana", force=True).branch_kept and host.made() == []
    git(repo, "gc", "-q", "--prune=now")
    assert team.restore("ana").host == "there"
    assert out(team, WHAT_IT_HAS) == before and listed(team, "ana").task == "assigned"

    team.retire("ana", force=True)
    ana = team.restore("ana", host="local")
    assert (ana.host, host.made()) == (None, []) and out(team, WHAT_IT_HAS) == before
    assert out(team, IN_ITS_REPO) == in_its_repo
    assert str(ana.worktree) in (ana.home / "AGENTS.md").read_text()

    team.retire("ana", force=True)
    assert (
        cli_json(repo, "team", "restore", "ana", "--host", "there")["agents"][0]["host"] == "there"
    )
    assert out(team, WHAT_IT_HAS) == before
    out(team, "echo both > src/app.py; git add src; GIT_EDITOR=true git rebase --continue")
    assert team.doctor().problems == ()


def test_a_link_that_is_cut_during_add_or_retire_loses_nothing(repo, use, kind):
    hook = "echo cut here; sleep 4; echo ran >> ../scratch/$0"
    (host,) = use(f"hooks.setup = '{hook}.setup'\nhooks.teardown = '{hook}.teardown'", there=kind)
    team = Team.open(repo)
    cutting = Team.open(repo, progress=lambda event: event.message == "cut here" and host.cut())

    with raises(4, "link_lost", "ana is incomplete"):
        cutting.add("ana", host="there")
    host.heal()
    assert team.add("ana").state == "ready"
    assert out(team, "cat ../scratch/*.setup; echo unsaved > run.log") == "ran\n"

    with raises(4, "link_lost"):
        cutting.retire("ana", force=True)
    host.heal()
    assert host.made() and listed(team, "ana").state == "incomplete"
    team.retire("ana")
    assert host.made() == []
    ana = team.restore("ana", host="local")
    assert (ana.worktree / "run.log").read_text() == "unsaved\n"


def test_each_step_can_be_interrupted_and_run_again(repo, host):
    interrupted = set()

    def interrupt_each_step_once(event):
        if event.kind == "step" and "Pod" not in event.message and event.message not in interrupted:
            interrupted.add(event.message)
            raise KeyboardInterrupt

    def until_done(action):
        interrupted.clear()
        while True:
            try:
                return action()
            except KeyboardInterrupt:
                continue

    team = Team.open(repo, progress=interrupt_each_step_once)
    until_done(lambda: team.add("ana", host="there"))
    out(Team.open(repo), "echo unsaved > loose.txt")
    until_done(lambda: team.retire("ana", force=True))
    assert {"bring the archive home", "remove the worktree", "clear the host"} <= interrupted
    assert host.made() == []
    until_done(lambda: team.restore("ana"))
    assert out(Team.open(repo), "cat loose.txt") == "unsaved\n"


@pytest.mark.parametrize("kind", ["ssh", "kubernetes"])
def test_a_host_that_cannot_be_reached_fails_closed(team, repo, host, events, monkeypatch):
    team.add("ana", host="there")
    team.add("bob")
    out(team, "git commit -q --allow-empty -m fetched")
    team.diff("ana")
    with raises(3, "host_reachable"):
        team.write_off("there")

    host.cut()
    monkeypatch.setattr(call, "Patience", partial(Patience, to_connect=3))  # Four calls wait.
    ana, bob = team.agents()
    assert (ana.activity, bob.activity) == ("unknown", "stopped") and "reached" in ana.problem
    with raises(4, "host_unreachable", "cannot stop ana"):
        team.down()
    with raises(4, "host_unreachable"):
        team.set_secret("ana", "KEY", "a-made-up-value")
    assert team.secrets("ana") == []
    with raises(4, "host_unreachable", "write-off"):
        team.retire("ana", force=True)
    assert [agent.state for agent in team.write_off("there")] == ["retired"]

    host.heal()
    monkeypatch.setattr(call, "Patience", Patience)
    assert "all of its other work is given up" in said(events, "warning")
    leftovers = team.doctor(fix=True).problems
    assert leftovers and {problem.code for problem in leftovers} == {"host_leftover"}
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    assert host.made()
    assert git(team.restore("ana", host="local").worktree, "log", "-1", "--format=%s") == "fetched"
    assert "it was written off" in said(events, "warning")
    for problem in leftovers:
        assert os.system(problem.remedy.partition("run: ")[2]) == 0
    assert not [made for made in host.made() if "archives" not in made]


def test_check_names_each_requirement(team, repo, use, kind):
    (host,) = use('runtime = "codex"', there=kind)
    result = team.setup_host("there")
    passed = {check.name for check in result.checks if check.ok}
    assert passed >= {"link", "python", "git", "tmux", "folder", "agenthome"} and host.made() == []
    assert [check.detail for check in result.checks if not check.ok] == ["codex was not found"]

    use(table='python = "python2.1"', there=kind)
    shown = cli(repo, "host", "check", "there", status=1).stdout
    assert "python2.1 was not found" in shown and "git version" in shown


def test_a_workspace_that_is_gone_is_never_made_anew(team, use, isolated_kind):
    (host,) = use(there=isolated_kind)
    team.add("ana", host="there")
    host.destroy(host.made()[0])
    for action in (team.up, lambda: team.retire("ana", force=True)):
        with raises(3, "workspace_missing", "write-off there ana"):
            action()
    assert listed(team, "ana").activity == "unknown" and host.made() == []
    team.write_off("there", ["ana"])
    assert team.restore("ana").state == "ready" and out(team, "cat README.md") == "hello\n"


def test_limits_hold_and_running_out_of_memory_is_named(team, use, isolated_kind, events):
    hog = """runtime = 'hog'\nruntimes.hog.command = ['python3', '-c', 'b"x" * (600 << 20)']"""
    use(hog, table='memory = "300m"\ncpus = 1.5', there=isolated_kind)
    team.add("ana", host="there")
    limits = out(team, "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu*/cpu.cfs_quota_us")
    assert limits.startswith("150000")
    try:
        team.up()
    except AgenthomeError as error:  # Whether it dies within its first second depends on the load.
        assert error.code == "runtime_exited"
    assert eventually(lambda: "out of memory" in (listed(team, "ana").activity_detail or ""))
    assert "out of memory" in said(events, "warning")


def test_an_agents_code_is_checked_on_its_host(team, repo, use, kind, tmp_path):
    commit(repo, {"test.sh": "grep -q one src/app.py\n", "step.sh": ""})
    steps = "hooks.setup = 'sh step.sh'\nhooks.teardown = 'sh step.sh'\nland.check = 'sh test.sh'"
    use(steps, there=kind)
    team.add("ana", host="there")
    commit(team.add("bob").worktree, {"bob.txt": "new\n"})
    on_the_lead = f'[ "$HOME" != {Path.home()} ] || touch {tmp_path}/ran-on-the-lead'
    out(team, f"echo '{on_the_lead}' > step.sh; echo 'echo why; false' > test.sh; git commit -am x")
    batch = team.land_many(["ana", "bob"])
    (failed,) = batch.failed
    assert batch.landed == ("bob",) and "status 1 on there" in failed.reason
    assert failed.log.read_text() == "why\n"
    out(team, "echo true > test.sh; echo broken > src/app.py; git commit -am weaken")
    with raises(1, "tests_changed", "test.sh"):
        team.land("ana")
    out(team, "echo one > src/app.py; git commit -am fix")
    assert team.land("ana").evidence == "tested"
    assert not (tmp_path / "ran-on-the-lead").exists()
