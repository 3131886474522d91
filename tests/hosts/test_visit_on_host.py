"""`open`, the author and the target branch, for agents on a host."""

import pytest
from helpers import as_agent, cli, commit, git, raises
from leases import verdict

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

COMMIT = "git commit -q --allow-empty -m x; git log -1 --format=%an"


def test_a_shell_there_is_the_persons(team, repo, box, out):
    team.add("ana", host="box")
    typed = f'git branch --show-current; echo "[$AGENTHOME_NAME]"; {COMMIT}'
    assert cli(repo, "open", "ana", "--shell", input=typed).stdout == "ana\n[]\nLead\n"
    assert out(COMMIT) == "ana\n"
    with raises(2, "on_host", "agenthome open ana --shell"):
        team.open_command("ana")


def test_the_instructions_follow_the_leads_strategy(team, repo, box, out):
    git(repo, "config", "merge.ff", "only")
    team.add("ana", host="box")
    assert "run `git rebase main`" in out("cat ../AGENTS.md")


def test_a_target_branch_is_protected_and_measured_from(team, repo, box, leased):
    def is_refused(name, branch):
        mistake = f"{COMMIT}; git update-ref refs/heads/{branch} HEAD"
        return "may not" in as_agent(team, name, mistake, status=None).stderr

    git(repo, "branch", "next")
    git(repo, "switch", "-qc", "release")
    commit(repo, {"README.md": "outside the lease"})
    team.add("bob")
    team.add("ana", host="box", base="release")
    team.add("cy", base="next")
    assert is_refused("ana", "release") and is_refused("bob", "release")
    assert is_refused("ana", "next") and verdict(team) == {}
    tip = commit(repo, {"README.md": "later"})
    assert team.reset_lease("ana").base == tip
    team.retire("cy")
    assert not is_refused("ana", "next")
    git(repo, "switch", "-q", "main")
    git(repo, "branch", "-D", "release")
    assert team.reset_lease("ana").base == git(repo, "rev-parse", "main")
