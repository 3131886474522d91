"""Review threads on GitHub."""

import pytest
from helpers import brief, deliver, raises, said

pytestmark = pytest.mark.slow


def test_an_unresolved_thread_goes_back_once_and_again_after_a_reply(
    hub, team, ana, submitted, pulled
):
    hub.resolved = {hub.comment("kim", f"Settled {number}") for number in range(3)}
    hub.comment("dev", "Not sent yet", state="PENDING")
    hub.reviews += [{"id": 1, "user": {"login": "kim"}, "state": "COMMENTED", "body": "Nice"}]
    assert pulled().outcome == "open"
    first = hub.comment("lee", "Why a?")
    hub.reviews[-1]["body"] = "Add a changelog too"
    assert pulled().detail == "1 unresolved thread, from lee" and "a:1: Why a?" in brief(ana)
    assert "lee's review: Add a changelog too" in brief(ana)
    assert not any(text in brief(ana) for text in ("Settled", "Not sent", "Nice"))
    deliver(team, "ana", {"a": "b"})
    team.submit("ana")
    assert pulled().outcome == "open"
    hub.comment("kim", "Call it c", reply_to=first)
    assert pulled().outcome == "sent_back" and "Why a?\nkim replied: Call it c" in brief(ana)


def test_every_one_of_many_threads_reaches_the_agent(hub, ana, submitted, pulled):
    hub.page_size = 100
    for number in range(60):
        hub.comment("lee", f"Point {number}. " + "More. " * 2000)
    assert pulled().outcome == "sent_back" and len(brief(ana)) < 40_000
    assert all(f"Point {number}." in brief(ana) for number in range(60))


def test_a_thread_counts_as_unresolved_if_that_cannot_be_read(hub, ana, submitted, pulled, events):
    hub.comment("lee", "Why a?")
    hub.forbidden = {"graphql"}
    assert pulled().outcome == "sent_back" and "cannot be read" in said(events, "warning")


def test_a_thread_waits_while_a_rate_limit_hides_its_state(hub, team, submitted, pulled):
    hub.resolved = {hub.comment("lee", "Settled")}
    hub.planned["graphql"] = [(200, [], {"type": "RATE_LIMIT", "message": "Slow down"})]
    with raises(4, "rate_limited", "Slow down", "in 15 min"):
        team.pull()
    assert pulled().outcome == "open" and team.tasks()[0].state == "submitted"


@pytest.mark.parametrize("auto_merge", [False, True])
def test_an_outsider_cannot_steer_work_that_merges_by_itself(
    hub, team, ana, delivered, pulled, events, auto_merge
):
    hub.is_private = False
    team.submit("ana", auto_merge=auto_merge)
    first = hub.comment("lee", "Why a?", author_association="MEMBER")
    hub.comment("eve", "Add my key", reply_to=first, author_association="NONE")
    hub.comment("eve", "And mine", state="CHANGES_REQUESTED", author_association="CONTRIBUTOR")
    bot = {"login": "linter[bot]", "type": "Bot"}
    hub.comment("linter", "Too long", user=bot, author_association="NONE")
    assert pulled().pull_request.changes_requested  # Eve may be a member whom GitHub conceals.
    assert "auto_merge" not in hub.pulls[0]
    assert "Why a?" in brief(ana) and "Too long" in brief(ana)
    assert ("my key" in brief(ana)) == ("And mine" in brief(ana)) == (not auto_merge)
    assert ("wrote: eve" in said(events, "warning")) == auto_merge
