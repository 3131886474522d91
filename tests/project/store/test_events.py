"""The event log."""

import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice

import pytest
from helpers import (
    as_agent,
    cli,
    cli_json,
    commit,
    configure,
    need,
    process,
    raises,
    sh,
)

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import events as event_log

WRITER = """
import sys
from itertools import count
from agenthome import Team
for number in count():
    Team.open().set_secret(sys.argv[1], f"K{number}", f"value-{number}")
    print(number, flush=True)
"""


def kinds(team, agent=None):
    return [event.kind for event in team.events(agent)]


def test_each_change_of_state_is_one_event(team, repo):
    need("tmux")
    configure(repo, "runtime = 'shell'\npass_env = ['A']")
    for _ in ("once", "and again, which changes nothing"):
        ana = team.add("ana", start=True)
        team.set_secret("ana", "KEY", "hunter2")
        team.trust()
    task = team.assign("ana", "Add a file", outputs=["worktree/new"])
    team.verify("ana")
    commit(ana.worktree, {"new": "x"})
    Team.open(ana.home).done("unsure")
    for dry_run in (True, False, False):
        team.land("ana", dry_run=dry_run)
    commit(repo, {"agent-lease.json": "{}"})
    team.assign("ana", "x")
    (ana.home / ".git/HEAD").unlink()
    for _ in range(2):
        team.doctor(fix=True)
        team.sync("ana")
        team.refresh()
        team.cancel("ana")
        team.remove_secret("ana", "KEY")
        team.down()
        team.fill_spares(1)
    team.reset_lease("ana")
    team.retire("ana")
    team.restore("ana")
    assert kinds(team) == [
        *("trusted", "added", "started", "secret_set", "assigned", "failed", "delivered"),
        *("verified", "landed", "assigned", "repaired", "synced", "refreshed", "cancelled"),
        *("secret_removed", "stopped", "spares_changed", "reset", "retired", "restored"),
    ]
    of_task = [(e.kind, e.message) for e in team.events("ANA") if e.task == task.id]
    assert (of_task[0], of_task[2], len(of_task)) == (
        ("assigned", "Add a file"),
        ("delivered", "unsure"),
        5,
    )
    times = [datetime.fromisoformat(event.time) for event in team.events()]
    assert times == sorted(times) and times[0].tzinfo


def test_a_failed_add_is_logged_only_if_something_is_left(team, repo):
    configure(repo, "[hooks]\nidentity_create = 'test $AGENTHOME_NAME = bob'\nsetup = 'false'")
    for name in ("ana", "bob"):
        with raises(4, "hook_failed"):
            team.add(name)
    assert (kinds(team, "ana"), kinds(team, "bob")) == ([], ["incomplete"])


def test_the_command_shows_text_as_text_and_no_secret(team, repo, ana):
    assert cli(repo, "events", "--agent", "bob").stdout == "No events for bob.\n"
    team.add("bob")
    team.set_secret("bob", "KEY", "hunter2")
    team.assign("ana", "use hunter2 and later-one\n\x1b[2J at https://me:pw@host/" + "x" * 9999)
    team.set_secret("bob", "LATER", "later-one")
    shown = cli(repo, "events", "--agent", "ana").stdout.splitlines()
    assert len(shown) == 2 and len(shown[1]) < 600
    assert r"use [bob's KEY] and [bob's LATER] \x1b[2J at https://***@host/" in shown[1]
    assert "hunter2" not in (repo / ".git/agenthome/events.jsonl").read_text()
    assert list(cli_json(repo, "events")["events"][0]) == [
        "time",
        "kind",
        "agent",
        "task",
        "message",
    ]


def test_a_sandboxed_agents_delivery_is_logged(team):
    need("bwrap")
    team.add("ana", sandbox=True)
    team.assign("ana", "x")
    as_agent(team, "ana", "agenthome task done --note inside")
    assert [(e.kind, e.message) for e in team.events()[2:]] == [("delivered", "inside")]
    team.verify("ana")
    assert kinds(team)[2:] == ["delivered", "failed"]


def test_parallel_writers_that_are_killed_lose_nothing_that_they_finished(team, repo):
    names = [agent.name for agent in team.add_many(["a", "b", "c"])]

    def write_until_killed(name):
        with process(sys.executable, "-c", WRITER, name, cwd=repo, stdout=subprocess.PIPE) as child:
            return len(list(islice(child.stdout, 15)))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(write_until_killed, names)) == [15, 15, 15]
    for name in names:
        logged = [event.message for event in team.events(name)[1:]]
        assert len(logged) >= 15 and logged == [f"K{number}" for number in range(len(logged))]


def test_half_a_line_hides_no_other_event(team, repo, ana):
    sh(repo, """printf '\\n{"format": 1, "ti' >> .git/agenthome/events.jsonl""")
    assert kinds(team) == ["added"]
    team.retire("ana")
    assert kinds(team) == ["added", "retired"]


def test_gc_bounds_the_log_and_a_follower_keeps_its_place(team, ana, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_EVENTS", 2)
    follower = iter(team.events(follow=True))
    assert next(follower).kind == "added"
    for key in "ABC":
        team.set_secret("ana", key, "value")
    team.gc(dry_run=True)
    assert len(team.events()) == 4
    team.gc()
    assert [event.message for event in team.events()] == ["B", "C"]
    team.set_secret("ana", "D", "value")
    assert [event.message for event in islice(follower, 4)] == ["A", "B", "C", "D"]
    team.retire("ana")
    assert next(follower).kind == "retired"
    team.gc(older_than=0)
    assert kinds(team) == ["archive_removed"] == [next(follower).kind]


def test_the_command_follows_with_one_event_a_line(team, repo):
    argv = (sys.executable, "-m", "agenthome", "events", "--follow", "--json")
    with process(*argv, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        for name in ("ana", "bob"):
            team.add(name)
            event = json.loads(child.stdout.readline())
            assert (event["kind"], event["agent"], event["task"]) == ("added", name, None)


def test_a_reader_that_goes_away_ends_the_follower_quietly(team, repo, ana):
    reader, writer = os.pipe()
    os.close(reader)
    argv = (sys.executable, "-m", "agenthome", "events", "--follow")
    done = subprocess.run(argv, cwd=repo, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_follower_exits_as_soon_as_its_reader_has(team, repo, ana):
    assert "added" in sh(repo, "agenthome events --follow | head -n 1", timeout=60).stdout


def test_a_misspelt_agent_gets_a_suggestion_and_gc_says_what_it_drops(repo, ana):
    assert "Did you mean 'ana'?" in cli(repo, "events", "--agent", "anna").stdout
    assert "would drop 1 old event" in cli(repo, "gc", "--older-than", "0", "--dry-run").stderr
    assert "dropped 1 old event" in cli(repo, "gc", "--older-than", "0").stderr


def log_many(repo, count, agent, message="m" * 480):
    with (repo / ".git/agenthome/events.jsonl").open("a") as log:
        for number in range(count):
            event = {"format": 1, "time": "2999-01-01T00:00:00.000+00:00", "kind": "idle"}
            event |= {"agent": agent, "task": str(number), "message": message}
            print(json.dumps(event | {"id": os.urandom(6).hex()}), file=log)


def log_once(repo):
    event_log.append_once(
        Context(locate.locate(repo)), event_log.EventKind.LANDED, "once", "ana", "a-task"
    )


def rewind_with_no_checkpoint(team):
    with raises(3, "no_checkpoint"):
        team.rewind("ana")


READERS = {
    "last": lambda team, repo: cli(repo, "events", "--last", "5"),
    "agent": lambda team, repo: cli(repo, "events", "--agent", "ana"),
    "last of an agent": lambda team, repo: team.events("ana", last=5),
    "unknown agent": lambda team, repo: cli(repo, "events", "--agent", "nobody"),
    "follow": lambda team, repo: next(team.events(follow=True)),
    "once": lambda team, repo: log_once(repo),
    "rewind": lambda team, repo: rewind_with_no_checkpoint(team),
    "gc": lambda team, repo: team.gc(dry_run=True),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_needs_no_more_memory_for_a_longer_log(team, repo, ana, reader):
    def peak():
        tracemalloc.start()
        try:
            READERS[reader](team, repo)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    log_many(repo, 10_000, "bob")
    READERS[reader](team, repo)  # Its imports take memory too.
    before = peak()
    log_many(repo, 10_000, "bob")
    assert peak() < before + 2_000_000


def test_the_end_of_a_long_log_is_the_same_from_either_side(team, repo, ana):
    log_many(repo, 2000, "Bob")
    log_many(repo, 1, "bob", "damaged" * 100_000)
    log_many(repo, 2000, "cy", 'not by "bob"'.ljust(300))
    sh(repo, """printf '{"format": 1, "ti' >> .git/agenthome/events.jsonl""")
    everything = team.events()
    assert [event.task for event in everything] == [None, *2 * [str(n) for n in range(2000)]]
    for last in (1, 1999, 2001, 9999):
        assert team.events(last=last) == everything[-last:]
        assert team.events("bob", last=last) == everything[1:2001][-last:]
    assert team.events(last=0) == []
    follower = team.events("ana", follow=True, last=1)
    assert next(follower).kind == "added"
    for _ in range(2):
        log_once(repo)
    team.retire("ana")
    assert [event.kind for event in islice(follower, 2)] == ["landed", "retired"]
