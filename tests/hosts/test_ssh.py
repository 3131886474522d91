"""What is the same on every kind of host, and what only an SSH host has."""

import asyncio
import json
import os
import shlex
import subprocess
import sys

import lab
import pytest
from dashboards import piloted
from helpers import (
    NPM_PROGRAMS,
    ROOT,
    as_agent,
    assert_only,
    commit,
    configure,
    eventually,
    git,
    in_event_loop,
    listed,
    make_repo,
    need,
    process,
    raises,
    run,
    said,
    sh,
    write,
)

from agenthome import Team
from agenthome.hosts.link import call
from agenthome.hosts.link.channel import Patience

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

STORE = '"$(git rev-parse --git-common-dir)/agenthome"'


@pytest.fixture
def box(use):
    return use(box="ssh")[0]


def out(team, commands, name="ana"):
    return as_agent(team, name, commands).stdout


def deliver(team, name, path):
    out(team, f"date >> {path}; git add .; git commit -qm work; agenthome task done", name)


def test_one_call_lists_a_host_and_only_new_objects_travel(team, repo, box):
    commit(repo, {"large": os.urandom(3 << 20)})
    team.add_many(["ana", "bob"], host="box")
    (objects,) = box.folder.glob("home/agent/.local/share/agenthome/teams/*/repo/.git/objects")
    commit(repo, {"small": "new"})
    team.add("cy", host="box")
    assert sum(path.stat().st_size for path in objects.rglob("*") if path.is_file()) < 4 << 20

    (box.folder / "calls").unlink()
    assert [(agent.behind, agent.changed) for agent in team.agents()] == [(1, 0), (1, 0), (0, 0)]
    assert len((box.folder / "calls").read_text().splitlines()) == 1
    assert len({agent.port for agent in team.agents()}) == 3


def test_the_lead_judges_the_lease_whatever_the_host_says(team, repo, box):
    team.add("ana", host="box")
    team.set_secret("ana", "TOKEN", "a-made-up-token")
    team.assign("ana", "Edit the docs", allow=["docs/"])
    widen = f"""sed -i '/task_allow/,/]/c "task_allow": null,' {STORE}/agents/ana.json"""
    hide = "rm ../.agenthome/secrets/TOKEN"
    work = "echo $TOKEN > docs/a.md; date >> src/app.py; git add .; git commit -qnm work"
    assert "Nothing is missing" in out(team, f"{widen}; {hide}; {work}; agenthome task done")
    before = git(repo, "rev-parse", "main")
    with raises(1, "lease_broken", "src/app.py", "holds the secret TOKEN"):
        team.land("ana")
    assert git(repo, "rev-parse", "main") == before and not team.check_lease("ana").ok

    reset = team.reset_lease("ana")
    sh(repo, "\n".join(reset.recover))
    assert git(repo, "branch", "--contains", reset.commit) and team.check_lease("ana").ok


def test_a_teammates_commits_do_not_land_with_another_agents(team, box):
    team.add_many(["ana", "bob"], host="box")
    out(team, "date > a; git add .; git commit -qm a")
    out(team, "git merge -q ana; date > b; git add .; git commit -qm b", "bob")
    with raises(3, "carries_others_work"):
        team.land("bob")
    assert team.land_many(["bob", "ana"]).landed == ("bob", "ana")


def test_a_teammates_commit_stays_its_own_when_it_is_reset_or_amended(team, box):
    team.add("ana", host="box")
    first = out(team, "date > a; git add .; git commit -qm a; git rev-parse HEAD").strip()
    with raises(2, "unknown_base") as unknown:
        team.add("bob", base=first)
    assert "agenthome diff" in unknown.value.hint
    bob = team.add("bob", base="ana")
    assert bob.base == first
    commit(bob.worktree, {"b": "b"})
    amend = "date > more; git add .; git commit -q --amend --no-edit"
    for change in (amend, f"{amend} --reset-author; git reset -q --hard main"):
        out(team, change)
        with raises(3, "carries_others_work"):
            team.land("bob")
    out(team, f"git merge -q {first}; {amend}")
    team.land("ana", squash=True)
    assert team.land("bob").paths == ("b",)


def test_a_rejection_on_a_host_stops_the_land(team, box, reviewer_for_hosts, events):
    team.add("ana")
    team.assign("ana", "Add it")
    team.add("rex", "reviewer", host="box")
    made = commit(team.path("ana"), {"new": "x"})
    team.request_review("ana", "rex")
    out(team, f"git show {made}; agenthome review reject ana --note 'It has no test.'", "rex")
    box.cut()
    with raises(4, "host_unreachable", "rex may have rejected"):
        team.land("ana")
    box.heal()
    team.verify("ana")
    assert "It has no test." in said(events, "warning")
    with raises(1, "rejected", "rex", "It has no test."):
        team.land("ana")


def test_a_verdict_is_about_the_latest_commit_on_the_host(team, box):
    team.add("ana", host="box")
    team.assign("ana", "Add it")
    out(team, "echo x > new; git add new; git commit -qm New; agenthome task done")
    assert team.reject("ana", "It has no test.").commit == out(team, "git rev-parse HEAD").strip()
    assert team.verify("ana").ok and "It has no test." in out(team, "cat ../TASK.md")
    fixed = out(team, "git commit -q --allow-empty -m Test; git rev-parse HEAD").strip()
    assert team.approve("ana", commit=fixed).commit == fixed


def test_a_commit_that_was_fetched_can_be_used_while_its_host_is_down(team, box, monkeypatch):
    team.add("ana", host="box")
    out(team, "date > a; git add .; git commit -qm a")
    fetched = team.diff("ana").commit
    monkeypatch.setattr(call, "Patience", lambda: Patience(to_connect=3))
    box.cut()
    with raises(4, "host_unreachable"):
        team.approve("ana")
    with raises(4, "host_unreachable") as refused:
        team.add("bob", base="ana")
    assert "give --base its commit" in refused.value.hint
    assert team.approve("ana", commit=fetched).commit == team.add("bob", base=fetched).base


def test_submit_pushes_from_the_lead_and_pull_follows_up(team, repo, box, origin, elsewhere):
    git(repo, "push", "-q")
    team.add("ana", host="box")
    team.assign("ana", "First")
    deliver(team, "ana", "README.md")
    first = team.submit("ana")
    assert git(origin, "rev-parse", first.branch) == first.commit
    assert listed(team, "ana").task == "submitted"
    team.assign("ana", "Second")
    deliver(team, "ana", "second.txt")
    second = team.submit("ana")
    assert git(origin, "diff", "--name-only", "main", second.branch) == "second.txt"

    sh(elsewhere, f"git pull -q; git merge -q --squash origin/{second.branch}; git commit -qm both")
    commit(elsewhere, {"README.md": "someone else's\n"})
    git(elsewhere, "push", "-q")
    team.pull()
    team.pull()  # The agent is free for the first task only once the second has landed.
    assert [task.state for task in team.tasks()] == ["failed", "landed"]
    assert "README.md" in out(team, "cat ../TASK.md; git log -1 --format= --name-only")
    out(team, "git merge -q --no-edit -X ours main; agenthome task done")
    assert team.submit("ana").branch == first.branch


def test_refresh_sends_the_role_and_the_included_files(team, repo, box):
    role = team.new_blueprint("own") / "profiles/developer"
    commit(repo, {".worktreeinclude": "*.log\n*.toml\n"})
    write(repo, {"old.log": "one", "gone.log": "x"})
    team.add("ana", "own/developer", host="box")
    write(role, {"instructions.md": "Be brief.", "skills/catch-up/notes.txt": "skill"})
    write(
        role, {"profile.toml": 'description = "x"\ntracks_main = false\nallowed_write = ["docs/"]'}
    )
    write(repo, {"old.log": "second"})
    (repo / "gone.log").unlink()
    assert team.refresh(dry_run=True)[0].steps and out(team, "cat old.log") == "one"
    assert list(box.folder.glob("home/**/repo/gone.log"))
    team.refresh()
    assert not list(box.folder.glob("home/**/repo/gone.log"))
    seen = out(team, "cat old.log ../.agents/skills/catch-up/notes.txt; head -1 ../AGENTS.md")
    assert seen == "secondskillBe brief.\n" and team.refresh()[0].steps == ()
    out(team, "date >> README.md; git commit -qnam outside")
    with raises(1, "lease_broken"):
        team.land("ana")
    team.add("bob", host="box")
    assert out(team, "ls *.log; git status --porcelain", "bob") == "old.log\n"


def test_a_failed_setup_can_be_fixed_and_a_refused_add_leaves_nothing(team, repo, use):
    (box,) = use("hooks.identity_create = 'false'", box="ssh")
    with raises(4, "hook_failed", "on box", "Nothing of ana is left"):
        team.add("ana", host="box")
    assert box.made() == []
    assert_only(repo)
    use("""hooks.setup = 'test -n "$KEY"'""", box="ssh")
    with raises(4, "hook_failed", "box:/home/agent/"):
        team.add("ana", host="box")
    team.set_secret("ana", "KEY", "a-made-up-key")
    assert team.add("ana").state == "ready"
    team.remove_secret("ana", "KEY")
    assert out(team, "echo ${KEY:-none}") == "none\n"


def test_untrusted_or_broken_settings_run_nothing_and_strand_nobody(team, repo, box, use):
    team.add("ana", host="box", start=True)
    configure(repo, "setup_inputs = ['x']\nhooks.setup = 'touch ran'", trust=False)
    with raises(3, "untrusted"):
        team.sync("ana")
    assert [(host.name, host.configured) for host in team.hosts()] == [("box", False)]
    write(repo, {"agenthome.toml": "not toml"})
    assert [agent.running for agent in team.down()] == [False]


def test_an_older_copy_of_a_workspace_is_refused(team, repo, box, events):
    team.add("ana", host="box")
    on_host = [box.bin / "ssh", "box", "cd .local/share/agenthome;"]
    run("/", *on_host, "cp -a teams old")
    newer = out(team, "git commit -q --allow-empty -m newer; git rev-parse HEAD").strip()
    team.diff("ana")
    run("/", *on_host, "rm -rf teams; mv old teams")
    for action in (team.up, lambda: team.retire("ana")):
        with raises(3, "workspace_changed", newer[:10]):
            action()
    team.retire("ana", force=True)
    git(repo, "reflog", "expire", "--expire=now", "--all")
    assert newer[:10] in said(events, "warning")
    assert git(repo, "for-each-ref", "--contains", newer, "refs/agenthome/archives")


def test_nothing_is_deleted_if_the_archive_does_not_arrive_whole(repo, box):
    def damage(event):
        if event.message.startswith("fetch worktree.tar"):
            (tar,) = box.folder.glob("home/**/archives/*/worktree.tar")
            with tar.open("r+b") as file:
                file.seek(2000)
                file.write(b"damage")

    team = Team.open(repo, progress=damage)
    team.add("ana", host="box")
    with raises(4, "damaged_archive", "worktree.tar"):
        team.retire("ana")
    assert any(made.endswith("homes/ana") for made in box.made())


def test_commits_made_here_on_its_branch_are_not_overwritten(team, repo, box, events):
    team.add("ana", host="box")
    git(repo, "switch", "-q", "ana")
    mine = commit(repo, {"mine": "x"})
    git(repo, "switch", "-q", "main")
    out(team, "date > theirs; git add .; git commit -qm theirs")
    assert team.diff("ana").paths == ("theirs",) and "made here" in said(events, "warning")
    assert team.land("ana").paths == ("theirs",) and git(repo, "rev-parse", "ana") == mine
    assert team.retire("ana").branch_kept


def test_submodules_travel_and_survive_a_move(team, repo, box, tmp_path):
    library = make_repo(tmp_path / "library", files={"lib.txt": "lib\n"})
    sh(repo, f"git submodule -q add {library} vendor/lib; git commit -qm submodule")
    team.add("ana", host="box")
    assert out(team, "cd vendor/lib; echo edit >> lib.txt; git status -s") == " M lib.txt\n"
    team.retire("ana", force=True)
    team.restore("ana", host="local")
    assert out(team, "cd vendor/lib; git diff --stat; cat lib.txt").endswith("lib\nedit\n")


def test_attach_shows_the_agents_window(team, repo, box):
    team.add("ana", host="box")
    attach = shlex.join([sys.executable, "-m", "agenthome", "team", "up", "ana", "--attach"])
    run(repo, "tmux", "new-session", "-d", "-s", "lead", attach)

    def screen():
        return run(repo, "tmux", "capture-pane", "-p", "-t", "lead").stdout

    eventually(lambda: "[agenthome" in screen(), 60)
    run(repo, "tmux", "send-keys", "-t", "lead", "echo $AGENTHOME_NAME at $HOME", "Enter")
    eventually(lambda: "ana at /home/agent" in screen())


def test_a_team_that_was_moved_still_finds_its_agents(team, repo, box, tmp_path):
    team.add("ana", host="box")
    moved = Team.open(repo.rename(tmp_path / "moved"))
    assert moved.doctor(fix=True).ok and out(moved, "cat README.md") == "hello\n"
    record = json.loads((tmp_path / "moved/.git/agenthome/agents/ana.json").read_text())
    assert record["format"] == 2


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


@in_event_loop
async def test_the_dashboard_goes_on_while_a_host_is_down(team, repo, box):
    team.add("ana", host="box")
    async with piloted(repo, (120, 30)) as dashboard:
        await asyncio.to_thread(out, team, "git commit -q --allow-empty -m work")
        await dashboard.until(lambda: "+1 -0" in dashboard.row("ana"))
        box.cut()
        await dashboard.press("v")
        team.add("bob")
        await dashboard.shows("Verifying ana", "2 agents")
        await dashboard.until(lambda: "unreachable" in dashboard.row("ana"))
        box.heal()
        await dashboard.until(lambda: "stopped" in dashboard.row("ana"))


@in_event_loop
async def test_the_dashboard_does_not_take_an_add_for_a_lost_host(team, repo, box):
    def interrupt(event):
        if "prepare" in event.message:
            raise KeyboardInterrupt

    team.add("bob", host="box")
    with pytest.raises(KeyboardInterrupt):
        Team.open(repo, progress=interrupt).add("ana", host="box")
    assert listed(team, "ana").activity == "unknown"
    async with piloted(repo) as dashboard:
        await dashboard.shows("── ana ", "printed nothing")
        assert "incomplete" in dashboard.row("ana")


def test_a_blocked_workers_log_is_brought_here(team, use):
    command = "['sh', '-c', 'echo thinking; agenthome task block --reason Why']"
    use(f"runtime = 'asks'\nruntimes.asks.command = {command}", box="ssh")
    team.add_task("Ask", id="a")
    (task,) = team.run(hosts=["box"]).tasks
    assert task.state == "blocked" and "thinking" in team.task("a").history[0].log.read_text()


def test_a_new_secret_leaves_the_logs_on_hosts(team, repo, use, events):
    use("hooks.setup = 'echo first-t0k3n second-t0k3n'", box="ssh")
    team.add("ana", host="box")
    team.add("bob")
    team.assign("ana", "Use first-t0k3n and second-t0k3n")
    team.set_secret("ana", "OWN", "first-t0k3n")
    team.set_secret("bob", "SEEN", "second-t0k3n")
    team.set_secret("bob", "UNSEEN", "third-t0k3n")
    store = "$(git rev-parse --git-common-dir)/agenthome"
    search = f"grep -rlE '(first|second)-t0k3n' {store}/state {store}/tasks {store}/e* ../TASK.md"
    assert (
        out(team, f"{search} --exclude='exec-*' || grep -r third-t0k3[n] ../.agenthome || :") == ""
    )
    assert [e.message for e in team.events("ana") if e.kind == "assigned"] == [
        "Use [ana's OWN] and [bob's SEEN]"
    ]


def test_a_worker_on_a_host_stops_at_its_timeout_with_no_run(team, repo, use):
    use("runtime = 'stuck'\nruntimes.stuck.command = ['sh', '-c', 'sleep 600']", box="ssh")
    team.add_task("Wait", id="a")
    flags = ("--timeout", "5", "--host", "box")
    with process(sys.executable, "-m", "agenthome", "run", *flags, cwd=repo):
        eventually(lambda: any(event.kind == "started" for event in team.events()), 120)
    eventually(lambda: not team.agents()[0].running)
    team.run(attempts=1, hosts=["box"])
    assert team.task("a").history[0].reason == "it timed out after 5 s"
