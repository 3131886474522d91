import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_only, cli_process, configure, eventually, git, process, write

pytestmark = pytest.mark.slow


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(*call) for call in calls]]


def test_32_adds_then_adds_mixed_with_retires(team, repo):
    team.fill_spares(8)
    first, second = [f"a{n:02}" for n in range(32)], [f"b{n:02}" for n in range(12)]
    at_once([(cli_process, repo, "team", "add", name) for name in first])
    assert_only(repo, *first)
    assert len({agent.port for agent in team.agents()}) == 32
    adds = [(cli_process, repo, "team", "add", name) for name in second]
    retires = [(cli_process, repo, "team", "retire", name) for name in first[:16]]
    others = [(cli_process, repo, "team", "list")] * 2
    others += [(cli_process, repo, "spares", "fill", "4")]
    at_once(adds + retires + others)
    assert_only(repo, *first[16:], *second)


def test_threads_share_one_team(team, repo):
    team.fill_spares(1)
    names = [f"t{n}" for n in range(8)]
    agents = at_once([(team.add, name) for name in names * 2])
    assert sum(bool(agent.steps) for agent in agents) == 8
    assert_only(repo, *names)
    results = at_once([(team.retire, name) for name in names * 2] + [(team.agents,)] * 4)
    assert all(agent.state != "broken" for listed in results[16:] for agent in listed)
    assert_only(repo)
    at_once([(team.restore, name) for name in names * 2])
    assert_only(repo, *names)


def test_adds_of_one_name_give_one_agent(repo):
    at_once([(cli_process, repo, "team", "add", "ana")] * 6)
    assert_only(repo, "ana")


def test_a_slow_agent_holds_up_no_other_and_no_reader(team, repo, tmp_path):
    waiting = tmp_path / "waiting"
    hook = f"[ $AGENTHOME_NAME != slow ] || {{ touch {waiting}; sleep 60; }}"
    configure(repo, f"lock_timeout = 1\n[hooks]\nsetup = '{hook}'")
    with process(sys.executable, "-m", "agenthome", "team", "add", "slow", cwd=repo):
        eventually(waiting.exists)
        team.add("quick")
        assert [agent.state for agent in team.agents()] == ["ready", "incomplete"]
    team.retire("slow")
    assert_only(repo, "quick")


def test_readers_never_rewrite_an_index(team, repo, ana):
    write(ana.worktree, {"README.md": "hello\n", "src/app.py": "edited"})
    write(repo, {"src/app.py": "edited too"})
    index = ana.worktree / git(ana.worktree, "rev-parse", "--git-path", "index")
    before = index.stat().st_ino, index.read_bytes()
    team.agents(), team.doctor(), team.conflicts(), team.check_lease("ana")
    assert (index.stat().st_ino, index.read_bytes()) == before
