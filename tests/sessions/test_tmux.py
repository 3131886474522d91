import os
from pathlib import Path

import pytest
from helpers import (
    need,
    run,
    write,
)

pytestmark = pytest.mark.git_facing


@pytest.mark.parametrize("option", ["-g destroy-unattached on", "-s exit-unattached on"])
def test_an_agent_runs_with_nobody_attached(team, tmp_path, option):
    need("tmux")
    write(tmp_path, {"user/.tmux.conf": f"set {option}\n"})
    agents = team.add_many(["ana=shell", "bob=shell"], start=True)
    assert [agent.running for agent in agents] == [True, True]


def test_tmux_tmpdir_wins_inside_another_server(team, monkeypatch):
    need("tmux")
    other = Path(os.environ["TMUX_TMPDIR"], "other/default")
    other.parent.mkdir()
    run(".", "tmux", "-S", other, "new-session", "-d", "-s", "mine")
    monkeypatch.setenv("TMUX", f"{other},1,0")
    monkeypatch.setenv("TMUX_TMPDIR", str(chosen := other.parents[1] / "chosen"))
    chosen.mkdir()
    try:
        team.add("ana", runtime="shell", start=True)
        assert team.attach_command("ana")[2].startswith(f"{chosen}/")
    finally:
        team.down()
