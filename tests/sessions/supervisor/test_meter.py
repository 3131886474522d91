"""Orders of events that the real runtimes produce only now and then."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.task import Usage
from agenthome.results.agents import Command
from agenthome.sessions import conversation
from agenthome.sessions.runtimes import registry
from agenthome.sessions.supervisor.meter import Meter


@pytest.fixture
def agent(team, repo):
    team.add("ana", runtime="claude-code")
    return Context(locate.locate(repo)).agent("ana")


@pytest.fixture
def meter(agent, repo):
    meter = Meter(agent, registry.built_in("claude-code").adapter, Command((), repo, {}))
    meter.conversation = "talk"
    return meter


def answer(name, output_tokens):
    usage = {"input_tokens": 1000, "output_tokens": output_tokens}
    message = {"id": name, "model": "claude-haiku-4-5", "usage": usage}
    entry = {"type": "assistant", "timestamp": datetime.now(UTC).isoformat(), "message": message}
    return json.dumps(entry) + "\n"


def append(text):
    path = Path.home() / ".claude/projects/one/talk.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def used(agent):
    return conversation.load(agent).used_in_all


def test_an_answer_counts_once_however_it_is_written(agent, meter):
    whole = answer("a", 200)
    for text in (answer("a", 1), "not JSON\n[]\n", whole[:40], whole[40:], whole, answer("a", 1)):
        append(text)
        meter.follow()
    assert used(agent) == Usage(1200, 0.002)


def test_an_answer_that_is_written_after_the_report_that_has_it_is_not_added(agent, meter):
    append(answer("a", 200))
    late = answer("b", 200)
    meter.take_report(Usage(2400, 0.01))
    append(late + answer("c", 200))
    meter.follow()
    assert used(agent) == Usage(2400, 0.01)
    meter.is_following = True
    meter.follow()
    assert used(agent) == Usage(3600, 0.012)


def test_a_subscription_has_no_estimate(agent, meter):
    meter.is_billed = False
    append(answer("a", 200))
    meter.follow()
    assert used(agent) == Usage(1200)
    meter.take_report(Usage(1300, 0.01))
    assert used(agent) == Usage(1300)
