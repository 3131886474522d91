import os
import signal
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest
from helpers import commit, configure, deliver, eventually, git, need, write

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.sessions import window
from agenthome.team.overview import forecast, freshness, roster, watch
from agenthome.team.overview.freshness import Pace


@contextmanager
def watching(team):
    """Yields a function that gives the latest overview."""
    seen, stop = [], threading.Event()
    thread = threading.Thread(target=lambda: seen.extend(team.watch(stop)))
    thread.start()
    try:
        eventually(lambda: seen)
        yield lambda: seen[-1]
    finally:
        stop.set()
        thread.join()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr(freshness, "_SETTLE_NANOSECONDS", 100_000_000)


@pytest.fixture
def no_sweeps(monkeypatch):
    """So that only the files' times can show a change."""
    for module in (roster, forecast):
        monkeypatch.setattr(module, "Pace", lambda share, at_least=0: Pace(share, at_least * 999))


def test_it_follows_other_commands(repo, team, leased, no_sweeps):
    with watching(team) as now:

        def agrees():
            expected = (team.agents(), team.tasks(), team.conflicts(), team.events())
            eventually(
                lambda: (
                    tuple(map(list, (now().agents, now().tasks, now().conflicts, now().events)))
                    == expected
                )
            )

        for change in (
            lambda: team.add_many(["ana", "bob"]),
            lambda: team.add_task("Later"),
            lambda: deliver(team, "ana", {"src/app.py": "ana"}, "Change it"),
            lambda: commit(team.path("bob"), {"src/app.py": "bob"}),
            lambda: team.land("ana"),
            lambda: team.retire("ana"),
        ):
            change()
            agrees()
        assert [conflict.between for conflict in now().conflicts] == [("bob", "main")]
        commit(team.path("bob"), {"README.md": "outside"})
        eventually(lambda: [v.path for v in now().leases[0].violations] == ["README.md"])


def test_a_sweep_finds_an_edit_that_no_command_made(team, ana, monkeypatch):
    monkeypatch.setattr(roster, "Pace", lambda share, at_least: Pace(1, at_least / 10))
    with watching(team) as now:
        threading.Event().wait(0.3)  # Until the add's own stamps have settled.
        write(ana.worktree, {"src/app.py": "edited"})
        eventually(lambda: now().agents[0].changed == 1)


def test_a_killed_agent_shows_as_stopped(repo, team, no_sweeps):
    need("tmux")
    configure(repo, "runtimes.idle.command = ['sleep', '600']")
    team.add("ana", runtime="idle", start=True)
    context = Context(locate.locate(repo))
    status = window.session(context.agent("ana"))
    with watching(team) as now:
        assert now().agents[0].running
        for process in (status.supervisor, status.runtime):
            with suppress(ProcessLookupError):  # The runtime may follow its supervisor at once.
                os.kill(process.pid, signal.SIGKILL)
        eventually(lambda: now().agents[0].activity == "stopped")


def test_it_needs_no_lock(repo, team, ana):
    deliver(team, "ana", {"src/new.py": "new"}, "Add it")
    context = Context(locate.locate(repo))
    with ExitStack() as held:
        for name in ("repo", "events", "land", "backlog", "run", "agent-ana", "window-ana"):
            held.enter_context(locks.held(context, name, "testing", 1))
        with watching(team) as now:
            eventually(lambda: now().tasks and now().leases and now().events, 20)
            assert (now().agents[0].task, now().problems) == ("delivered", ())


def test_broken_settings_are_reported_until_they_are_fixed(repo, team, ana):
    with watching(team) as now:
        write(repo, {"agenthome.toml": "nonsense"})
        assert "agenthome.toml" in eventually(lambda: now().problems)[0]
        assert now().agents[0].name == "ana"
        git(repo, "clean", "-f", "agenthome.toml")
        eventually(lambda: not now().problems)


def test_a_team_with_no_repo(tmp_path):
    team = Team.open(tmp_path)
    with watching(team) as now:
        team.add("ana")
        team.assign("ana", "Think")
        eventually(lambda: now().tasks and now().agents and now().agents[0].goal == "Think")
        assert now().problems == ()
