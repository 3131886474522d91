import asyncio
import re
import sys

import pytest
import scripted_worker
from dashboards import piloted
from helpers import (
    as_agent,
    branches,
    brief,
    commit,
    configure,
    deliver,
    eventually,
    git,
    in_event_loop,
    is_alive,
    listed,
    need,
    process,
    write,
)
from textual import events

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import task_store


@in_event_loop
async def test_verify_and_land(repo, team, ana):
    made = deliver(team, "ana", {"src/new.py": "new"}, "Add it", checks=["true"])
    async with piloted(repo) as dashboard:
        await dashboard.press("v")
        await dashboard.shows("ana's task is verified.")
        await dashboard.press("left")
        await dashboard.shows("Delivery report for `ana`: verified")
        await dashboard.press("left")
        await dashboard.shows("check    true")
        await dashboard.press("L", "y")
        await dashboard.shows("Landed ana on main")
        assert git(repo, "merge-base", "main", made) == made


@in_event_loop
async def test_only_the_named_key_confirms(repo, team, ana, origin):
    commit(ana.worktree, {"src/new.py": "new"})
    before = team.events()
    async with piloted(repo) as dashboard:
        await dashboard.press(*"lysyayryd")
        for key, question, other in (
            ("L", "Land", "enter"),
            ("S", "Submit", "escape"),
            ("D", "Stop", "e"),
            ("R", "Retire", "enter"),
        ):
            await dashboard.press(key)
            await dashboard.shows(f"{question} ana?")
            await dashboard.press(other, "y")
            assert f"{question} ana?" not in dashboard.text()
        await dashboard.press("S", "y")
        await dashboard.shows("Pushed ana's")
    assert [event.kind for event in team.events()[len(before) :]] == ["submitted"]
    assert branches(origin)[-2].startswith("ana-")


@in_event_loop
async def test_a_refusal_has_its_reason_and_hint(repo, team, ana):
    deliver(team, "ana", {"src/new.py": "new"}, "Add it", checks=["echo two tests fail; false"])
    async with piloted(repo, (100, 30)) as dashboard:
        await dashboard.press("v")
        await dashboard.shows("failed verification", "| two tests fail", "in its TASK.md")
        write(ana.worktree, {"unsaved.txt": "unsaved"})
        await dashboard.press("enter", "R", "y")
        await dashboard.shows("uncommitted changes in unsaved.txt", "add --force")
        await dashboard.press("enter", "R", "f")
        await dashboard.shows("Retired ana.", "No agents yet")
    assert (team.restore("ana").worktree / "unsaved.txt").exists()


@in_event_loop
async def test_uncommitted_work_is_shown_and_can_be_landed(repo, ana):
    configure(repo, 'land.check = "true"')
    write(ana.worktree, {"src/new.py": "loose\n"})
    async with piloted(repo) as dashboard:
        await dashboard.press("tab")
        await dashboard.shows("+1 -0", "# Uncommitted, and not part of", "+loose")
        await dashboard.press("L")
        await dashboard.shows("commit its 1 uncommitted file")
        await dashboard.press("c")
        await dashboard.shows("Landed ana")
    assert (repo / "src/new.py").read_text() == "loose\n"


@in_event_loop
async def test_a_verdict_is_for_the_commit_that_was_shown(repo, team, ana):
    shown = deliver(team, "ana", {"src/new.py": "seen"}, "Add it")
    async with piloted(repo) as dashboard:
        await dashboard.press("tab")
        await dashboard.shows("+seen")
        await dashboard.press("A")
        await dashboard.shows(f"Approve ana's commit {shown[:10]}?")
        later = deliver(team, "ana", {"src/new.py": "later"})
        await dashboard.press("y")
        await dashboard.shows("Approved", "its branch is now at")
        await dashboard.press("enter")
        await dashboard.shows("+later")
        await dashboard.press("x", *"Zq", "enter")
        await dashboard.shows("Rejected")
    verdicts = {e.kind: e.message[:10] for e in team.events() if e.kind in ("approved", "rejected")}
    assert verdicts == {"approved": shown[:10], "rejected": later[:10]}
    assert "Zq" in brief(ana)


@in_event_loop
async def test_a_message_keeps_its_lines_and_survives_a_refusal(repo, team, ana):
    async with piloted(repo) as dashboard:
        await dashboard.press("m", *"qlR", "ctrl+j")
        dashboard.pilot.app.post_message(events.Paste("[b]one\ntwo"))
        await dashboard.shows("[b]one")
        team.retire("ana")
        await dashboard.press("enter")
        await dashboard.shows("no agent named 'ana'", "enter close")  # The pane says it too.
        await dashboard.press("enter")
        await dashboard.shows("No agents yet")  # Or the next wait could see the old row.
        team.restore("ana")
        await dashboard.until(lambda: "stopped" in dashboard.row("ana"))
        await dashboard.press("m", "enter")
        await dashboard.shows("Queued for ana")
    assert [file.read_text() for file in ana.home.glob("messages/*")] == ["qlR\n[b]one\ntwo\n"]


@in_event_loop
async def test_start_live_output_and_stop(repo, team):
    need("tmux")
    configure(repo, "runtimes.echo.command = ['sh', '-c', 'seq 100; exec cat']")
    team.add("ana", runtime="echo")
    async with piloted(repo) as dashboard:
        await dashboard.press("u")
        await dashboard.shows("Started ana", "\n100")
        await dashboard.press("home")
        await dashboard.shows("\n1\n2\n")
        await dashboard.press("D", "y")
        await dashboard.shows("Stopped ana.")
    assert not listed(team, "ana").running


@in_event_loop
async def test_the_selection_follows_its_agent(repo, team):
    team.add_many(["ana", "bob", "cy"])
    async with piloted(repo) as dashboard:
        await dashboard.pilot.click(offset=(5, 3))
        await dashboard.shows("── bob ")
        team.assign("cy", "Ask")
        Team.open(team.path("cy")).block("Why?")
        await dashboard.until(lambda: dashboard.text().split("\n")[2].startswith("cy "))
        await dashboard.press("R")
        await dashboard.shows("Retire bob?")


@in_event_loop
async def test_a_slow_action_holds_up_nothing_and_quitting_interrupts_it(repo, team, tmp_path):
    pid_file = tmp_path / "pid"
    configure(repo, f"land.check = 'echo $$ > {pid_file}; exec sleep 600'")
    commit(team.add("ana").worktree, {"src/new.py": "new"})
    main = git(repo, "rev-parse", "main")
    async with piloted(repo) as dashboard:
        await dashboard.press("L", "y")
        await dashboard.until(pid_file.exists)
        team.add("bob")
        await dashboard.shows("Landing ana", "2 agents")
        await dashboard.press("q")
        await dashboard.shows("Quit now?")
        await dashboard.press("y")
    await asyncio.to_thread(eventually, lambda: not is_alive(int(pid_file.read_text())))
    assert git(repo, "rev-parse", "main") == main


@in_event_loop
async def test_a_new_agent_does_not_show_the_report_of_an_earlier_one(repo, team, ana):
    deliver(team, "ana", {"src/new.py": "new"}, "Add it")
    team.land("ana")
    team.retire("ana")
    team.add("ana")
    async with piloted(repo) as dashboard:
        await dashboard.press("2")
        await dashboard.shows("landed")
        await dashboard.press("1", "left")
        await dashboard.shows("has not been verified")


@in_event_loop
async def test_damaged_files_are_shown_as_such(repo, team, ana):
    log, record = repo / ".git/agenthome/events.jsonl", repo / ".git/agenthome/agents/ana.json"
    log.write_text(re.sub('"time": ".*?"', '"time": "soon"', log.read_text()))
    good = record.read_text()
    record.write_text("damaged")
    async with piloted(repo) as dashboard:
        await dashboard.until(lambda: "broken" in dashboard.row("ana"))
        await asyncio.sleep(0.4)  # Until the folder's time has settled.
        record.write_text(good)
        await dashboard.until(lambda: "stopped" in dashboard.row("ana"))
        await dashboard.press("3")
        await dashboard.shows("soon")
    write(repo, {"agenthome.toml": "nonsense"})
    async with piloted(repo) as dashboard:
        await dashboard.until(lambda: "agenthome.toml" in dashboard.text().replace("\n", ""))
        assert "No agents" not in dashboard.text()


@in_event_loop
async def test_long_names_keep_what_tells_them_apart(repo, team):
    for shell in ("bash", "fish"):
        team.add(f"document-completion-for-{shell}")
        team.add_task("Say how to turn it on, and how to test it", id=f"explain-completion-{shell}")
    async with piloted(repo) as dashboard:
        await dashboard.shows("documen…for-bash", "documen…for-fish")
        await dashboard.press("2")
        await dashboard.shows("explain…ion-bash", "explain…ion-fish")
        await dashboard.press("3")
        await dashboard.shows(f"\n{' ' * 17}test it\n", "document-completion-for-bash")


@in_event_loop
async def test_an_abandoned_task_is_counted_though_it_has_no_agent(repo, team):
    team.add_task("Too hard", id="hard")
    task_store.update(
        Context(locate.locate(repo)), "hard", lambda task: task.replace(given_up="abandoned")
    )
    async with piloted(repo) as dashboard:
        await dashboard.shows("No agents yet", "1 abandoned")


@in_event_loop
async def test_a_verdict_on_no_commits_says_so(repo, ana):
    async with piloted(repo) as dashboard:
        await dashboard.press("tab")
        await dashboard.shows("would change 0 paths")
        await dashboard.press("A")
        await dashboard.shows("Approve ana's commit")
        await dashboard.press("y")
        await dashboard.shows("ana has no unlanded commits")


@pytest.mark.slow
@in_event_loop
async def test_it_follows_a_run(repo, team, tmp_path):
    log = scripted_worker.install(repo, tmp_path)
    team.add_task("*: wait_for go; work one.txt", id="one")
    async with piloted(repo) as dashboard:
        await dashboard.press("2")
        await dashboard.shows("0 of 1 finished. No run is going.")
        with process(sys.executable, "-m", "agenthome", "run", cwd=repo):
            await dashboard.shows("A run is going.", "assigned")
        await dashboard.shows("The last run was interrupted")
        (log / "go").touch()
        assert (await asyncio.to_thread(team.run)).ok
        await dashboard.shows("1 of 1 finished. No run is going.")


@in_event_loop
async def test_it_shows_a_checkpoint_and_rewinds_to_it(repo, team, ana):
    many = "for n in $(seq 40); do echo b > the-second-one-$n; done"
    as_agent(team, "ana", f"echo a > first; git clean -f; {many}; git clean -f")
    async with piloted(repo, size=(50, 14)) as dashboard:
        await dashboard.press("C")
        await dashboard.shows("ana's checkpoint 2", "before git clean", "40 added: A the-second")
        await dashboard.shows("start", "y rewind to it", "n cancel")
        for key, number in (("down", 1), ("down", 1), ("up", 2), ("j", 1)):
            await dashboard.press(key)
            await dashboard.shows(f"ana's checkpoint {number}")
        await dashboard.shows("1 added: A first")
        await dashboard.press("y")
        await dashboard.shows("Rewound ana to checkpoint 1")
    assert (ana.worktree / "first").exists()
