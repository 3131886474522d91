"""Landing, reviews, runs and the dashboard, for agents on a host of any kind."""

import asyncio
import sys
from pathlib import Path

import pytest
from dashboards import piloted
from helpers import (
    commit,
    eventually,
    git,
    in_event_loop,
    listed,
    process,
    raises,
    said,
    sh,
)

from agenthome import Team
from agenthome.hosts import polling

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

STORE = '"$(git rev-parse --git-common-dir)/agenthome"'
WORKER = """
land.review = true
runtime = 'scripted'
runtimes.scripted.start_in = 'worktree'
runtimes.scripted.command = ['sh', '-c', '''
author=${AGENTHOME_NAME%-review*}
[ "$author" = "$AGENTHOME_NAME" ] || exec agenthome review approve "$author"
! grep -q Ask ../TASK.md || { echo thinking; exec agenthome task block --reason Why; }
{ echo "$HOME"; cat ../inputs/*/reports/*; } > "$author"; git add .; git commit -qm "$author"
echo "from $author" > ../reports/notes.md
agenthome task done
''']
"""


def deliver(path):
    return f"date >> {path}; git add .; git commit -qm work; agenthome task done"


def test_the_lead_judges_the_lease_whatever_the_host_says(team, repo, box, out):
    team.add("ana", host="box")
    team.set_secret("ana", "TOKEN", "a-made-up-token")
    team.assign("ana", "Edit the docs", allow=["docs/"])
    widen = f"""sed -i '/task_allow/,/]/c "task_allow": null,' {STORE}/agents/ana.json"""
    hide = "rm ../.agenthome/secrets/TOKEN"
    work = "echo $TOKEN > docs/a.md; date >> src/app.py; git add .; git commit -qnm work"
    assert "Nothing is missing" in out(f"{widen}; {hide}; {work}; agenthome task done")
    before = git(repo, "rev-parse", "main")
    with raises(1, "lease_broken", "src/app.py", "holds the secret TOKEN"):
        team.land("ana")
    assert git(repo, "rev-parse", "main") == before and not team.check_lease("ana").ok
    team.reset_lease("ana")
    assert team.check_lease("ana").ok


def test_an_agents_code_is_checked_on_its_host(team, repo, use, tmp_path, out):
    commit(repo, {"test.sh": "grep -q one src/app.py\n", "step.sh": ""})
    steps = "hooks.setup = 'sh step.sh'\nhooks.teardown = 'sh step.sh'\nland.check = 'sh test.sh'"
    use(steps, box="ssh")
    team.add("ana", host="box")
    commit(team.add("bob").worktree, {"bob.txt": "new\n"})
    on_the_lead = f'[ "$HOME" != {Path.home()} ] || touch {tmp_path}/ran-on-the-lead'
    out(f"echo '{on_the_lead}' > step.sh; echo 'echo why; false' > test.sh; git commit -am x")
    batch = team.land_many(["ana", "bob"])
    (failed,) = batch.failed
    assert batch.landed == ("bob",) and "status 1 on box" in failed.reason
    assert failed.log.read_text() == "why\n"
    out("echo true > test.sh; echo broken > src/app.py; git commit -am weaken")
    with raises(1, "tests_changed", "test.sh"):
        team.land("ana")
    out("echo one > src/app.py; git commit -am fix")
    assert team.land("ana").evidence == "tested"
    out("echo two > src/lib.py; echo 'grep two src/lib.py' > test.sh; git commit -am more")
    assert team.land("ana", prove=True).evidence == "proven"
    assert not (tmp_path / "ran-on-the-lead").exists()


def test_a_teammates_commits_do_not_land_with_another_agents(team, box, out):
    team.add_many(["ana", "bob"], host="box")
    out("date > a; git add .; git commit -qm a")
    out("git merge -q ana; date > b; git add .; git commit -qm b", "bob")
    with raises(3, "carries_others_work"):
        team.land("bob")
    assert team.land_many(["bob", "ana"]).landed == ("bob", "ana")
    assert [agent.branch_kept for agent in team.retire_all(merged=True)] == [False, False]
    assert box.made() == []


def test_a_teammates_commit_stays_its_own_when_it_is_reset_or_amended(team, box, out):
    team.add("ana", host="box")
    first = out("date > a; git add .; git commit -qm a; git rev-parse HEAD").strip()
    with raises(2, "unknown_base") as unknown:
        team.add("bob", base=first)
    assert "agenthome diff" in unknown.value.hint
    bob = team.add("bob", base="ana")
    assert bob.base == first
    commit(bob.worktree, {"b": "b"})
    amend = "date > more; git add .; git commit -q --amend --no-edit"
    for change in (amend, f"{amend} --reset-author; git reset -q --hard main"):
        out(change)
        with raises(3, "carries_others_work"):
            team.land("bob")
    out(f"git merge -q {first}; {amend}")
    team.land("ana", squash=True)
    assert team.land("bob").paths == ("b",)


def test_commits_made_here_on_its_branch_are_not_overwritten(team, repo, box, events, out):
    team.add("ana", host="box")
    git(repo, "switch", "-q", "ana")
    mine = commit(repo, {"mine": "x"})
    git(repo, "switch", "-q", "main")
    out("date > theirs; git add .; git commit -qm theirs")
    assert team.diff("ana").paths == ("theirs",) and "made here" in said(events, "warning")
    assert team.land("ana").paths == ("theirs",) and git(repo, "rev-parse", "ana") == mine
    assert team.retire("ana").branch_kept


def test_a_rejection_on_a_host_stops_the_land(team, box, reviewer_for_hosts, events, out, outage):
    team.add("ana")
    team.assign("ana", "Add it")
    team.add("rex", "reviewer", host="box")
    made = commit(team.path("ana"), {"new": "x"})
    team.request_review("ana", "rex")
    out(f"git show {made}; agenthome review reject ana --note 'It has no test.'", "rex")
    with outage(box), raises(4, "host_unreachable", "rex may have rejected"):
        team.land("ana")
    team.verify("ana")
    assert "It has no test." in said(events, "warning")
    with raises(1, "rejected", "rex", "It has no test."):
        team.land("ana")


def test_a_verdict_is_about_the_latest_commit_on_the_host(team, box, out, outage):
    team.add("ana", host="box")
    team.assign("ana", "Add it")
    first = out(f"{deliver('new')}; git rev-parse HEAD").split()[-1]
    assert team.reject("ana", "It has no test.").commit == first
    assert team.verify("ana").ok and "It has no test." in out("cat ../TASK.md")
    fixed = out("git commit -q --allow-empty -m Test; git rev-parse HEAD").strip()
    assert team.approve("ana", commit=fixed).commit == fixed

    with outage(box):  # Only a commit that is named can be used, and only if it was fetched.
        with raises(4, "host_unreachable"):
            team.approve("ana")
        with raises(4, "host_unreachable", "give --base its commit"):
            team.add("bob", base="ana")
        assert team.approve("ana", commit=fixed).commit == team.add("bob", base=fixed).base


def test_submit_pushes_from_the_lead_and_pull_follows_up(team, repo, box, origin, elsewhere, out):
    git(repo, "push", "-q")
    team.add("ana", host="box")
    team.assign("ana", "First")
    out(deliver("README.md"))
    first = team.submit("ana")
    assert git(origin, "rev-parse", first.branch) == first.commit
    assert listed(team, "ana").task == "submitted"
    team.assign("ana", "Second")
    out(deliver("second.txt"))
    second = team.submit("ana")
    assert git(origin, "diff", "--name-only", "main", second.branch) == "second.txt"

    sh(elsewhere, f"git pull -q; git merge -q --squash origin/{second.branch}; git commit -qm both")
    commit(elsewhere, {"README.md": "someone else's\n"})
    git(elsewhere, "push", "-q")
    team.pull()
    team.pull()  # The agent is free for the first task only once the second has landed.
    assert [task.state for task in team.tasks()] == ["failed", "landed"]
    assert "README.md" in out("cat ../TASK.md; git log -1 --format= --name-only")
    out("git merge -q main || echo both > README.md; git commit -qam Merge; agenthome task done")
    assert team.submit("ana").branch == first.branch


def test_a_new_secret_leaves_the_logs_on_hosts(team, repo, use, events, out):
    use("hooks.setup = 'echo first-t0k3n second-t0k3n'", box="ssh")
    team.add("ana", host="box")
    team.add("bob")
    team.assign("ana", "Use first-t0k3n and second-t0k3n")
    team.set_secret("ana", "OWN", "first-t0k3n")
    team.set_secret("bob", "SEEN", "second-t0k3n")
    team.set_secret("bob", "UNSEEN", "third-t0k3n")
    search = f"grep -rlE '(first|second)-t0k3n' {STORE}/state {STORE}/e* ../TASK.md"
    assert out(f"{search} --exclude='exec-*' || grep -r third-t0k3[n] ../.agenthome || :") == ""
    assert [e.message for e in team.events("ana") if e.kind == "assigned"] == [
        "Use [ana's OWN] and [bob's SEEN]"
    ]


@pytest.mark.usefixtures("reviewer_for_hosts")
def test_a_run_spreads_its_workers_and_reviewers_over_hosts(team, repo, use):
    box, _ = use(WORKER, box="ssh", other="ssh")
    team.add_task("Write", id="first")
    team.add_task("Write", id="second", after=["first"])
    team.add_task("Ask", id="third", after=["second"])
    first, second, third = team.run(workers=1, attempts=1, hosts=["box", "other"]).tasks
    assert [task.state for task in (first, second, third)] == ["landed", "landed", "blocked"]
    assert {attempt.host for attempt in (*first.history, *second.history)} == {"box", "other"}
    assert (repo / "run-second-1").read_text() == "/home/agent\nfrom run-first-1\n"
    assert "thinking" in team.task("third").history[0].log.read_text()
    assert [Path(home).name for home in box.made()] == ["run-third-1"]


def test_a_fallback_takes_over_on_the_same_host(team, repo, use):
    settings = f"""
        runtime = 'first'
        runtimes.first.command = ['sh', '-c', 'echo begun > worktree/a; echo Usage limit; exit 1']
        runtimes.first.fallback = 'second'
        runtimes.second.command = ['sh', '-c', 'cd worktree; {deliver("a")}']
    """
    use(settings, box="ssh")
    team.add_task("Write", id="a")
    assert team.run(attempts=1, hosts=["box"]).ok
    assert (repo / "a").read_text().startswith("begun")


def test_a_worker_on_a_host_stops_at_its_timeout_with_no_run(team, repo, use):
    use("runtime = 'stuck'\nruntimes.stuck.command = ['sh', '-c', 'sleep 600']", box="ssh")
    team.add_task("Wait", id="a")
    flags = ("--timeout", "5", "--host", "box")
    with process(sys.executable, "-m", "agenthome", "run", *flags, cwd=repo):
        eventually(lambda: any(event.kind == "started" for event in team.events()), 120)
    eventually(lambda: not team.agents()[0].running)
    team.run(attempts=1, hosts=["box"])
    assert team.task("a").history[0].reason == "it timed out after 5 s"


@in_event_loop
async def test_the_dashboard_goes_on_while_a_host_is_down(team, repo, box, out, monkeypatch):
    def interrupt(event):
        if "prepare" in event.message:
            raise KeyboardInterrupt

    team.add("bob", host="box")
    with pytest.raises(KeyboardInterrupt):
        Team.open(repo, progress=interrupt).add("ana", host="box")
    assert listed(team, "ana").activity == "unknown"
    async with piloted(repo, (120, 30)) as dashboard:
        await dashboard.shows("── ana ", "printed nothing")
        assert "incomplete" in dashboard.row("ana")  # An add is not taken for a lost host.

        await asyncio.to_thread(team.add, "ana")
        await asyncio.to_thread(out, "echo 1 > a; git add a; git commit -qm work")
        await dashboard.until(lambda: "+1 -0" in dashboard.row("ana"))
        box.cut()
        monkeypatch.setattr(polling, "TIMEOUTS", polling.TIMEOUTS.replace(to_connect=2))
        await dashboard.press("v")
        team.add("cy")
        await dashboard.shows("Verifying ana", "3 agents")
        await dashboard.until(lambda: "unreachable" in dashboard.row("ana"))
        box.heal()
        await dashboard.shows("enter close")  # The verification has ended.
        await dashboard.press("enter")
        await dashboard.until(lambda: "stopped" in dashboard.row("ana"))
