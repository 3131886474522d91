import pytest
from helpers import assert_only, eventually, raises

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

RUNTIMES = """
runtime = "works"
runtimes.works.command = ["sh", "-c", "echo model $1; exec sleep 600", "sh", "{model}"]
runtimes.fails.command = ["false"]
"""


def test_new_starts_an_agent_on_a_host_or_leaves_nothing(use, repo, team):
    use(RUNTIMES, box="ssh")
    with raises(4, "runtime_exited", "nothing of it is left"):
        team.new("Do it", host="box", runtime="fails")
    assert_only(repo)
    assert team.tasks() == [] and team.agents(retired=True) == []
    agent = team.new("Do it", host="box", model="big")
    assert (agent.name, agent.host, agent.running) == ("do-it", "box", True)
    eventually(lambda: "model big" in team.logs("do-it"))
    team.retire("do-it", force=True)
