"""Messages, blocks and notices, for an agent whose runtime agenthome cannot read."""

import json

import pytest
from helpers import (
    as_agent,
    cli,
    cli_json,
    configure,
    eventually,
    hooks,
    need,
    raises,
    script,
)

from agenthome import Team


def listed(team):
    return team.agents()[0]


def test_nothing_is_typed_into_a_shell(team, repo):
    need("tmux")
    ana = team.add("ana", runtime="shell", start=True)
    team.set_secret("ana", "TOKEN", "a-secret-value")
    answer = cli_json(repo, "send", "ana", "-", input="touch typed\r\na-secret-value \x1b[2J")
    assert (answer["status"], listed(team).activity) == ("queued", "unknown")
    (file,) = ana.home.glob("messages/*")
    assert file.read_text() == "touch typed\n[ana's TOKEN] \\x1b[2J\n" and answer["path"] == str(
        file
    )
    team.down()
    assert "typed" not in team.logs("ana") and not (ana.home / "typed").exists()


@pytest.mark.slow
def test_a_stopped_agent_gets_its_messages_once_in_its_first_prompt(team, repo, tmp_path):
    need("tmux")
    program = script(tmp_path / "agent", 'echo "${1:-no prompt}" >> scratch/prompts; sleep 2')
    configure(repo, f"[runtimes.mine]\ncommand = ['{program}']")
    ana = team.add("ana", runtime="mine")
    assert [team.send("ana", text).status for text in ("-one", "two")] == ["queued"] * 2
    for _ in range(2):
        team.up()
        eventually(lambda: not listed(team).running)
    prompts = (ana.home / "scratch/prompts").read_text()
    assert prompts == "Message from your lead: -one\n\ntwo\nno prompt\n"


def test_bad_messages_are_refused(team, ana):
    for text in (" \n", "x" * 100_001):
        with raises(2, "usage"):
            team.send("ana", text)
    team.add("bob")
    assert "may not send" in as_agent(team, "bob", "agenthome send ana hi", status=3).stderr
    assert not (ana.home / "messages").exists()


def test_a_block_ends_the_wait_notifies_and_is_ended_by_a_message(team, repo, ana, tmp_path):
    hooks(repo, notify=f"cat > {tmp_path}/notice")
    task = team.assign("ana", "Do it")
    cli(ana.worktree, "task", "block", "--reason", "No database")
    answer = cli_json(repo, "task", "wait", "ana", status=1)
    assert (answer["blocked"], answer["error"]["code"]) == (["ana"], "blocked")
    agent = listed(team)
    assert (agent.task, agent.needs_person, agent.activity_detail) == (
        "blocked",
        True,
        "blocked: No database",
    )
    expected = {"kind": "blocked", "agent": "ana", "task": task.id, "message": "No database"}
    assert json.loads((tmp_path / "notice").read_text()).items() > expected.items()
    team.send("ana", "Use SQLite")
    assert (listed(team).task, listed(team).needs_person) == ("assigned", False)
    assert [event.kind for event in team.events()][-2:] == ["blocked", "messaged"]


def test_a_block_needs_a_task_and_a_reason_and_does_not_outlive_its_task(team, ana):
    with raises(2, "no_task"):
        Team.open(ana.home).block("Why")
    team.assign("ana", "Do it")
    with raises(2, "usage"):
        Team.open(ana.home).block(" ")
    Team.open(ana.home).block("Why")
    team.cancel("ana")
    team.assign("ana", "Another")
    assert listed(team).task == "assigned"


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [False, True])
def test_the_supervisor_notifies_once_of_a_block_and_of_an_exit(team, repo, tmp_path, sandbox):
    need("tmux", "bwrap")
    work = "agenthome task block --reason Stuck; until [ -e messages ]; do sleep 0.1; done; exit 5"
    hooks(
        repo,
        f"[runtimes.mine]\ncommand = ['sh', '-c', '{work}']",
        notify=f"cat >> {tmp_path}/notices",
    )
    team.add("ana", runtime="mine", sandbox=sandbox)
    team.assign("ana", "Do it")
    team.up()

    def notices(count):
        lines = eventually(
            lambda: (tmp_path / "notices").exists() and (tmp_path / "notices").read_text()
        )
        events = [json.loads(line) for line in lines.splitlines()]
        return len(events) == count and [(event["kind"], event["message"]) for event in events]

    eventually(lambda: notices(1))
    team.send("ana", "Go on")
    expected = [("blocked", "Stuck"), ("stopped", "it exited with status 5")]
    assert eventually(lambda: notices(2)) == expected
    assert [(e.kind, e.message) for e in team.events() if e.kind in dict(expected)] == expected
    assert listed(team).needs_person
    team.down()
    assert not listed(team).needs_person
