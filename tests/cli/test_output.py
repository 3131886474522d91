from pathlib import Path

from helpers import (
    cli,
    cli_json,
    commit,
    eventually,
    git,
    need,
    run,
    write,
)

from agenthome import Team


def test_the_json_of_an_agent(repo):
    answer = cli_json(repo, "team", "add", "ana")
    home = repo.parent / "project-agents/ana"
    expected = {
        "name": "ana",
        "profile": "developer",
        "tracks_main": False,
        "runtime": "claude-code",
        "state": "ready",
        "running": False,
        "home": str(home),
        "worktree": str(home / "worktree"),
        "work_main": None,
        "branch": "ana",
        "base": git(repo, "rev-parse", "main"),
    }
    assert answer == {"schema": 1, "ok": True, "agents": answer["agents"]}
    assert answer["agents"][0].items() >= expected.items()
    assert cli_json(home / "worktree/src", "whoami")["agents"][0].items() >= expected.items()
    commit(home / "worktree", {"a": "1"})
    commit(repo, {"b": "1"})
    commit(repo, {"b": "2"})
    write(home / "worktree", {"x/1": "", "x/2": "", "README.md": ""})
    (listed,) = cli_json(home, "team", "list")["agents"]
    assert listed.items() >= {**expected, "ahead": 1, "behind": 2, "changed": 3}.items()


def test_cancel_says_whether_there_was_a_task(team, repo, ana):
    team.assign("ana", "x", outputs=[ana.home / "reports/a"], allow=[Path("src")])
    assert [cli_json(repo, "task", "cancel", "ana")["cancelled"] for _ in range(2)] == [True, False]


def test_other_peoples_text_cannot_drive_the_terminal(repo, ana):
    write(ana.worktree, {"\x1b[2J[red]\n\udce9": "x"})
    done = cli(repo, "team", "retire", "ana", status=3)
    assert r"\x1b[2J[red]\n\xe9" in done.stderr and len(done.stderr.splitlines()) == 2


def test_the_list_fits_80_columns(team, repo):
    need("tmux")
    team.add("coordinator", "coordinator")
    name = "an-agent-with-a-name-that-is-long"
    team.add(name)
    team.assign(name, "A goal that is much too long for the space that is left\nand has two lines")
    Team.open(team.path(name)).block("No \x1b[2Jdatabase")
    for no_color in ("", "1"):
        window = f"window{no_color}"
        command = f"NO_COLOR={no_color} agenthome status; echo end; sleep 60"
        run(repo, "tmux", "new-session", "-ds", window, "-x", "80", "-y", "24", "sh", "-c", command)

        def screen(*options, window=window):
            return run(repo, "tmux", "capture-pane", "-pt", f"={window}:", *options).stdout.strip()

        eventually(lambda: screen().endswith("end"))
        lines = [line.rstrip() for line in screen().splitlines()]
        assert lines[:-1] == [
            "NAME                               ACTIVITY   TASK     GOAL",
            f"{name}  ! stopped  blocked  A goal that is much too …",
            "coordinator                        stopped",
            "",
            f"! {name} is blocked: No \\x1b[2Jdatabase",
            "",
            "Next:",
            f'  agenthome send {name} "YOUR ANSWER"',
            "  agenthome team up coordinator",
        ]
        assert ("\x1b[" in screen("-e")) == (not no_color)
    assert "\x1b" not in cli(repo, "team", "list").stdout
