"""How many requests it takes to follow a hundred pull requests."""

from dataclasses import replace

import pytest
from helpers import git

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


def polled(hub, context):
    """The requests that counted, and the requests an hour if a run polled like this all along."""
    hub.counted, poll = 0, Poll(context)
    poll.run(dry_run=True)
    assert len(poll.statuses) == 100 and not poll.errors
    return hub.counted, hub.counted and hub.counted * 3600 / poll.rest_seconds


@pytest.mark.parametrize("forbidden", [(), ("check-runs",)], ids=["classic", "fine-grained"])
def test_a_hundred_fit_in_a_fifth_of_the_limit(hub, team, context, forbidden):
    hub.forbidden = set(forbidden)
    hub.job("tests", "success")
    counted, hourly = polled(hub, context)
    assert counted < 310 and hourly <= 1000
    assert polled(hub, context)[0] <= 1  # So a script may pull once a minute.

    hub.pulls[50]["body"] = "Any change to one of them, or to the repo, changes the list."
    counted, hourly = polled(hub, context)
    assert counted <= 2 and hourly <= 1000
    hub.squash(1)
    outcomes = [found.outcome for found in team.pull().submitted]
    assert len(outcomes) == 100 and outcomes[0] == "landed"


def test_a_poll_rests_until_a_limit_has_ended(hub, team, submitted):
    hub.planned["GET"] = [(429, ["Retry-After: 900"], {"message": "Slow down"})]
    poll = Poll(team._teams().only)
    poll.run(dry_run=True)
    assert poll.rest_seconds == 900
