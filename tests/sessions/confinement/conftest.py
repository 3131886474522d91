import os

import pytest
from helpers import eventually, listed, need, script


@pytest.fixture
def runtimes(tmp_path, monkeypatch):
    """Stand-ins for the runtimes' programs. Each runs the file `script` in the agent's home."""
    for name in ("claude", "codex", "pi"):
        body = 'sh "$AGENTHOME_HOME/script" > "$AGENTHOME_HOME/output" 2>&1'
        script(tmp_path / "bin" / name, f'[ -z "$AGENTHOME_HOME" ] || {body}')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def confined(team, runtimes):
    """Runs a script as an unattended pi, which gets our sandbox. Returns what it printed."""
    need("tmux", "bwrap")

    def run(text, name="ana", profile="developer", **task):
        agent = team.add(name, profile, runtime="pi")
        (agent.home / "script").write_text(f"{text}\nagenthome task done >/dev/null")
        team.assign(name, "Work", **task)
        team.up([name], headless=True)
        eventually(lambda: not listed(team, name).running, 90)
        return (agent.home / "output").read_text()

    return run
