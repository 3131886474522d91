import os

import pytest
from helpers import (
    cli,
    make_repo,
    raises,
    slow_except,
    write,
)

from agenthome import Team


@pytest.mark.parametrize(
    "value",
    slow_except(
        [b"pass\r\nword", b"a\rb\rc\r", b"caf\xe9\x81", b" two \n", b"\xff\xfeab"],
        b"pass\r\nword",
        b"caf\xe9\x81",
    ),
)
def test_a_secret_comes_back_byte_for_byte(team, repo, ana, value):
    cli(repo, "secret", "set", "ana", "KEY", input=os.fsdecode(value) + "\r\n")
    dumped = cli(repo, "exec", "ana", "--", "sh", "-c", 'printf %s "$KEY" | od -An -tx1').stdout
    assert bytes.fromhex(dumped) == value


def test_secrets_are_masked_for_every_team_in_reach(tmp_path):
    (tmp_path / "outside").mkdir()
    for number in "12":
        reached = Team.open(tmp_path / "outside", repo=make_repo(tmp_path / number))
        write(reached.add(f"a{number}").worktree, {f"hunter-{number}": "x"})
        reached.set_secret(f"a{number}", "KEY", f"hunter-{number}")
    for number in "12":
        with raises(3, "uncommitted", f"[a{number}'s KEY]") as caught:
            Team.open(tmp_path / "outside").retire(f"a{number}")
        assert "hunter" not in repr(caught.value)


def test_a_teammates_secret_is_masked_in_a_checks_output(team, repo, ana, events):
    team.add("bob")
    team.set_secret("bob", "KEY", "hunter2")
    team.assign("ana", "x", checks=["cat ../../bob/.agenthome/secrets/KEY"])
    report = team.verify("ana")
    assert report.checks[0].tail == ("[bob's KEY]",)
    assert "hunter2" not in report.checks[0].log.read_text() + repr(events)
