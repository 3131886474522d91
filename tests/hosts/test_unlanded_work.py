"""`status` and `diff` for an agent on a host."""

import pytest
from helpers import listed, sh

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


def test_uncommitted_work_is_counted_and_shown(team, repo, box, out):
    def lines():
        return listed(team, "ana").added, listed(team, "ana").removed

    team.add("ana", host="box")
    team.set_secret("ana", "TOKEN", "a-made-up-token")
    out("seq 3 > done; git add .; git commit -qm work; printenv TOKEN > loose; rm src/lib.py")
    out(r"printf 'caf\351\n' > $(printf 'caf\351'); echo ignored > a.log")
    assert lines() == (5, 1) and listed(team, "ana").next_command == "agenthome land ana --commit"
    result = team.diff("ana")
    assert result.paths == ("done",)
    assert result.uncommitted_paths == ("caf\udce9", "loose", "src/lib.py")
    assert "+[TOKEN]" in result.uncommitted_patch and "+caf\udce9" in result.uncommitted_patch
    sh(repo, f"git merge -q --squash {result.commit}; git commit -qm landed")
    assert lines() == (2, 1)  # The host has not been sent that main.
    assert team.diff("ana").paths == () and lines() == (2, 1)
