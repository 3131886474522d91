"""What a `Session` says of a launch that has ended, and what `run` makes of that."""

import json
import shutil

import pytest
from helpers import ROOT, configure, eventually, need, write

from agenthome.backlog.run import outages
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.site import Session
from agenthome.sessions import launch, window
from agenthome.sessions.runtimes.base import LaunchMode


def test_the_files_of_an_earlier_release_still_read(team, repo, ana):
    agent = Context(locate.locate(repo)).agent("ana")
    pane = {"socket": str(repo / "no-socket"), "id": "%1", "pid": 100}
    opened = {"format": 1, "pane": pane, "process": {"pid": 100, "birth": "6f1c 120.50"}}
    write(agent.state_folder, {"launch.json": json.dumps(opened)})
    for name in ("activity.json", "should-run.json"):
        shutil.copy(ROOT / "tests/fixtures/files" / name, agent.state_folder)
    session = window.session(agent)
    assert session.has_exited and session.was_interrupted and session.had_trouble
    assert session.should_run and session.headless
    team.down()
    session = window.session(agent)
    assert session.by_request and not session.should_run


def test_the_exit_status_tells_of_an_outage_or_a_kill(team, repo):
    need("tmux")
    configure(repo, "[runtimes.mine]\ncommand = ['sh', '-c', 'exit ${AGENTHOME_NAME#exit-}']")
    team.add_many(["exit-75=mine", "exit-143=mine"])
    context = Context(locate.locate(repo))
    agents = [context.agent(name) for name in ("exit-75", "exit-143")]
    for agent in agents:
        window.start(agent, launch.prepare(agent, LaunchMode()))
    eventually(lambda: not any(map(window.is_running, agents)))
    outage, killed = map(window.session, agents)
    assert outages.find(outage, []).message == "it exited with status 75" and not outage.should_run
    assert outages.find(killed, []) is None and killed.should_run


@pytest.mark.parametrize(
    ("facts", "output", "cause"),
    [
        ({"failure": "API Error: 400 bad request"}, "I added a rate limit.", None),
        ({"was_denied": True, "detail": "it was denied grep 'rate limit'"}, "", None),
        ({"exit_status": -9}, "I added a rate limit.", None),
        ({}, "API Error: 529 Overloaded", "down"),
        ({}, "Not logged in. Please run /login", "login"),
        ({}, "You've hit your usage limit.", "limit"),
        ({}, "AssertionError: status 401 Unauthorized", None),
        ({}, "500 tests ran\nline 503: oops\nFAILED test_rate_limit.py", None),
    ],
)
def test_what_counts_as_an_outage(facts, output, cause):
    session = Session(failed=True, exit_status=1).replace(**facts)
    outage = outages.find(session, output.splitlines())
    assert (outage and outage.cause) == cause
    assert outages.find(session.replace(failed=False), output.splitlines()) is None
