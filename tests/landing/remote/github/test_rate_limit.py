"""How many requests it takes to follow a hundred pull requests."""

import time
from dataclasses import replace

import pytest
from helpers import git, raises

from agenthome.backlog.run import loop, run_state, world
from agenthome.landing.remote.poll import Poll
from agenthome.project.store import submissions

pytestmark = pytest.mark.slow


@pytest.fixture
def context(hub, team, repo, submitted):
    """Copies of one submission stand for the other 99, each with a commit of its own."""
    context, hub.page_size = team._teams().only, 100
    (first,) = submissions.of_team(context)
    for number in range(2, 101):
        made = git(repo, "commit-tree", "-p", "main", "-m", str(number), "ana^{tree}")
        pull = hub.open_pull(f"b{number}", "main", is_fixed=True)
        pull["head"]["sha"] = made
        known = replace(first.pull_request, number=number)
        copy = first.replace(id=str(number), branch=f"b{number}", task=None, pull_request=known)
        submissions.save(context, copy.replace(commit=made, pushed=(made,)))
    return context


def counted(hub, context):
    hub.counted, poll = 0, Poll(context)
    poll.run(dry_run=True)
    assert len(poll.statuses) == 100 and not poll.errors
    assert poll.rest_seconds >= hub.counted * 3600 / 1000  # By the stand-in's count, not our own.
    return hub.counted


@pytest.mark.parametrize("forbidden", [(), ("check-runs",)], ids=["classic", "fine-grained"])
def test_a_hundred_fit_in_a_fifth_of_the_limit(hub, team, context, forbidden):
    hub.forbidden = set(forbidden)
    hub.job("tests", "success")
    assert counted(hub, context) < 410
    assert counted(hub, context) == len(forbidden)  # So a script may pull once a minute.
    hub.pulls[50]["body"] = "Any change to one of them, or to the repo, changes the list."
    assert counted(hub, context) == len(forbidden) + 1


def test_a_run_does_not_pull_again_until_a_limit_has_ended(hub, team, submitted):
    hub.planned["GET"] = [(429, ["Retry-After: 900"], {"message": "Slow down"})]
    context, before = team._teams().only, time.monotonic()
    running = loop.Loop(context, world.Limits(submit=True), run_state.RunStart(0, (), 0))
    with raises(4, "rate_limited"):
        running._pull(context)
    assert running._next_pull >= before + 900
