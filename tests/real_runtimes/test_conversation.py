"""Seeing what a real runtime does, talking to it, and resuming it."""

import json
import re
import time

import psutil
import pytest
from helpers import configure, eventually, hooks, is_alive, run
from lab import DELIVER, RUNTIMES

from agenthome.agents import send
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import conversation, tmux, window
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.definition import Window

pytestmark = pytest.mark.slow

THAT_ASK = ("claude-code", "codex", "gemini", "opencode")
ODD_TEXT = "/exit now\n!touch typed; $(touch typed) #{pane_id} `x`\x1b[201~\rnaïve ☃ $catch-up"


def gated_step(lab):
    """A step that runs until a file is made, and that file."""
    gate = lab.folder / "gate"
    (lab.folder / "wait.sh").write_text(f"until [ -e {gate} ]; do sleep 0.1; done")
    configure(lab.repo, f"allow_commands = ['sh {lab.folder}/wait.sh']")
    return f"[[run sh {lab.folder}/wait.sh]]", gate


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_messages_reach_an_idle_agent_and_wait_for_a_working_one(lab, runtime):
    step, gate = gated_step(lab)
    ana = lab.start(runtime)
    lab.until_agent(activity="idle")
    lab.deliver(ODD_TEXT)
    lab.until(lambda: lab.heard(ODD_TEXT.replace("\x1b", "\\x1b").replace("\r", "\\r")))
    assert not (ana.worktree / "typed").exists()
    lab.until_agent(activity="idle")
    long_text = "".join(f"This is line {number} of a long message.\n" for number in range(200))
    lab.deliver(long_text + step)
    lab.until_agent(activity="working")
    assert lab.send("A later word") == "queued"
    lab.until(lambda: lab.heard(long_text))
    assert not lab.heard("A later word")
    gate.touch()
    lab.until(lambda: "A later word" in lab.last_turn())
    assert lab.last_turn().count("A later word") == 1


@pytest.mark.parametrize("runtime", [*THAT_ASK, "codex with hooks"])
def test_a_message_never_answers_a_permission_prompt(lab, runtime):
    notices = lab.folder / "notices"
    hooks(lab.repo, notify=f"cat >> {notices}")
    if runtime == "codex with hooks":
        lab.approve_codex_hooks()
    ana = lab.start(runtime.split()[0], '[[escalate python3 -c \'open("made", "w")\']]')
    lab.until(lambda: "python3 -c" in lab.until_agent(activity="waiting").activity_detail)
    assert lab.agent().needs_person
    assert lab.send("Please hurry") == "queued"
    notice = json.loads(lab.until(lambda: notices.exists() and notices.read_text()))
    assert (notice["kind"], notice["agent"]) == ("waiting", "ana")
    time.sleep(2)
    assert lab.agent().activity == "waiting" and not lab.heard("Please hurry")
    lab.press("Escape")
    lab.until(lambda: lab.heard("Please hurry"))
    assert not (ana.worktree / "made").exists()


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
@pytest.mark.parametrize(
    "left_open", [("my draft",), ("!",), ("/model", "Enter")], ids=lambda keys: keys[0]
)
def test_a_message_leaves_a_persons_draft_or_menu_alone(lab, runtime, left_open, monkeypatch):
    monkeypatch.setattr(send, "_CONFIRM_SECONDS", 7)  # That is time for two tries.
    lab.start(runtime)
    lab.until_agent(activity="idle")
    for keys in left_open:
        lab.press(keys)
        time.sleep(1.5)
    assert lab.send("touch typed") == "queued"
    assert lab.agent().activity == ("waiting" if "Enter" in left_open else "idle")
    assert lab.requests() == [] and "touch typed" not in lab.team.logs("ana")
    # More than the draft's length, since a marker may stand after it at this moment.
    lab.press(*(["Escape"] if "Enter" in left_open else ["BSpace"] * 40))
    lab.until(lambda: any("touch typed" in turn for turn in lab.turns()))
    assert not lab.heard("my draft") and len(re.findall(r"from lead \w", lab.last_turn())) == 1


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_running_agent_is_told_of_its_task_its_failure_and_its_answer(lab, runtime):
    ready = lab.folder / "ready"
    lab.start(runtime)
    lab.until_agent(activity="idle")
    check = f"python3 -c 'open(\"{ready}\")'"
    lab.team.assign("ana", f"[[run {check}]] {DELIVER}", checks=[check])
    lab.until_agent(task="delivered", activity="idle")
    first = lab.team.verify("ana")
    assert not first.ok
    lab.until_agent(task="delivered", activity="idle")
    assert lab.heard("Your last delivery failed")
    lab.deliver("[[run agenthome task block --reason 'No such file']]")
    blocked = lab.until_agent(task="blocked", activity="idle")
    assert blocked.needs_person and blocked.activity_detail == "blocked: No such file"
    ready.touch()
    lab.deliver("It is there now")
    assert lab.agent().task == "delivered" and lab.team.land("ana").paths == ("src/out.txt",)


@pytest.mark.parametrize("runtime", ["codex", "gemini"])
def test_a_transcript_tells_the_time_of_a_prompt_and_not_of_a_resume(lab, runtime):
    ana = lab.start(runtime)
    context = Context(locate.locate(lab.repo))
    agent = context.agent("ana")

    def last_prompt():
        lab.until_agent(activity="idle")
        screen = tmux.read(window.last_launch(agent).pane)
        known = conversation.load(agent).id
        seen = Window(screen.title, screen.text, {}, ana.worktree, 0, known, lab.folder)
        return registry.built_in(runtime).adapter.observe(seen).last_prompt

    before = time.time()
    lab.deliver("Hello")
    taken = lab.until(last_prompt)
    assert before < taken < time.time()
    lab.team.down()
    lab.cli("team", "up", "ana", "--resume")
    assert last_prompt() == taken


def test_a_mention_of_a_file_does_not_attach_it(lab, monkeypatch):
    monkeypatch.setattr("agenthome.agents.send._CONFIRM_SECONDS", 120)  # For a busy machine.
    (lab.folder / "private").write_text("for my eyes only")
    lab.start("claude-code")
    lab.until_agent(activity="idle")
    assert (
        lab.team.send("ana", f"Do not look at @{lab.folder}/private please").status == "delivered"
    )
    lab.until(lambda: lab.heard("Do not look at @"))
    assert not lab.heard("for my eyes only")


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "opencode"])
def test_a_turn_that_fails_needs_a_person(lab, runtime):
    lab.start(runtime, "[[fail 400]]")
    ana = lab.until_agent(activity="idle", needs_person=True)
    assert "scripted failure" in ana.activity_detail


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_resume_continues_those_that_ran_when_tmux_was_killed(lab, runtime):
    for name in ("ana", "bob"):
        lab.start(runtime, name=name)
        lab.until_agent(name, activity="idle")
        lab.deliver(f"The word of {name}", name)
        lab.until(lambda name=name: "All done." in lab.team.logs(name), name)
    lab.team.down(["bob"])
    run(lab.repo, "tmux", "kill-server")
    lab.until_agent(activity="stopped")
    assert "The word of bob" in lab.team.logs("bob")
    lab.team.assign("ana", "Something new")
    assert lab.send("A word in between") == "queued"
    started = json.loads(lab.cli("team", "up", "--resume", "--json").stdout)["agents"]
    assert [agent["name"] for agent in started] == ["ana"]
    lab.until_agent(activity="idle", queued_messages=0)
    lab.deliver("Another word")
    lab.until(lambda: "Another word" in lab.last_turn())
    assert all("The word of ana" in turn for turn in lab.turns() if "in between" in turn)
    for words, times in (("A word in between", 1), ("You were restarted", 1), ("word of bob", 0)):
        assert lab.last_turn().count(words) == times
    assert lab.last_turn().index("You were restarted") < lab.last_turn().index("A word in between")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_headless_run_goes_on_with_a_message_and_counts_each_token_once(lab, runtime):
    step, gate = gated_step(lab)
    lab.start(runtime, f"{step} {DELIVER}", "--headless")
    lab.until_agent(activity="working")
    assert lab.send("One more thing") == "queued"
    gate.touch()
    ana = lab.until_agent(activity="stopped")
    assert "One more thing" in lab.last_turn() and "git commit -m Out" in lab.last_turn()
    answers = len(lab.requests()) - (runtime == "opencode")  # It does not count its title's.
    assert ana.tokens == 1100 * answers


def test_down_stops_a_codex_agents_command_and_not_its_teammates(lab):
    configure(lab.repo, "allow_commands = ['sleep *']")
    team = [lab.start("codex", "[[run sleep 600]]", name=name) for name in ("ana", "bob")]

    def sleeper(agent):
        everyone = psutil.process_iter(["cmdline", "cwd"])
        wanted = {"cmdline": ["sleep", "600"], "cwd": str(agent.worktree)}
        return next((process.pid for process in everyone if process.info == wanted), None)

    sleepers = [eventually(lambda agent=agent: sleeper(agent)) for agent in team]
    lab.team.down(["ana"])
    assert [is_alive(pid) for pid in sleepers] == [False, True] and lab.agent("bob").running


def claude_of(agent):
    everyone = psutil.process_iter(["cmdline", "cwd"])
    return next(
        p
        for p in everyone
        if p.info["cwd"] == str(agent.worktree) and "--settings" in p.info["cmdline"]
    )


def test_a_message_arrives_after_a_stall_or_ctrl_z(lab):
    ana = lab.start("claude-code")
    lab.until_agent(activity="idle")
    claude = claude_of(ana)
    claude.suspend()
    lab.team.assign("ana", DELIVER)
    time.sleep(5)
    claude.resume()
    lab.until_agent(task="delivered", activity="idle")
    lab.press("C-z")
    lab.team.send("ana", "Wake up")
    lab.until(lambda: lab.heard("Wake up"))


def test_a_message_that_cannot_be_typed_needs_a_person(lab):
    lab.start("claude-code")
    lab.until_agent(activity="idle")
    lab.press("my draft")
    lab.team.send("ana", "Hello")
    assert "has not taken a message" in lab.until_agent(needs_person=True).activity_detail


def test_a_persons_own_claude_in_the_worktree_does_not_count_as_the_agent(lab):
    ana = lab.start("claude-code", "[[run mkdir made]]")
    lab.until_agent(activity="waiting")
    for _ in range(2):
        lab.inside("tmux", "new-session", "-d", "-c", ana.worktree, "claude")
    lab.until(lambda: len(list(lab.user.glob(".claude/sessions/*.json"))) == 3)
    lab.press("Down")  # This makes the supervisor look again.
    time.sleep(3)
    assert lab.agent().activity == "waiting"


def test_a_claude_that_was_killed_is_resumed(lab):
    ana = lab.start("claude-code")
    claude_of(ana).terminate()
    lab.until_agent(activity="stopped")
    assert "Started ana" in lab.cli("team", "up", "--resume").stdout


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_message_outlives_a_headless_run_that_failed(lab, runtime):
    lab.team.add("ana", runtime=runtime)
    lab.team.send("ana", "[[fail 400]]")
    lab.cli("team", "up", "--headless", status=None)
    assert lab.until_agent(activity="stopped").queued_messages == 1
