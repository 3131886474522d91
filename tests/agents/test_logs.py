import json
import subprocess
import sys

import pytest
from helpers import configure, eventually, need, process, script, write

from agenthome.agents import logs
from agenthome.sessions import saved_output

SECRET = "a-secret-that-is-long-enough"


@pytest.fixture
def start(team, repo, tmp_path):
    def start(text):
        configure(repo, f"[runtimes.mine]\ncommand = ['{script(tmp_path / 'agent', text)}']")
        ana = team.add("ana", runtime="mine")
        team.set_secret("ana", "TOKEN", SECRET)
        team.up()
        return ana

    need("tmux")
    yield start
    team.down()


def test_secrets_are_masked_on_disk_even_when_a_box_wraps_them(team, repo, start):
    start(f"echo $TOKEN; echo '│ {SECRET[:9]} │'; echo '│ {SECRET[9:]} │'; exec sleep 60")
    (saved,) = eventually(lambda: list(repo.glob(".git/agenthome/state/*/logs/window.log")))
    assert team.logs("ana") == "[TOKEN]\n│ [TOKEN] │"
    team.down()
    assert saved.read_text() == team.logs("ana") == "[TOKEN]\n│ [TOKEN] │"


@pytest.mark.slow
def test_the_log_keeps_its_end_within_the_limit(team, tmp_path, start):
    (tmp_path / "user/.tmux.conf").write_text("set -g history-limit 50000")
    start("seq -f '%070.0f' 30000; echo the end; sleep 60")
    eventually(lambda: team.logs("ana").endswith("the end"))
    team.down()
    assert len(team.logs("ana")) == saved_output.MAX_BYTES


@pytest.mark.slow
def test_follow_prints_each_line_once_and_ends_with_the_agent(repo, start):
    ana = start(
        "echo one; until [ -e scratch/go ]; do sleep 0.1; done; echo two; sleep 2; echo one"
    )
    argv = (sys.executable, "-m", "agenthome", "team", "logs", "ana", "--follow", "--json")
    with process(*argv, cwd=repo, stdout=subprocess.PIPE) as follower:
        assert json.loads(follower.stdout.readline()) == {"output": "one"}
        (ana.home / "scratch/go").touch()
        assert [json.loads(line)["output"] for line in follower.stdout] == ["two", "one"]
        assert follower.wait() == 0


def test_lines_that_scroll_or_stay_below_are_not_new():
    assert logs.added(["a", "b", "c", "> box"], ["b", "c", "d", "> box"]) == [2]


@pytest.mark.slow
def test_a_key_that_the_reader_does_not_have_is_masked(team, tmp_path, monkeypatch, start):
    write(tmp_path, {"user/.config/agenthome/agenthome.toml": "pass_env = ['ACME_API_KEY']"})
    monkeypatch.setenv("ACME_API_KEY", "the-providers-own-key")
    start("echo $ACME_API_KEY; sleep 60")
    team.send("ana", "Use the-providers-own-key")
    monkeypatch.delenv("ACME_API_KEY")
    assert (
        team.logs("ana") == "[ACME_API_KEY]" and team.events()[-1].message == "Use [ACME_API_KEY]"
    )
