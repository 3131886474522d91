import pytest
import scripted_worker
from helpers import need

from agenthome.backlog.run import loop


@pytest.fixture
def workers(repo, tmp_path, monkeypatch):
    """A function that makes the scripted worker the team's runtime."""
    need("tmux")
    monkeypatch.setattr(loop, "_POLL_SECONDS", 0.1)
    monkeypatch.setattr(loop, "_LOOK_SECONDS", 0.5)
    return lambda settings="": scripted_worker.install(repo, tmp_path, settings)
