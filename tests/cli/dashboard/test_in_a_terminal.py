import re

import pytest
from dashboards import InTmux
from helpers import cli, commit, configure, eventually, need

from agenthome import Team

TRICKS = "[red]x[/] [@click=app.quit]y \x1b]2;owned\x07 \x1b[45m \u202e"
COLOUR = r"\x1b\[(?:\d+;)*(?:[349][0-7]|[34]8|10[0-7])[;m]"


def test_it_needs_a_terminal(repo):
    assert "team list --json" in cli(repo, "dashboard", status=2).stderr


def test_an_agents_text_stays_text(repo, team, ana):
    team.assign("ana", f"Goal {TRICKS}")
    commit(ana.worktree, {"src/[b]new.py": f"Diff {TRICKS}\n"})
    Team.open(ana.home).block(f"Reason {TRICKS}")
    terminal = InTmux(repo, size=(160, 50))
    for key, start in (("1", "Reason"), ("Tab", "+Diff"), ("Tab", "  Goal"), ("3", "Reason")):
        terminal.shows("1 agent")
        terminal.press(key)
        terminal.shows(f"{start} [red]x[/] [@click=app.quit]y \\x1b]2;owned")
        assert "\x1b[45m" not in terminal.text("-e")
    assert "owned" not in terminal.title()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_it_uses_only_the_terminals_own_colours(repo, team, ana, no_color):
    commit(ana.worktree, {"src/new.py": "new\n"})
    terminal = InTmux(repo, *(["NO_COLOR=1"] if no_color else []), "COLORTERM=truecolor")
    terminal.shows("1 agent")
    terminal.press("Tab", "m")
    terminal.shows("diff --git", "Message to ana")
    drawn = terminal.text("-e")
    assert bool(re.search(COLOUR, drawn)) is not bool(no_color)
    assert not re.search(r"\x1b\[(?:\d+;)*(?:4[0-8]|38|3[07]|97)[;m]", drawn)  # Nor black or white
    assert re.search(r"\x1b\[(?:\d+;)*7m(?:\x1b\[\d+m)*ana ", drawn)


def test_text_that_is_typed_ahead_is_not_taken_for_keys(repo, team, ana):
    terminal = InTmux(repo)
    terminal.shows("1 agent")
    terminal.press("m", "LyRfq", "Enter")
    terminal.shows("Queued for ana")
    assert [file.read_text() for file in ana.home.glob("messages/*")] == ["LyRfq\n"]


def test_attach_and_come_back(repo, team):
    need("tmux")
    configure(repo, "runtimes.shout.command = ['sh', '-c', 'echo ready; exec tr a-z A-Z']")
    team.add("ana", runtime="shout", start=True)
    terminal = InTmux(repo)
    terminal.shows("ready")
    terminal.press("Enter", "Rf")  # These are meant for the agent, and must not retire it.
    terminal.shows("[agenthome")  # tmux's status line
    terminal.press("hello", "Enter")
    terminal.shows("HELLO")
    terminal.press("C-b", "d")
    terminal.shows("HELLO", "q quit")
    eventually(lambda: "esc cancel" not in terminal.text())  # That dialog drops all keys.
    terminal.press("C-c")
    eventually(terminal.has_ended)
    assert team.agents()[0].running
