"""An agent can change what its host answers, so an answer may touch only that agent's files."""

import pytest
from helpers import commit, tree

from agenthome import LoggedEvent
from agenthome.hosts import mirror
from agenthome.hosts.link.protocol import Snapshot, Workspace
from agenthome.project import locate
from agenthome.project.config.hosts import HostSettings
from agenthome.project.context import Context
from agenthome.project.site import Session
from agenthome.project.store import records, task_store
from agenthome.project.task import Signal
from agenthome.util.text import now

WORKSPACE = Workspace("/there", 20_000, None, None, None, Session("working"), None)
NOT_ITS_OWN = [
    "home/../../../README.md",
    "home//etc/x",
    "home/.agenthome/secrets/KEY",
    "home/reports/.GIT/config",
    "state/../../agents/ana.json",
    "state/logs/../../../python.log",
    "state/submissions/a.json",
    "state/inbox/review-123456789abc-1.json",
    "reports/../tasks/a.json",
    "guard/hooks/any",
]


@pytest.fixture
def context(repo):
    return Context(locate.locate(repo))


@pytest.fixture
def agent(context, ana):
    host = records.Placement("box", "team", HostSettings("ssh", target="box"))
    return context.agent("ana").replace(host=host)


def test_a_file_that_is_not_its_own_is_dropped(context, agent, tmp_path):
    before = tree(tmp_path, skip=())
    mirror.store_files(agent, dict.fromkeys(NOT_ITS_OWN, b"from the host"))
    assert tree(tmp_path, skip=()) == before
    mirror.store_files(agent, {"home/reports/a.md": b"from the host"})
    assert (agent.home / "reports/a.md").read_text() == "from the host"


def test_a_host_cannot_land_work_or_signal_for_a_teammates_task(team, context, agent):
    team.add("bob")
    own = team.assign("ana", "Mine")
    team.assign("bob", "His")
    signal = Signal(task_store.assignment(context.agent("bob")).baseline.key, now(), None, "")
    kinds = ("landed", "verified")
    forged = tuple((0, LoggedEvent(now(), kind, "bob", own.id, "")) for kind in kinds)
    mirror.apply(agent, Snapshot(9, None, WORKSPACE, (signal, None), forged))
    assert [task.state for task in team.tasks()] == ["assigned"] * 2
    assert not set(kinds) & {event.kind for event in team.events()}


def test_an_event_is_logged_once_and_a_slow_poll_is_dropped(team, context, agent):
    started = (5, LoggedEvent(now(), "started", "ana", None, "shell"))
    for _ in range(2):
        mirror.apply(agent, Snapshot(9, None, WORKSPACE, events=(started,)))
    assert [event.kind for event in team.events("ana")] == ["added", "started"]
    older = WORKSPACE.replace(window=Session("stopped"))
    mirror.apply(agent, Snapshot(9, None, older), if_serial=0)
    assert mirror.load(agent).session.activity == "working"


def test_only_a_verdict_that_was_asked_for_is_taken(team, agent):
    bob = team.add("bob")
    commit(bob.worktree, {"new": "x"})
    team.request_review("bob", "ana")
    asked, unasked = (
        f"inbox/review-{name}-1.json" for name in (agent.context.agent("bob").id, "a")
    )
    mirror.store_files(agent, {f"state/{asked}": b"{}", f"state/{unasked}": b"{}"})
    assert list(agent.inbox.glob("review-*")) == [agent.state_folder / asked]
