"""A check on an SSH host ends with the command that started it."""

import sys

import pytest
from helpers import eventually, process

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

IS_RUNNING = 'kill -0 "$(cat ../scratch/pid)" 2>/dev/null && echo yes || true'


def test_a_check_ends_when_the_lead_is_killed(team, repo, box, out):
    team.add("ana", host="box")
    team.assign("ana", "Wait", checks=["echo $$ > ../scratch/pid; exec sleep 600"])
    with process(sys.executable, "-m", "agenthome", "task", "verify", "ana", cwd=repo):
        eventually(lambda: out(IS_RUNNING))
    eventually(lambda: not out(IS_RUNNING))
