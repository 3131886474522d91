import os
from pathlib import Path

from helpers import need, run, write


def test_agents_run_unattached_on_the_server_that_tmux_tmpdir_names(team, monkeypatch):
    need("tmux")
    other = Path(os.environ["TMUX_TMPDIR"], "other/default")
    other.parent.mkdir()
    run(".", "tmux", "-S", other, "new-session", "-d", "-s", "mine")
    write(Path.home(), {".tmux.conf": "set -g destroy-unattached on\nset -s exit-unattached on\n"})
    monkeypatch.setenv("TMUX", f"{other},1,0")
    monkeypatch.setenv("TMUX_TMPDIR", str(chosen := other.parents[1] / "chosen"))
    chosen.mkdir()
    try:
        agents = team.add_many(["ana=shell", "bob=shell"], start=True)
        assert [agent.running for agent in agents] == [True, True]
        assert team.attach_command("ana")[2].startswith(f"{chosen}/")
    finally:
        team.down()
