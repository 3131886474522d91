"""Seeing what a real runtime does in its window, talking to it, and resuming it."""

import json
import re
import time

import psutil
import pytest
from helpers import configure, git, hooks, is_alive, need, run
from lab import DELIVER, RUNTIMES, THAT_ASK

from agenthome.sessions import messages

pytestmark = pytest.mark.slow

ODD_TEXT = "/exit now\n!touch typed; $(touch typed) #{pane_id} `x`\x1b[201~\rnaïve ☃ $catch-up"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_agent_takes_messages_is_resumed_and_delivers_within_its_lease(lab, runtime):
    granted = [lab.wait_for_gate, "agenthome *"]
    settings = f"homes_dir = 'agents/instances'\nallow_commands = {granted}"
    hooks(lab.repo, settings, notify=f"cat >> {lab.folder}/notices")
    ana = lab.add_with_project_files(runtime)
    lab.up()
    messages_reach_it_when_idle_and_wait_while_it_works(lab, ana)
    lab.assert_it_has_the_role_and_the_project_files(runtime)
    if runtime == "codex":  # Without our hooks, only its title and its screen tell of a prompt.
        a_message_does_not_answer_a_permission_prompt(lab, ana, "Please hurry")

    run(lab.repo, "tmux", "kill-server")
    lab.until_agent(activity="stopped")
    lab.approve_hooks(runtime)
    git(lab.repo, "merge", "--ff-only", "ana")  # Its project files are outside the lease below.
    lab.team.assign("ana", f"[[write docs/new.md]] {DELIVER}", allow=["src/"])
    assert lab.send("A word in between") == "queued"
    lab.up("--resume")
    lab.until_agent(task="delivered", activity="idle", queued_messages=0)
    turn = lab.last_turn()
    said = ("A later word", "You were restarted", "A word in between")
    assert re.findall("|".join(said), turn) == list(said)
    assert not (ana.worktree / "docs/new.md").exists() and "ana may not write" in turn
    assert (ana.worktree / "src/out.txt").exists()

    if runtime in THAT_ASK:
        a_message_does_not_answer_a_permission_prompt(lab, ana, "Are you there")
    if runtime in ("claude-code", "codex", "opencode"):
        lab.deliver("[[fail 400]]")
        failed = lab.until_agent(activity="idle", needs_person=True)
        assert "scripted failure" in failed.activity_detail


def messages_reach_it_when_idle_and_wait_while_it_works(lab, ana):
    lab.until_agent(activity="idle")
    lab.deliver(ODD_TEXT)
    lab.until(lambda: lab.heard(ODD_TEXT.replace("\x1b", "\\x1b").replace("\r", "\\r")))
    assert not (ana.worktree / "typed").exists()
    lab.until_agent(activity="idle")
    long_text = "".join(f"This is line {number} of a long message.\n" for number in range(200))
    lab.deliver(f"{long_text}[[run {lab.wait_for_gate}]]")
    lab.until_agent(activity="working")
    assert lab.send("A later word") == "queued"
    lab.until(lambda: lab.heard(long_text))
    assert not lab.heard("A later word")
    lab.open_gate()
    lab.until(lambda: "A later word" in lab.last_turn())
    lab.until_agent(activity="idle", queued_messages=0)


def a_message_does_not_answer_a_permission_prompt(lab, ana, text):
    """`exec` asks, although `allow_commands` covers it."""
    notices = lab.folder / "notices"
    notices.write_text("")
    lab.deliver("[[run agenthome exec ana -- touch made]]")
    lab.until(lambda: "agenthome exec" in lab.until_agent(activity="waiting").activity_detail)
    assert lab.send(text) == "queued"
    notice = json.loads(lab.until(notices.read_text))
    assert (notice["kind"], notice["agent"]) == ("waiting", "ana")
    assert lab.agent().activity == "waiting" and lab.agent().needs_person and not lab.heard(text)
    lab.press("Escape")
    lab.until(lambda: lab.heard(text))
    lab.until_agent(activity="idle", queued_messages=0)
    assert not (ana.worktree / "made").exists()


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_message_leaves_a_persons_draft_or_menu_alone(lab, runtime):
    lab.start(runtime)
    for number, left_open in enumerate([["my draft"], ["!"], ["/model", "Enter"]], 1):
        lab.until_agent(activity="idle", queued_messages=0)
        for keys in left_open:
            lab.press(keys)
            time.sleep(1.5)
        text, is_menu = f"touch typed{number}", "Enter" in left_open
        messages.add(lab.handle(), text)
        time.sleep(3)  # That is time for a try.
        assert lab.agent().activity == ("waiting" if is_menu else "idle")
        assert not lab.heard(text) and text not in lab.team.logs("ana")
        # More than the draft's length, since a marker may stand after it at this moment.
        lab.press(*(["Escape"] if is_menu else ["BSpace"] * 40))
        lab.until(lambda text=text: any(text in turn for turn in lab.turns()))
        assert len(re.findall(r"from lead \w", lab.last_turn())) == number
    assert not lab.heard("my draft")


def test_claude_is_told_of_its_task_its_failure_and_its_answer_even_after_a_stall(lab):
    ready = lab.folder / "ready"
    lab.start("claude-code")
    lab.until_agent(activity="idle")
    claude = lab.runtime_process()
    claude.suspend()
    check = f"python3 -c 'open(\"{ready}\")'"
    lab.team.assign("ana", f"[[run {check}]] {DELIVER}", checks=[check])
    time.sleep(4)  # Our first marker gets no echo.
    claude.resume()
    lab.until_agent(task="delivered", activity="idle")
    assert not lab.team.verify("ana").ok
    lab.until_agent(task="delivered", activity="idle")
    assert lab.heard("Your last delivery failed")
    lab.deliver("[[run agenthome task block --reason 'No such file']]")
    blocked = lab.until_agent(task="blocked", activity="idle")
    assert blocked.needs_person and blocked.activity_detail == "blocked: No such file"
    ready.write_text("for my eyes only")
    lab.press("C-z")
    lab.deliver(f"It is there now, but do not look at @{ready} please")
    lab.until(lambda: lab.heard("do not look at @"))
    assert not lab.heard("for my eyes only")
    assert lab.agent().task == "delivered" and lab.team.land("ana").paths == ("src/out.txt",)


def test_each_claude_is_told_apart_from_the_others_and_from_a_persons_own(lab):
    need("bwrap")
    for name in ("ana", "bob"):
        lab.team.add(name, sandbox=True)
        lab.team.assign(name, DELIVER)
    lab.up()
    for name in ("ana", "bob"):
        lab.until_agent(name, task="delivered", activity="idle")
    assert lab.team.verify("ana").ok
    lab.deliver("[[run agenthome gc]]")
    lab.until_agent(activity="waiting")
    assert lab.agent("bob").activity == "idle"

    cy = lab.start("claude-code", "[[escalate mkdir made]]", name="cy")
    lab.until_agent("cy", activity="waiting")
    for _ in range(2):
        lab.inside("tmux", "new-session", "-d", "-c", cy.worktree, "claude")
    lab.until(lambda: len(list(lab.user.glob(".claude/sessions/*.json"))) == 3)
    lab.press("Down", name="cy")  # This makes the supervisor look again.
    time.sleep(2)
    assert lab.agent("cy").activity == "waiting"


def test_each_codex_runs_its_commands_as_itself_and_down_stops_only_its_own(lab):
    team = lab.team.add_many(["ana=codex", "bob=codex"])
    for agent in team:
        lab.team.assign(agent.name, "[[run sleep 600]]")
    lab.up()

    def sleeper(agent):
        wanted = {"cmdline": ["sleep", "600"], "cwd": str(agent.worktree)}
        return next((p for p in psutil.process_iter(["cmdline", "cwd"]) if p.info == wanted), None)

    sleepers = [lab.until(lambda agent=agent: sleeper(agent)) for agent in team]
    assert [process.environ()["AGENTHOME_NAME"] for process in sleepers] == ["ana", "bob"]
    lab.team.down(["ana"])
    assert [is_alive(p.pid) for p in sleepers] == [False, True] and lab.agent("bob").running


def test_a_launch_in_the_home_waits_at_the_trust_dialog(lab):
    runtimes = ("claude-code", "codex", "gemini")
    (lab.user / ".gemini/trustedFolders.json").unlink()
    configure(lab.repo, "".join(f"runtimes.{name}.start_in = 'home'\n" for name in runtimes))
    for name in runtimes:
        lab.team.add(name, runtime=name)
        lab.team.assign(name, DELIVER)
    lab.up()
    for name in runtimes:
        agent = lab.until_agent(name, activity="waiting")
        assert agent.needs_person and "trust" in agent.activity_detail.lower()
        assert lab.send("Hello", name) == "queued"
    assert not lab.heard("Hello")
