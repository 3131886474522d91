import json

import pytest
from helpers import (
    commit,
    said,
    write,
)
from leases import LEASE, verdict

pytestmark = pytest.mark.git_facing


def test_a_repo_root_below_the_top(team, repo, ana):
    commit(repo, {"agent-lease.json": '{"repo_root": "app", "allowed_write": ["src/"]}'})
    write(ana.worktree, {"app/src/a": "", "app/b": "", "src/c": "", "app2/src/d": ""})
    assert verdict(team).keys() == {"app/b", "src/c", "app2/src/d"}


def test_narrowing_with_and_without_a_file(team, repo, events):
    bob, rex = team.add("bob", allow=["src/api/", "docs/"]), team.add("rex", "researcher")
    for agent in (bob, rex):
        commit(agent.worktree, {"src/api/a": "", "src/b": "", "docs/c": ""})
    assert verdict(team, "bob").keys() == {"src/b"} and len(verdict(team, "rex")) == 3
    commit(repo, {"agent-lease.json": json.dumps(LEASE)})
    assert verdict(team, "bob").keys() == {"src/b", "docs/c"}
    body = (team.add("cy", allow=["src/"]).home / "AGENTS.md").read_text()
    assert "`package.json`" in body and "Of those, only: `src/`" in body and "`.env`" in body
    assert "change nothing in the repo" in (rex.home / "AGENTS.md").read_text()
    assert said(events, "warning") == "'src/' overlaps 'src/api/', which bob holds"


def test_a_wide_lease_does_not_cover_itself(team, repo):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["**"]}'})
    write(team.add("ana").worktree, {"agent-lease.json": "{}", "other": ""})
    assert list(verdict(team)) == ["agent-lease.json"]
